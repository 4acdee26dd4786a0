//go:build unix

package testproc

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// detachFromPoller takes a pipe away from the runtime's poller, which would wake for
// every write to it, whether or not anything is reading.
func detachFromPoller(pipe *os.File) *os.File {
	fd, err := unix.FcntlInt(pipe.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return pipe
	}
	_ = pipe.Close()
	return os.NewFile(uintptr(fd), pipe.Name())
}

func requestDump(p *os.Process) { _ = p.Signal(syscall.SIGQUIT) }

func freeze(p *os.Process, d time.Duration) {
	if p.Signal(syscall.SIGSTOP) == nil {
		time.Sleep(d)
		_ = p.Signal(syscall.SIGCONT)
	}
}
