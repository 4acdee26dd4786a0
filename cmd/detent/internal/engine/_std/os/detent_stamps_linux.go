package os

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"syscall"
	"time"
)

// This file shows virtual mode's tests the times of files on their own clock.

// simNotRegular is the simID of a pipe or a device. No file's is even.
const simNotRegular = 2

func simIDOf(st *syscall.Stat_t) uint64 { return choose.Mix(uint64(st.Dev), st.Ino) | 1 }

// simIdentify sets f.simID, and reports whether f is empty.
//
//go:norace
func (f *File) simIdentify() (empty bool) {
	var st syscall.Stat_t
	if f.pfd.Fstat(&st) != nil || st.Mode&syscall.S_IFMT != syscall.S_IFREG {
		f.simID = simNotRegular
	} else {
		f.simID = simIDOf(&st)
	}
	return st.Size == 0
}

func (f *File) simOpened(flag int) {
	if flag&(O_CREATE|O_TRUNC) != 0 && sim.Virtual() && f.simIdentify() {
		f.simWrote()
	}
}

//go:norace
func (f *File) simWrote() {
	if f == nil || f.file == nil || f.stdoutOrErr || !sim.Virtual() {
		return
	}
	if f.simID == 0 {
		f.simIdentify()
	}
	if f.simID != simNotRegular {
		sim.Stamp(f.simID)
	}
}

func simTimesSet(name string, modified time.Time) {
	var st syscall.Stat_t
	if sim.Virtual() && !modified.IsZero() && syscall.Stat(name, &st) == nil {
		sim.KeepStamp(simIDOf(&st), st.Mtim.Nano())
	}
}

func simShowStamp(st *syscall.Stat_t) {
	if !sim.Virtual() {
		return
	}
	// A date far enough away does not survive being counted in nanoseconds.
	if shown := sim.ShownStamp(simIDOf(st), st.Mtim.Nano()); shown != st.Mtim.Nano() {
		st.Mtim = syscall.NsecToTimespec(shown)
	}
}
