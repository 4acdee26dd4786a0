package engine

const (
	netFDGo   = "net/fd_posix.go"
	netUnixGo = "net/fd_unix.go"
	netSockGo = "net/sock_posix.go"
	netRawGo  = "net/rawconn.go"
)

// networkHooks put package memnet between package net and its descriptors.
var networkHooks = []hook{
	field(netFDGo, "netFD", "detentSocket *detentSocket"),
	entry(netSockGo, "socket", "defer func() { if err == nil { fd.detentOpened(laddr) } }()"),
	replace(netSockGo, "netFD.dial netFD.listenStream netFD.listenDatagram", "syscall.Bind", "detentBind"),
	entry(netUnixGo, "netFD.connect", "if handled, err := fd.detentConnect(ctx, ra); handled { return nil, err }; detentWillDial()"),
	entry(netUnixGo, "netFD.accept", "if conn, handled, err := fd.detentAccept(); handled { return conn, err }"),

	// A method that Go adds to netFD's file fails to compile until detentFD has it too.
	replace(netFDGo, "netFD.*", "fd.pfd", "fd.detent()"),
	replace(netUnixGo, "netFD.dup", "fd.pfd", "fd.detent()"),
	replace("net/writev_unix.go", "netFD.writeBuffers", "fd.pfd", "fd.detent()"),
	replace("net/sockopt_posix.go", "setReadBuffer setWriteBuffer setLinger", "fd.pfd", "fd.detent()"),
	replace(netRawGo, "rawConn.Control rawConn.Read rawConn.Write", "c.fd.pfd", "c.fd.detent()"),

	// The kernel cannot copy to or from a socket in memory.
	entry(netRawGo, "rawConn.PollFD", "if c.ok() && c.fd.detentSocket != nil { return nil }"),
	entry("net/sendfile.go", "sendFile", "if c.detentInvolved(r) { return }"),
	entry("net/splice_linux.go", "spliceFrom", "if c.detentInvolved(r) { return }"),
	entry("net/splice_linux.go", "spliceTo", "if c.detentInvolved(w) { return }"),

	entry("syscall/syscall_linux.go", "RawSyscall6", "if sim.Active && a1 < uintptr(len(sim.DescriptorUses)) { "+
		"if trap == SYS_GETSOCKOPT || trap == SYS_SETSOCKOPT { sim.DescriptorUses[a1] |= sim.UsedOptions } "+
		"else { sim.DescriptorUses[a1] |= sim.UsedOtherwise } }"),

	entry("net/conf.go", "conf.hostLookupOrder", "if detentInHostsFile(hostname) { return hostLookupFiles, nil }"),

	// Leak checkers excuse a goroutine that waits on a socket by this name.
	entry("runtime/traceback.go", "printFuncName",
		`if name == "net.detentWait" { name = "internal/poll.runtime_pollWait" }`),
}
