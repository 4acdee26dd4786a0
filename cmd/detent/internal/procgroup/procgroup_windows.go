// Package procgroup ends a process together with the processes that it started.
package procgroup

import (
	"os"
	"os/exec"
	"strconv"
)

// Lead does nothing: Windows finds a process's descendants by their parents.
func Lead(*exec.Cmd) {}

// Kill ends p and its descendants. Once p has been waited for, it does nothing.
func Kill(p *os.Process) {
	_ = p.WithHandle(func(uintptr) { // which keeps the number from being reused
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
	})
	_ = p.Kill()
}

// A Group stands for a process and its descendants.
type Group struct{}

// Join does nothing, like [Lead].
func Join(*exec.Cmd) Group { return Group{} }

// IDs returns nil: Windows has no group IDs.
func (Group) IDs(*os.Process) []int { return nil }

// Kill ends member and its descendants.
func (Group) Kill(member *os.Process) { Kill(member) }

// Interrupt does nothing: the console has already sent Ctrl-C to every process.
func (Group) Interrupt(*os.Process) {}

// Close does nothing.
func (Group) Close() {}
