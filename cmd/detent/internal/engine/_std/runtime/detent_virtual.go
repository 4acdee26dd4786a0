// Virtual mode: one bubble for the whole process, so that what a test leaves
// running still works for the next.

package runtime

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/runtime/atomic"
	"unsafe"
)

type simVirtualState struct {
	// The offsets from bubble.now, which timers go by, to the two parts of a reading.
	wallOffset, monotonicOffset int64
	lastReading                 int64 // the date that time.Now last returned

	onDeadlock           func()
	deadlockReason       string
	deadlockedGoroutines []string

	liveScopes          int
	hasExternal         bool     // whether any of the user's goroutines or timers is outside
	lastBlockedExternal *simTask // for saying why the clock had to wait

	following bool  // the clock keeps pace with real time
	realMark  int64 // up to which it has
	busy      bool  // it follows because tasks have not paused for a long time
	pauses    uint64
	readings  int   // by the user's code, since the last pause
	deadSince int64 // real time at which nothing was left to wait for

	realStart       int64 // the real date at which the latest test began
	stamps          choose.Table[simStamp]
	checkedCgoCalls uint64 // the process's count when it last had no thread but Go's
	simSharing
	simSignals
}

var (
	simVirtualEnabled bool
	simVirtual        *simulation
	// simHelpers counts the goroutines started by simOutside.
	simHelpers atomic.Int32
	// simFinalizers is true once the user's code has asked to hear of a collection.
	simFinalizers bool
)

//go:linkname simInVirtual
func simInVirtual() bool {
	t := getg().task
	return t != nil && t.sim.simVirtualState != nil
}

//go:linkname simEnterVirtual
func simEnterVirtual(onDeadlock func()) {
	if simVirtual == nil {
		s := newSimulation()
		s.simVirtualState = &simVirtualState{onDeadlock: onDeadlock}
		seconds, nanoseconds, now := time_now()
		s.bubble.now, s.wallOffset = now, seconds*1e9+int64(nanoseconds)-now
		s.begin(sim.Setup{Rules: new(choose.Rules)}, &s.clock)
		s.scope.live, s.current = false, &s.clock
		simVirtual = s
		simWatchOver(s)
		go simVirtualClock()
	}
	gp, s := getg(), simVirtual
	t := &simTask{g: gp, sim: s, state: simDurable, scope: &simScope{Setup: s.scope.Setup}}
	t.scope.Planned, t.scope.Record, t.scope.Trace = false, false, false
	lock(&s.mu)
	s.learned, s.learnUntil, s.lastPollDue = false, 0, 0 // a test on real time may have left pollers
	s.tasks++
	t.become(simUnscheduled)
	unlock(&s.mu)
	gp.task, gp.bubble, gp.timer = t, &s.bubble, nil
	simEnter()
	unlock(&s.mu)
}

// simVirtualClock is a system goroutine, so leak checkers do not see it.
func simVirtualClock() {
	gp, s := getg(), simVirtual
	s.clock.g, s.bubble.root = gp, gp
	gp.task, gp.bubble = &s.clock, &s.bubble
	s.keepTime()
}

//go:linkname simLeaveVirtual
func simLeaveVirtual() {
	t := simEnter()
	t.end()
	t.sim.follow()
	t.sim.skipToPresent()
	next := t.sim.release(t)
	unlock(&t.sim.mu)
	t.g.bubble, t.g.timer = nil, nil
	next.startElsewhere()
}

//go:linkname simBeginTest
func simBeginTest(setup sim.Setup, test unsafe.Pointer) {
	goroutines := int(gcount(false))
	real := simRealDate()
	t := simEnter()
	s := t.sim
	followsEscape := s.scope.outcome.UsesRealTime
	s.begin(setup, t)
	t.number, t.test = t.scope.nextNumber(), test
	if s.liveScopes++; s.liveScopes == 1 {
		s.signalDeadline, sim.SignalSent = 0, false
	}
	s.hasExternal = simRealTimers || goroutines > s.tasks
	s.pools, s.inserted = choose.Table[*simPoolItems]{}, simInsertions{}
	s.byTest = choose.Table[simAccess]{}
	s.paused()
	s.skipToPresent()
	s.realStart, t.scope.paced = real, s.pace()

	instant := setup.Instant
	switch {
	case instant != 0:
	case setup.Planned:
		instant = s.chooseStart(followsEscape)
		s.decided(t, nil)
	default:
		instant = s.date()
	}
	if setup.Planned {
		s.stamps, sim.Plan.Instant = choose.Table[simStamp]{}, instant
	}
	s.wallOffset, t.scope.began, t.scope.outcome.Instant = instant-s.bubble.now, s.bubble.now, instant
	unlock(&s.mu)
	if setup.Record {
		simReport(choose.Record{Tag: choose.TagStart, Numbers: [4]uint64{uint64(instant)}})
	}
}

