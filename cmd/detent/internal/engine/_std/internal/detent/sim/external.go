package sim

import "unsafe"

// SignalHandlerPID is this process's ID once it has called signal.Notify, and 0 before.
var SignalHandlerPID int

// SignalSent is true if a signal for a handler has been sent or received since the clock last checked.
var SignalSent bool

// WillHandleSignals is called by signal.Notify in the process pid.
//
//go:linkname WillHandleSignals runtime.simWillHandleSignals
func WillHandleSignals(pid int)

// WillSignal is called before a signal is sent to pid, which is interpreted as by kill(2).
//
//go:nosplit
//go:norace
func WillSignal(pid int) {
	if own := SignalHandlerPID; own != 0 && (pid == own || pid == -own || pid == 0) {
		SignalSent = true
	}
}

// ExternalCallCount counts the dials, writes to a real socket or pipe, and starts of a
// child process, by any goroutine. Concurrent increments may count as one.
var ExternalCallCount uint64

// CountExternalCall increments ExternalCallCount.
//
//go:norace
func CountExternalCall() { ExternalCallCount++ }

// GetExternalCallCount returns ExternalCallCount plus the number of calls to C.
//
//go:linkname GetExternalCallCount runtime.simGetExternalCallCount
func GetExternalCallCount() uint64

// An IOCaller is the call, in the module's own code, on whose behalf a goroutine does I/O.
type IOCaller struct {
	Site  unsafe.Pointer // the innermost line, or nil if there is no such call
	Stack uint64         // a hash of all the module's lines on the stack
}

// An IOState is what the engine keeps for one real socket or pipe.
type IOState struct {
	// Requester made the latest write, if no read has followed it.
	Requester IOCaller
	Written   bool
}

// DelayCall is called before op, a dial or a wait for a child process, which the seed may delay.
//
//go:linkname DelayCall runtime.simDelayCall
func DelayCall(op string)

// DelayWrite is DelayCall for a write.
//
//go:linkname DelayWrite runtime.simDelayWrite
//go:noescape
func DelayWrite(state *IOState)

// DelayRead is DelayCall for a read.
//
//go:linkname DelayRead runtime.simDelayRead
//go:noescape
func DelayRead(state *IOState)

// DelayResponse is called when a blocked read has data. It applies DelayRead if the
// read began before the request was written, and reports whether that delayed the caller.
//
//go:linkname DelayResponse runtime.simDelayResponse
//go:noescape
func DelayResponse(state *IOState) (delayed bool)
