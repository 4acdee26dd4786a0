// How the run token passes as goroutines start, wait, wake and end.

package runtime

import (
	"internal/detent/choose"
	"unsafe"
)

// simEnter waits until the caller holds the run token, and returns its task with the
// simulation locked. It returns nil outside a simulation, and wherever the
// runtime cannot switch goroutines.
func simEnter() *simTask {
	gp := getg()
	t := gp.task
	if t == nil || !simCanSwitch(gp) {
		return nil
	}
	for {
		lock(&t.sim.mu)
		if t.state == simRunning {
			return t
		}
		unlock(&t.sim.mu)
		t.rejoining = true
		mcall(goyield_m)
	}
}

func simCanSwitch(gp *g) bool {
	// The collector takes a goroutine out of its bubble while it borrows it.
	return gp.bubble != nil && gp.m.locks == 0 && gp.m.mallocing == 0 && gp.m.preemptoff == ""
}

// become changes t's state, and keeps the counts of who may hear from outside.
func (t *simTask) become(state simState) {
	if was, is := t.state >= simBlockedExternal, state >= simBlockedExternal; was != is {
		delta := 1
		if was {
			delta = -1
		}
		if t.scope.externalWaits += delta; t.scope.live {
			t.sim.externalWaits += delta
		}
	}
	t.state = state
}

func (s *simulation) grant(t *simTask) *simTask {
	t.become(simRunning)
	s.current = t
	s.turns++
	return t
}

// admit is for a task that can run again. It reports whether the task must wait
// in the queue; if not, it has the run token.
func (s *simulation) admit(t *simTask, runNext bool) (queued bool) {
	if s.current == nil {
		s.grant(t)
		return false
	}
	t.become(simQueued)
	s.sched.Ready(&t.Task, runNext)
	return true
}

// release is for a task that has stopped. It returns who now has the run token, if
// that has changed, for the caller to start once it has unlocked s.mu.
func (s *simulation) release(t *simTask) *simTask {
	if s.current != t {
		s.changed = true
		if s.current != nil {
			return nil
		}
		return s.grant(&s.clock)
	}
	s.pinned = false
	next := s.sched.Next(&t.Task)
	if s.stepped(t, t.site); next == nil && s.sched.Waiting() > 0 {
		next = s.sched.Next(&t.Task) // the step moved the clock past a timer, which queued it
	}
	s.tracePick(next)
	switch {
	case next != nil:
		return s.grant(simTaskOf(next))
	case t != &s.clock || s.changed:
		return s.grant(&s.clock)
	}
	s.current = nil
	return nil
}

// start lets t, which was granted the run token, run next on this processor. It wakes
// no other: the caller is about to stop, and waking one costs more than a switch.
// It runs on the system stack.
func (t *simTask) start() {
	switch {
	case t == nil:
	case t.parked:
		t.parked = false
		ready(t.g, 0, true)
	default:
		runqput(getg().m.p.ptr(), t.g, true)
	}
}

// startElsewhere is start for a caller that goes on running.
func (t *simTask) startElsewhere() {
	if t != nil {
		systemstack(func() {
			t.start()
			wakep()
		})
	}
}

// switchTo unlocks s.mu and runs next in place of t, which the scheduler has queued.
func (t *simTask) switchTo(next *simTask) {
	s := t.sim
	t.publishLocks()
	t.become(simQueued)
	t.handTo = s.grant(next)
	s.pinned = true
	unlock(&s.mu)
	mcall(goyield_m)
}

// simYielded is called once a yielding gp is off its thread. It reports whether
// the engine keeps gp, which then goes into no run queue.
func simYielded(gp *g) bool {
	t := gp.task
	if t == nil {
		return false
	}
	if next := t.handTo; next != nil {
		t.handTo = nil
		t.sim.pinned = false
		next.start()
		return true
	}
	if !t.rejoining {
		return false
	}
	t.rejoining = false
	lock(&t.sim.mu)
	t.publishLocks()
	queued := t.sim.admit(t, false)
	unlock(&t.sim.mu)
	return queued
}

// simWillPark works out, while the caller's stack is still there to read, what
// kind of wait it is about to begin.
func simWillPark(reason waitReason) {
	gp := getg()
	t := gp.task
	if gp.bubble == nil {
		return
	}
	switch reason {
	case waitReasonSyncMutexLock, waitReasonSyncRWMutexLock, waitReasonSyncRWMutexRLock:
		t.intends = simLocked
	case waitReasonChanReceive, waitReasonChanSend, waitReasonSelect, waitReasonSyncWaitGroupWait:
		if t.intends = simBlockedExternal; t.sim.simVirtualState != nil && !t.sim.mayWakeExternally(gp) {
			t.intends = simDurable
		}
	case waitReasonIOWait:
		t.intends = simBlockedExternal
	case waitReasonSemacquire:
		// Another user of a file usually lets go at once.
		if t.sema != 0 && t.scope.outcome.UsesRealTime {
			t.intends = simBlockedExternal
		}
	default:
		if reason.isIdleInSynctest() {
			t.intends = simDurable
		}
	}
	if t != &t.sim.clock && (t.intends != simRunning || t.sema != 0) {
		t.site = simUserSite()
		t.captureStack()
	}
}

// simParked is called once gp is off its thread, before anything can wake it.
func simParked(gp *g) {
	t := gp.task
	if t == nil || t.intends == simRunning {
		return
	}
	s, state := t.sim, t.intends
	t.intends = simRunning
	lock(&s.mu)
	t.publishLocks()
	if state == simLocked && !s.awaitLock(t) {
		unlock(&s.mu)
		return
	}
	if gp.waitreason == waitReasonIOWait {
		s.escapeIfFirst(t, "a wait for a real socket or pipe", t.site)
	}
	if t == &s.clock {
		t.parked = true
	} else {
		s.trace(t, choose.Blocked, gp.waitreason.String(), t.site, 0)
	}
	if s.simVirtualState == nil {
		if raceenabled && state != simBlockedExternal {
			racereleasemergeg(gp, s.bubble.raceaddr())
		}
	} else if state == simBlockedExternal {
		s.lastBlockedExternal = t
	}
	t.become(state)
	next := s.release(t)
	unlock(&s.mu)
	next.start()
}

