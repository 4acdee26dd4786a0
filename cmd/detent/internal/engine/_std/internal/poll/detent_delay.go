//go:build unix || (js && wasm) || wasip1

package poll

import "internal/detent/sim"

type simIOState = sim.IOState

// simIsPollable reports whether fd is a socket or a pipe. It holds a reference, since
// a concurrent Close clears the poller's state.
func (fd *FD) simIsPollable() bool {
	if fd.incref() != nil {
		return false
	}
	defer fd.decref()
	return fd.pd.pollable()
}

func (fd *FD) simWillRead() {
	if sim.Virtual() && fd.simIsPollable() {
		sim.DelayRead(&fd.sim)
	}
}

func (fd *FD) simWillWrite() {
	if fd.simIsPollable() {
		sim.CountExternalCall()
		sim.DelayWrite(&fd.sim)
	}
}

// simAfterWait takes the result of a wait for data. A deadline may expire while the data is delayed.
func (fd *FD) simAfterWait(err error) error {
	if err == nil && sim.Active && sim.DelayResponse(&fd.sim) {
		return fd.pd.prepareRead(fd.isFile)
	}
	return err
}
