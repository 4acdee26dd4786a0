//go:build !linux

package testproc

import (
	"errors"
	"os/exec"
	"syscall"
)

func setParentDeathSignal(*syscall.SysProcAttr) {}

func listGroupMembers([]int) []Child { return nil }

func setPrivateNetwork(*exec.Cmd) error { return errors.New("a private network needs Linux") }

func setUser(*exec.Cmd, int) error { return errors.New("running as another user needs Linux") }

// Busy reports that the process is running, as this system does not say.
func (p *Process) Busy() bool { return true }

// CanRunAsUser reports whether [Spec.AsUser] works on this system.
func CanRunAsUser() bool { return false }
