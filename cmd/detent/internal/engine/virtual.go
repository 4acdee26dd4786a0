package engine

// virtualHooks are where virtual mode's clock meets the real one, sockets aside.
var virtualHooks = []hook{
	entry("internal/poll/fd_poll_runtime.go", "pollDesc.prepare", `if sim.Active && isFile && mode == 'w' && pd.runtimeCtx != 0 { sim.MayTellChild() }`),
	entry("os/exec.go", "Process.Signal", active("sim.MayTellChild()")),

	field("os/file_unix.go", "file", "simID uint64"),
	after("os/file_unix.go", "openFileNolog", "f := newFile(", active("f.simOpened(flag)")),
	entry("os/file_posix.go", "File.write File.pwrite File.Truncate", active("defer f.simWrote()")),
	entry("os/file.go", "File.ReadFrom", active("defer f.simWrote()")),
	entry("os/file_posix.go", "Chtimes", active("defer simTimesSet(name, mtime)")),
	entry("os/stat_linux.go", "fillFileStatFromSys", active("simShowStamp(&fs.sys)")),
}

var signalHooks = []hook{
	entry("os/signal/signal.go", "Notify", "sim.WillHandleSignals(os.Getpid())"),
	replace("os/signal/signal.go", "Notify", "go watchSignalLoop()", "if sim.Inside() { sim.Outside(watchSignalLoop) } else { $0 }"),
	entry("runtime/sigqueue.go", "signal_enable signal_disable signal_ignore", "defer simAttachBubble(simDetachBubble())"),
	before("runtime/sigqueue.go", "sigsend", "mask := sig.mask[", "sim.SignalSent = true"),
	entry("os/exec.go", "Process.Signal", "sim.WillSignal(p.Pid)"),
	entry("syscall/syscall_linux.go", "RawSyscall6", "if trap == SYS_KILL || trap == SYS_TGKILL { sim.WillSignal(int(a1)) }"),
	entry("syscall/syscall_darwin.go", "Kill", "sim.WillSignal(pid)"),
}

const pollUnixGo = "internal/poll/fd_unix.go"

// delayHooks are at the calls on real sockets and pipes. Regular files are not pollable.
var delayHooks = []hook{
	field(pollUnixGo, "FD", "sim simIOState"),
	entry(pollUnixGo, "FD.Read", "fd.simWillRead()"),
	replace(pollUnixGo, "FD.Read", "fd.pd.waitRead(fd.isFile)", "fd.simAfterWait($0)"),
	entry(pollUnixGo, "FD.Write FD.WriteTo* FD.WriteMsg*", "fd.simWillWrite()"),
	entry("internal/poll/writev.go", "FD.Writev", "fd.simWillWrite()"),
}
