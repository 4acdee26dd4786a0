package environment

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/detent/detent/cmd/detent/internal/procgroup"
)

func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func endWithParent(*exec.Cmd)                                                 {}
func configureServiceProcess(*exec.Cmd, syscall.Signal, string, string) error { return nil }

// Windows has no signal that asks a program to stop.
func signalGroup(p *os.Process, _ syscall.Signal) { procgroup.Kill(p) }