const simMinute = 60e9

// chooseStart returns the date at which a planned run starts. The seed picks its second
// and fraction, unless the test could tell that the clock had been set.
func (s *simulation) chooseStart(followsEscape bool) int64 {
	u, first := &simStartup, sim.Plan.Runs == 0
	if u.readRealClock || !first && (u.readByModule || followsEscape) {
		return s.date()
	}
	instant := u.instant
	if !u.readByModule {
		instant = simStartBefore(s.realStart, &s.sched)
	}
	if first && u.readings > 0 {
		instant = u.instant // the same, unless a minute has turned since
	}
	switch behind := s.lastReading - instant; {
	case behind < 0:
		return instant
	case first:
		return s.date()
	default:
		return instant + (behind/simMinute+1)*simMinute
	}
}

// simStartBefore returns the latest instant up to date at the second and fraction that sched picks.
func simStartBefore(date int64, sched *choose.Scheduler) int64 {
	instant := date - date%simMinute + sched.StartOffset()
	if instant > date {
		instant -= simMinute
	}
	return instant
}

//go:linkname simBeginSubtest
func simBeginSubtest(name string, test unsafe.Pointer) {
	t := simEnter()
	t.test = test
	t.sim.sched.Name(&t.Task, choose.MixText(0, name))
	unlock(&t.sim.mu)
}

//go:linkname simEndTest
func simEndTest(leaks bool) sim.Outcome {
	t := getg().task
	s, scope := t.sim, t.origin
	steps := s.sched.Steps
	var stuck []string
	if leaks {
		stuck = t.findLeaks()
	}
	simEnter()
	s.follow()
	scope.live = false
	s.liveScopes--
	s.externalWaits -= scope.externalWaits
	s.holds -= scope.holds
	simHasUnownedChild = simHasUnownedChild || scope.children > 0
	outcome := scope.outcome
	// A stall lets the others run first, and timers fire.
	if outcome.Offered |= s.sched.Offered; outcome.Offered&choose.Schedule != 0 {
		outcome.Offered |= choose.Stall
	}
	if s.tasks > scope.initialTasks {
		outcome.Offered = choose.Everything // what outlives the test may yet do anything
	}
	unlock(&s.mu)
	outcome.Steps, outcome.Stuck, outcome.Returned = steps, stuck, true
	return outcome
}

// findLeaks lets time pass in growing stretches. A goroutine is blocked for good
// if it waits for no timer, and either none is left or it did not stir in the
// last stretch, which is half of the whole.
func (t *simTask) findLeaks() []string {
	const longest, longestReal, budget = 3600e9, 200e6, 100_000
	s := t.sim
	var seen choose.Table[uint64]
	stuck := func(other *simTask) bool {
		steps := seen.Find(other.ID | 1)
		return other != t && other.origin == t.origin && !other.waitsForTimer() &&
			(other.state == simDurable || other.state == simLocked) && steps != nil && *steps == other.Steps
	}
	end := s.turns + budget
	for stretch := int64(1e6); stretch < longest && s.turns < end && !(s.following && stretch > longestReal); stretch *= 2 {
		last := s.bubble.timers.wakeTime() == 0 && s.sched.Waiting() == 0
		if last && t.origin.goroutines == 1 {
			return nil
		}
		s.eachTask(func(other *simTask) { *seen.Add(other.ID | 1) = other.Steps })
		if t.sleepWithoutPoint(stretch); last && !s.following {
			break
		}
	}
	return s.describe(stuck)
}

func (t *simTask) waitsForTimer() bool {
	for sg := t.g.waiting; sg != nil; sg = sg.waitlink {
		if c := sg.c.get(); c != nil && c.timer != nil && c.timer.when > 0 {
			return true
		}
	}
	return t.g.waitreason == waitReasonSleep
}

//go:linkname simSettle
func simSettle() {
	const turns = 100 // some never stop
	if !simInVirtual() {
		return
	}
	s := simVirtual
	for i := 0; i < turns && s.sched.Waiting() > 0; i++ {
		simYield(nil)
	}
	if !s.scope.live { // as a parallel test's still is
		s.scope.Record = false
	}
}

//go:linkname simNeedsRestart
func simNeedsRestart() bool {
	const taskLimit, driftLimit = 200, 30 * 24 * 60 * simMinute
	s := simVirtual
	return s != nil && (s.tasks > taskLimit || s.bubble.timers.len.Load() > taskLimit || s.bubble.now > 10*simHorizon ||
		s.scope.Instant == 0 && s.lastReading-s.realStart > driftLimit)
}
