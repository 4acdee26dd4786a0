// Virtual mode's clock, which behaves like a real one: it creeps while tasks run,
// jumps when all wait, and follows real time while the outside may answer.

package runtime

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/strconv"
	"unsafe"
)

// What work costs on the virtual clock, in nanoseconds. Each is below the real
// cost, so that no timeout fires that would not on a real machine.
const (
	simReadingCost = 30
	// After simPollingAfter readings with no pause, a loop is polling the clock.
	simPollingCost  = 1000
	simPollingAfter = 1000
	simYieldCost    = 100
	simFileCost     = 2000
	simStepBatch    = 256 // steps are charged for this many at a time
	// simLateness is how long after its time a timer fires. Timers closer than
	// this are due together, and what they wake can interleave.
	simLateness = 5000
)

func simStepCost() int64 {
	if raceenabled {
		return 300 // with many more steps to a millisecond, the detector would forget the first
	}
	return 10
}

// simHorizon is how far one test may move the clock.
const simHorizon = 10 * 365 * 24 * 3600e9

// paused notes that no task has anything to do.
func (s *simulation) paused() {
	s.pauses++
	s.busy, s.readings = false, 0
	s.follow()
}

// idleVirtual is the clock's turn when no task can run. It unlocks s.mu.
func (s *simulation) idleVirtual(next int64) {
	s.checkSignalSent()
	s.paused()
	beyond := next-s.scope.began > simHorizon && !sim.Deadlocked
	switch {
	case s.timersDue():
		unlock(&s.mu)
	case s.following:
		if t := s.lastBlockedExternal; t != nil && t.state == simBlockedExternal && t.g.waitreason != waitReasonIOWait && t.scope.live {
			s.escapeIfFirst(t, "a wait on a channel made outside the tests", t.site)
		}
		s.deadSince = 0
		s.rest()
	case iscgo && s.waitsForCThread():
		s.rest()
	case next != 0 && !beyond:
		s.deadSince = 0
		if !s.hasExternal || s.learned || s.awaitPollers(next-s.bubble.now) {
			s.jumpTo(max(s.bubble.now, s.bubble.timers.wakeTime()) + simLateness)
		}
		unlock(&s.mu)
	default:
		s.waitForExternalWakeup(next != 0)
	}
}

// waitForExternalWakeup is for when nothing inside can ever go on. It unlocks s.mu.
func (s *simulation) waitForExternalWakeup(timers bool) {
	grace := int64(2e9) // for a callback from C, or a finalizer
	if s.scope.Planned {
		grace = 100e6
	}
	if s.deadSince == 0 || s.turns-s.deadTurn > 2 { // the clock's own waking and resting
		s.deadSince = nanotime()
	}
	s.deadTurn = s.turns
	if nanotime()-s.deadSince < grace {
		s.rest()
		return
	}
	unlock(&s.mu)
	if sim.Deadlocked || simRealTimers || simHelpers.Load() > 0 && !s.scope.Planned || int(gcount(false)) > s.tasks {
		lock(&s.mu)
		s.deadSince = 0
		s.rest()
		return
	}
	s.deadlockReason = "every goroutine is blocked, and no timer is set"
	if timers {
		s.deadlockReason = "the test has not ended after " + strconv.Itoa(simHorizon/(365*24*3600e9)) + " years of virtual time"
	}
	s.deadlockedGoroutines = s.describe(func(t *simTask) bool { return t.scope.live })
	s.eachTask(func(t *simTask) {
		// What the cleanups do is no part of the run, and follows all that was.
		t.scope.Planned, t.scope.Record, t.scope.Trace = false, false, false
		if raceenabled {
			racereleasemergeg(t.g, unsafe.Pointer(s))
		}
	})
	if raceenabled {
		raceacquire(unsafe.Pointer(s))
	}
	sim.Deadlocked = true
	newproc(*(**funcval)(unsafe.Pointer(&s.onDeadlock))) // a go statement's wrapper would make it a system goroutine
}

//go:linkname simDescribeDeadlock
func simDescribeDeadlock() (reason string, goroutines []string, tests []unsafe.Pointer) {
	s := simVirtual
	s.eachTask(func(t *simTask) {
		if t.test != nil {
			tests = append(tests, t.test)
		}
	})
	return s.deadlockReason, s.deadlockedGoroutines, tests
}

