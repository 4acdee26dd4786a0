// Signals. A handler alone is no escape: virtual mode's clock follows real time
// only for a while after something that may have sent this process a signal.

package runtime

import (
	"internal/detent/sim"
	_ "unsafe" // for go:linkname
)

// simSignalDeliveryLimit is the real time allowed for a signal that is already
// pending in the kernel to reach its handler.
const simSignalDeliveryLimit = 50e6

// simSignals is the state of virtual mode's signal handling.
type simSignals struct {
	// signalDeadline is the real time until which a signal may arrive.
	signalDeadline int64
	notifySite     *simSite // of the latest call of signal.Notify
}

//go:linkname simWillHandleSignals
func simWillHandleSignals(pid int) {
	if sim.SignalHandlerPID = pid; !simInVirtual() {
		return
	}
	t, site := getg().task, simUserSite()
	lock(&t.sim.mu)
	t.sim.notifySite = site
	if site != nil && site.isInModule() {
		t.scope.handlesSignals = true
		if t.scope.ranChild || simHasUnownedChild {
			t.sim.expectSignal(simChildWaitLimit)
		}
	}
	unlock(&t.sim.mu)
}

// expectSignal makes the clock follow real time for at least the next ns nanoseconds.
func (s *simulation) expectSignal(ns int64) {
	s.signalDeadline = max(s.signalDeadline, nanotime()+ns)
	s.follow()
}

// expectSignalFromChild is called when a child process of scope has ended. If the module's
// own code has a handler, a process that the child started may still send a signal.
func (s *simulation) expectSignalFromChild(scope *simScope) {
	switch {
	case s.simVirtualState == nil || sim.SignalHandlerPID == 0:
	case scope.handlesSignals:
		s.expectSignal(simChildWaitLimit)
	default:
		s.expectSignal(simSignalDeliveryLimit)
	}
}

// checkSignalSent is called before the clock jumps.
func (s *simulation) checkSignalSent() {
	if sim.SignalSent {
		sim.SignalSent = false
		s.escapeToRealTime(&s.clock, "a signal for the handler", s.notifySite)
		s.expectSignal(simChildWaitLimit)
	}
}

// simDetachBubble takes the caller out of its bubble, with the run token, for an
// exchange with the runtime's own signal goroutine. simAttachBubble undoes that.
func simDetachBubble() *synctestBubble {
	gp := getg()
	bubble := gp.bubble
	if gp.task != nil {
		gp.bubble = nil
	}
	return bubble
}

func simAttachBubble(bubble *synctestBubble) { getg().bubble = bubble }
