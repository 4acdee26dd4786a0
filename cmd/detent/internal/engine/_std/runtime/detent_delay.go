// Delays of the I/O between a test and a real service or child process.

package runtime

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/goarch"
	"unsafe"
)

// simGetDelayableTask returns the caller's task if it is in a planned run of virtual mode.
func simGetDelayableTask() *simTask {
	if t := getg().task; simInVirtual() && t.scope.Planned && t.scope.live {
		return t
	}
	return nil
}

// updateIOCaller sets t.ioCaller from the stack, and reports whether the module's code is on
// it. If not, t keeps the caller of the goroutine that last woke it through a channel, or started it.
func (t *simTask) updateIOCaller() bool {
	var caller sim.IOCaller
	for fp := unsafe.Pointer(getfp()); fp != nil; fp = simFrame(*(*unsafe.Pointer)(fp)) {
		r := simReturnAt(*(*uintptr)(add(fp, goarch.PtrSize)))
		for i := range r.n {
			if site := &r.calls[i]; site.isInModule() {
				if caller.Stack = choose.Mix(caller.Stack, site.hash); caller.Site == nil {
					caller.Site = unsafe.Pointer(site)
				}
			}
		}
	}
	if caller.Site != nil {
		t.ioCaller = caller
	}
	return caller.Site != nil
}

// simFindContactSite returns the line to report for the caller's contact with the outside.
// In a planned run that is the module's own line, rather than one inside a driver.
func simFindContactSite() *simSite {
	if t := simGetDelayableTask(); t != nil && (t.updateIOCaller() || t.ioCaller.Site != nil) {
		return (*simSite)(t.ioCaller.Site)
	}
	return simUserSite()
}

// inheritIOCaller is called when waker wakes t.
func (t *simTask) inheritIOCaller(waker *simTask) {
	if reason := t.g.waitreason; reason == waitReasonChanReceive || reason == waitReasonSelect {
		t.ioCaller = waker.ioCaller
	}
}

//go:linkname simDelayCall
func simDelayCall(op string) {
	if t := simGetDelayableTask(); t != nil {
		t.updateIOCaller()
		t.delay(op, t.ioCaller)
	}
}

//go:linkname simDelayWrite
func simDelayWrite(state *sim.IOState) {
	if t := simGetDelayableTask(); t != nil {
		t.updateIOCaller()
		caller := t.ioCaller
		t.delay(choose.WriteOp, caller)
		state.Requester, state.Written = caller, true
	}
}

//go:linkname simDelayRead
func simDelayRead(state *sim.IOState) {
	t := simGetDelayableTask()
	if t == nil {
		return
	}
	caller := state.Requester // none for a driver's idle read, which no call waits for yet
	if t.updateIOCaller() || !state.Written {
		caller = t.ioCaller
	}
	state.Requester = sim.IOCaller{}
	t.delay(choose.ReadOp, caller)
}

//go:linkname simDelayResponse
func simDelayResponse(state *sim.IOState) (delayed bool) {
	t := simGetDelayableTask()
	if t == nil {
		return false
	}
	caller := state.Requester
	state.Requester = sim.IOCaller{}
	return t.delay(choose.ReadOp, caller)
}

// delay lets the scheduler delay op, which t is about to perform for caller. It is not a
// step, so a run without a delay has the schedule that it would have without this call.
func (t *simTask) delay(op string, caller sim.IOCaller) (delayed bool) {
	if caller.Site == nil || simEnter() == nil {
		return false
	}
	s, site := t.sim, (*simSite)(caller.Site)
	length := s.sched.Delay(choose.MixText(caller.Stack, op))
	s.decided(t, site)
	sim.Plan.IOCallCount = s.sched.CountIOCalls()
	if length > 0 {
		s.trace(t, choose.Stalled, op, site, uint64(length))
		t.delayed = true
		s.delayedCount++
		unlock(&s.mu)
		t.sleepWithoutPoint(length)
		lock(&s.mu)
		t.delayed = false
		s.delayedCount--
	}
	s.trace(t, choose.Did, op, site, 0)
	unlock(&s.mu)
	return length > 0
}

// traceExpiry records the timer that has just fired, if some I/O is being delayed.
func (s *simulation) traceExpiry() {
	site := s.clock.site
	if site == nil || s.delayedCount == 0 || !site.isInModule() {
		return
	}
	if setter := s.firing.setter; !setter.delayed || s.firing != setter.g.timer { // not the delay's own
		s.trace(&s.clock, choose.Did, choose.ExpiryOp, site, 0)
	}
}

// simInitialCgoCalls is the number of calls to C that the runtime made as it started.
const simInitialCgoCalls = 1

//go:linkname simGetExternalCallCount
func simGetExternalCallCount() uint64 {
	return sim.ExternalCallCount + uint64(max(NumCgoCall()-simInitialCgoCalls, 0))
}
