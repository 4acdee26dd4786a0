//go:build unix

// Package procgroup ends a process together with the processes that it started.
package procgroup

import (
	"os"
	"os/exec"
	"syscall"
)

// Lead has cmd start a group of its own, which its children join. The group
// does not get the terminal's Ctrl-C.
func Lead(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// Kill ends the group that p leads, or led.
func Kill(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
