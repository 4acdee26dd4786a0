// Timers under the engine. Virtual mode's may be used from anywhere.

package runtime

import (
	"internal/detent/sim"
	"unsafe"
)

// simRealTimers is true once the user's code has set a timer outside any bubble.
var simRealTimers bool

// simNewTimer is called for each new time.Timer and time.Ticker.
func simNewTimer(t *timer) {
	t.virtual = simInVirtual()
	if !t.isFake && simVirtualEnabled && simNoteRealTimer(t, 1) {
		simRealTimers = true
	}
}

// simNoteRealTimer reports whether the user's code, skip calls up, is setting t.
func simNoteRealTimer(t *timer, skip int) (byUser bool) {
	_, caller := simCaller(skip)
	t.setByModule = caller != nil && caller.isInModule()
	return caller != nil && caller.user
}

// owner returns the bubble in which t is being used.
func (t *timer) owner() *synctestBubble {
	if t.virtual {
		return &simVirtual.bubble
	}
	return getg().bubble
}

// chanOwner returns the bubble of t's channel c.
func (t *timer) chanOwner(c *hchan) *synctestBubble {
	if t.virtual {
		return &simVirtual.bubble
	}
	return c.bubble
}

// simRebase converts when from the caller's clock to t's, across the edge of
// virtual mode's bubble.
func simRebase(t *timer, when int64) int64 {
	if t.virtual == simInVirtual() || t.isFake && !t.virtual {
		return when
	}
	now := nanotime()
	if t.virtual {
		now = simVirtual.bubble.now
	}
	if when = now + max(0, when-time_runtimeNano()); when < 0 {
		return maxWhen
	}
	return when
}

// simSets is called as a bubble's timer is set, and ranks it among those due at
// the same instant. Go does that when a select blocks, in order of address.
func simSets(tm *timer) {
	t := getg().task
	if t == nil || &t.sim.bubble != tm.owner() {
		tm.rank = cheaprand()
		return
	}
	tm.setter, tm.site = t, simUserSite()
	t.captureStack()
	tm.stack = t.stack
	lock(&t.sim.mu)
	tm.rank = t.sim.sched.Tie(&t.Task)
	t.sim.decided(t, tm.site)
	unlock(&t.sim.mu)
}

// simFires is called just before a bubble's timer fires.
func simFires(t *timer, bubble *synctestBubble) {
	if bubble != nil && bubble.sim != nil && getg().m.curg == nil {
		bubble.sim.firing, bubble.sim.clock.site = t, t.site
		bubble.sim.clock.stack = t.stack
	}
}

// simWillSleep is the point of time.Sleep. From here to the park, the time must
// stand still, or the timer could wake a goroutine that is not yet asleep.
func simWillSleep(ns int64) {
	if t := getg().task; t != nil {
		simUserPoint("time.Sleep", 0, nil)
		if ns > 0 && simEnter() != nil {
			t.sim.follow()
			t.sim.pinned = true
			unlock(&t.sim.mu)
		}
	}
}

//go:linkname simPendingTimers
func simPendingTimers() (pending []sim.Timer) {
	t := getg().task
	if t == nil {
		return nil
	}
	timers := &t.sim.bubble.timers
	timers.lock()
	for _, entry := range timers.heap {
		if tm := entry.timer; tm.site != nil && tm.when > 0 && tm.astate.Load()&timerZombie == 0 {
			pending = append(pending, sim.Timer{DueIn: tm.when - t.sim.bubble.now, Site: tm.site.String()})
		}
	}
	timers.unlock()
	return pending
}

// simMadeChan tags c with the bubble that made it. Go kills the process when a
// tagged channel is used outside, so virtual mode's get a tag of their own.
func simMadeChan(c *hchan, bubble *synctestBubble) {
	if c.virtual = simStrict(bubble) == nil; !c.virtual {
		c.bubble = bubble
	}
}

// simStrict returns bubble, unless it is virtual mode's, whose edge may be crossed.
func simStrict(bubble *synctestBubble) *synctestBubble {
	if bubble != nil && bubble.sim != nil && bubble.sim.simVirtualState != nil {
		return nil
	}
	return bubble
}

func simChanPoint(op string, c *hchan) {
	simReadsTimer(c)
	simUserPoint(op, 0, unsafe.Pointer(c))
	if t := simGetDelayableTask(); t != nil && t.scope.outcome.UsesRealTime {
		t.updateIOCaller()
	}
	if op == "close" { // as a context's cancel function does
		simTraceOperand(c)
	}
}