// follow brings the clock up to date with real time if it is following that, and
// decides whether it should from now on.
func (s *simulation) follow() {
	if s.simVirtualState == nil || s.pinned {
		return
	}
	should := s.externalWaits+s.externalLockWaits+s.holds > 0 || s.busy || s.liveScopes == 0 ||
		s.signalDeadline != 0 && nanotime() < s.signalDeadline
	if should || s.following {
		real := nanotime()
		if s.following {
			s.advance(real - s.realMark)
			if s.current == nil || s.current == &s.clock {
				s.scope.outcome.RealTime += real - s.realMark
			}
		}
		s.realMark = real
	}
	s.following = should
}

// advance moves the clock on while tasks may be running.
func (s *simulation) advance(ns int64) {
	s.bubble.now += ns
	if s.current != nil && s.current != &s.clock && s.clock.state == simDurable && s.timersDue() {
		s.admit(&s.clock, false)
	}
}

//go:linkname simSpend
func simSpend(ns int64) {
	if simInVirtual() {
		if t := simEnter(); t != nil {
			t.sim.advance(ns)
			unlock(&t.sim.mu)
		}
	}
}

//go:linkname simReadsClock
func simReadsClock() {
	t := getg().task
	if !simInVirtual() || t.g.simRealClock {
		return
	}
	t.offer(choose.Start | choose.Stall)
	if callee, caller, user := simUserCall(unsafe.Pointer(getfp()), 1); user {
		simVirtual.readings++
		simPoint(callee.function, caller, 0)
	}
}

// simReadsTimer notes a use of c. To poll a timer's channel is to poll the clock,
// though the timer is in no heap until somebody waits for it.
func simReadsTimer(c *hchan) {
	if c != nil && c.timer != nil && c.timer.virtual {
		simVirtual.readings = max(simVirtual.readings, 1)
	}
}

//go:linkname simRealClock
func simRealClock(on bool) { getg().simRealClock = on }

// simNow is time.Now's reading, if the engine's differs from stock Go's. Once virtual
// mode has begun, external goroutines read its clock too, so no two readings are out of order.
func simNow() (seconds int64, nanoseconds int32, monotonic int64, ok bool) {
	gp, s := getg(), simVirtual
	switch {
	case gp.simRealClock:
		seconds, nanoseconds, monotonic = time_now()
		return seconds, nanoseconds, monotonic, true
	case simStrict(gp.bubble) != nil:
		return 0, 0, 0, false
	case s == nil:
		return simStartup.now()
	case simEnter() == nil:
		lock(&s.mu)
	case s.following:
		s.follow()
	case s.readings > simPollingAfter:
		s.advance(simPollingCost)
	default:
		s.advance(simReadingCost)
	}
	date, monotonic := s.readClock()
	s.lastReading = date
	unlock(&s.mu)
	return date / 1e9, int32(date % 1e9), monotonic, true
}

// readClock includes the real time that the clock has yet to follow.
func (s *simulation) readClock() (date, monotonic int64) {
	now := s.bubble.now
	if s.following {
		now += nanotime() - s.realMark
	}
	return now + s.wallOffset, now + s.monotonicOffset
}

// skipToPresent moves readings forward to the real time, which they fall behind
// while tasks compute. It fires no timer.
func (s *simulation) skipToPresent() {
	seconds, nanoseconds, realMonotonic := time_now()
	date, monotonic := s.readClock()
	s.wallOffset += max(0, seconds*1e9+int64(nanoseconds)-date)
	s.monotonicOffset += max(0, realMonotonic-monotonic)
}

//go:linkname simHoldRealTime
func simHoldRealTime(delta int) {
	s := simVirtual
	lock(&s.mu)
	s.holds += delta
	s.follow()
	s.skipToPresent()
	unlock(&s.mu)
}

// simCatchUp is called before a timer's time is worked out.
func simCatchUp() {
	if simInVirtual() && simVirtual.following && simEnter() != nil {
		simVirtual.follow()
		unlock(&simVirtual.mu)
	}
}
