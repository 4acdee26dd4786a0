package sim

import _ "unsafe" // for go:linkname

// MayTellChild is called before a signal or a write to a pipe, either of which may
// set to work a child process that the test did not start.
//
//go:linkname MayTellChild runtime.simMayTellChild
func MayTellChild()

// WillDial is called before a dial that no listener in memory takes.
//
//go:linkname WillDial runtime.simWillDial
func WillDial()

// Stamp notes that the caller has just changed a file, which is known by any
// number but 0.
//
//go:linkname Stamp runtime.simStampFile
func Stamp(file uint64)

// KeepStamp notes that file's time was set to modified, and is to be shown as it is.
//
//go:linkname KeepStamp runtime.simKeepStamp
func KeepStamp(file uint64, modified int64)

// ShownStamp returns, on virtual mode's clock, the time of a file that the kernel
// says was last changed at modified.
//
//go:linkname ShownStamp runtime.simShownStamp
func ShownStamp(file uint64, modified int64) int64

// ReleaseAbandonedSockets is set by package net once it has a connection in memory.
// It is called at the end of a test's runtime.GC.
var ReleaseAbandonedSockets func()