// simResumed is called when a wait is over. The poller wakes goroutines without
// asking, so the caller may still have to wait for the run token.
func simResumed() {
	t := getg().task
	t.sema = 0
	if t.state == simRunning && t.awaiting == 0 || t.state == simUnscheduled {
		return
	}
	if simEnter() == nil {
		lock(&t.sim.mu)
		if t.state != simRunning {
			t.become(simUnscheduled)
		}
	}
	t.sim.lockAwaited(t)
	unlock(&t.sim.mu)
}

// simReady is called when gp has been woken. It reports whether the engine keeps
// gp, or has already put it in a run queue.
//
// The collector, which allows no write barriers, wakes only goroutines that kept
// the run token, and for those nothing is written.
//
//go:yeswritebarrierrec
func simReady(gp *g) bool {
	var waker *simTask
	if running := getg().m.curg; running != nil {
		waker = running.task
	}
	t := gp.task
	if t == nil {
		if waker != nil && waker.sim.simVirtualState != nil {
			waker.wokeExternal(gp)
		} else if getg().m.curg == nil {
			simTimerWoke(gp)
		}
		return false
	}
	s := t.sim
	if t == &s.clock && gp.waitreason == waitReasonSynctestRun {
		runqput(getg().m.p.ptr(), gp, true)
		return true
	}
	lock(&s.mu)
	if t.state == simRunning || t.state == simUnscheduled {
		unlock(&s.mu)
		return false
	}
	byTimer := getg().bubble == &s.bubble
	byTask := waker != nil && waker.sim == s
	if !byTimer && !byTask && (waker == nil || waker.sim.outer == nil || waker.sim.outer.sim != s) {
		s.escapeIfFirst(t, "a goroutine or timer outside the test", t.site)
	}
	// Timers wake in their own order, and the poller once all others have had their turn.
	queued := s.admit(t, !byTimer && !t.polling)
	if byTask {
		t.inheritIOCaller(waker)
		if waker.woke = true; !t.scope.live {
			t.scope = waker.scope // an earlier test's goroutine now works for this one
		}
	}
	unlock(&s.mu)
	return queued
}

// simWillSpawn notes the line of a go statement, for the new goroutine.
func simWillSpawn() {
	if t := getg().task; t != nil {
		t.site = simUserSite()
		t.captureStack()
	}
	if t := simGetDelayableTask(); t != nil {
		t.updateIOCaller()
	}
}

// simSpawned gives the new goroutine gp a task. It reports whether the engine keeps gp.
func simSpawned(gp *g, parked bool) (queued bool) {
	if gp.bubble == nil && getg().m.curg == nil {
		simTimerWoke(gp)
	}
	if gp.bubble == nil || gp.bubble.sim == nil {
		return false
	}
	s := gp.bubble.sim
	t := &simTask{g: gp, sim: s, state: simDurable}
	gp.task = t
	lock(&s.mu)
	parent, actor := &s.clock, &s.clock
	if running := getg().m.curg; running != nil && running.task != nil && running.task.sim == s {
		parent, actor = running.task, running.task
	} else if s.firing != nil && s.firing.setter != nil {
		parent = s.firing.setter
	}
	if raceenabled && getg().m.curg == nil && s.firing != nil {
		raceacquireg(gp, unsafe.Pointer(s.firing))
	}
	s.sched.Spawn(&parent.Task, &t.Task)
	t.ioCaller = parent.ioCaller
	t.scope, t.origin, t.born = parent.scope, parent.scope, actor.site
	if t.number = t.scope.nextNumber(); parent.g == s.bubble.main && s.outer != nil && t.scope.Trace {
		// To the reader, the bubble's function is the test itself going on.
		t.number = s.outer.number
		simTraced.Add(-1)
	}
	s.tasks++
	s.trace(actor, choose.Spawned, "go", t.born, t.number)
	queued = parked || s.admit(t, actor != &s.clock)
	unlock(&s.mu)
	return queued
}

// simExited is called once gp is dead and off its thread.
func simExited(gp *g) {
	gp.simPoller = false
	if t := gp.task; t != nil {
		lock(&t.sim.mu)
		t.end()
		next := t.sim.release(t)
		unlock(&t.sim.mu)
		next.start()
	}
}

func (t *simTask) end() {
	s := t.sim
	t.publishLocks()
	s.trace(t, choose.Ended, "", nil, 0)
	t.become(simDurable)
	s.tasks--
	if t.g == s.bubble.main {
		s.bubble.done = true
	}
	t.g.task = nil
}

// simCoroswitch is called as one side of iter.Pull hands its thread to the other.
// Inside one bubble the run token goes with it. A side that calls out of its bubble
// keeps the run token, as it would for any other call.
func simCoroswitch(from, to *g) {
	t := to.task
	if t == nil {
		return
	}
	s := t.sim
	lock(&s.mu)
	if f := from.task; f != nil && f.sim == s {
		f.publishLocks()
		if s.current == f {
			s.grant(t)
		} else {
			t.become(simUnscheduled)
		}
		if f.become(simDurable); from.coroexit {
			f.end()
		} else if raceenabled {
			racereleasemergeg(from, s.bubble.raceaddr())
		}
	} else if t.state == simDurable {
		t.become(simUnscheduled)
	}
	unlock(&s.mu)
}
