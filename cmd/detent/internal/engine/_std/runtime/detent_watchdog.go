// The watchdog takes the run token from a task that is getting nowhere, and moves
// virtual mode's clock while that follows real time.

package runtime

import (
	"internal/detent/sim"
	_ "unsafe" // for go:linkname
)

const (
	simTick = 1e6
	// The current task is left alone this long in a system call or on a lock held outside,
	// and this long computing. To take the run token is an escape, so both are well
	// above what a busy machine adds.
	simBlockedGrace = 100e6
	simRunningGrace = 2e9
	// Virtual mode's ordinary runs would rather be quick than repeatable.
	simVirtualGrace = 200e6
	// While the clock follows real time, a task waits no longer than on stock Go.
	simSlice = 10e6
)

// simWatch is what the watchdog has seen of one simulation.
type simWatch struct {
	watchIndex            int
	seenTurns, seenPauses uint64
	deadTurn              uint64
	stuckFor, blockedFor  int64
	busyFor               int64
	seenSince             uint64 // of the task that has waited longest, for starvedFor
	starvedFor            int64
}

var simWatched struct {
	lock    mutex // taken before any simulation's
	all     []*simulation
	running bool
	used    bool // since the last tick
	plan    bool
}

func simWatchOver(s *simulation) {
	w := &simWatched
	lock(&w.lock)
	if s != nil {
		s.watchIndex = len(w.all)
		w.all = append(w.all, s)
		sim.Active, sim.MutexFree = true, -1<<31
	}
	start := !w.running
	w.running, w.used = true, true
	unlock(&w.lock)
	if start {
		go simWatchdog()
	}
}

func simForget(s *simulation) {
	w := &simWatched
	lock(&w.lock)
	last := len(w.all) - 1
	w.all[last].watchIndex = s.watchIndex
	w.all[s.watchIndex], w.all[last] = w.all[last], nil
	w.all = w.all[:last]
	if last == 0 {
		sim.Active, sim.MutexFree = false, 0
	}
	unlock(&w.lock)
}

//go:linkname simBeginPlan
func simBeginPlan(record, trace bool) {
	simStartup.end(record, trace)
	// Each run's goroutines would otherwise grow their stacks all over again.
	debug.adaptivestackstart, startingStackSize = 0, 8<<10
	// And with a small test, the collector would start every few hundred runs.
	if gcController.gcPercent.Load() == 100 {
		gcController.heapMinimum = 16 << 20
	}
	simWatched.plan = true
	simWatchOver(nil)
}

func simWatchdog() {
	w := &simWatched
	var run uint64
	var runFor int64
	for last, interval := nanotime(), int64(simTick); ; {
		timeSleep(interval)
		now := nanotime()
		// A process that was stopped, or starved, has not been stuck for that long.
		elapsed := min(now-last, 20*simTick)
		last = now

		// Runs that end many to a tick need no help, and each tick takes a core from another process.
		if interval = simTick; sim.Plan.Runs > run+10 {
			interval = 10 * simTick
		}
		if plan := &sim.Plan; !plan.Running || plan.Runs != run {
			run, runFor = plan.Runs, 0
		} else if runFor += elapsed; plan.Timeout > 0 && runFor > plan.Timeout {
			simHung()
		}

		lock(&w.lock)
		for _, s := range w.all {
			s.watch(elapsed).startElsewhere()
		}
		w.running = w.used || w.plan || len(w.all) > 0
		w.used = false
		running := w.running
		unlock(&w.lock)
		if !running {
			return
		}
	}
}

// watch looks at s after elapsed more nanoseconds. It returns a task to start.
func (s *simulation) watch(elapsed int64) (next *simTask) {
	lock(&s.mu)
	if s.simVirtualState != nil {
		s.watchTime(elapsed)
	}
	t := s.current
	if t == nil || t == &s.clock || s.turns != s.seenTurns {
		s.seenTurns, s.stuckFor, s.blockedFor = s.turns, 0, 0
		if t == nil && s.simVirtualState != nil {
			next = s.grant(&s.clock)
		}
		unlock(&s.mu)
		return next
	}

	s.stuckFor += elapsed
	what := t.blockedOn()
	if what == "" {
		s.blockedFor = 0
	} else {
		s.blockedFor += elapsed
	}
	othersCanRun := s.sched.Waiting() > 0 ||
		what != "" && (s.outer != nil || s.simVirtualState != nil && s.bubble.timers.wakeTime() != 0)
	overdue := s.blockedFor > simBlockedGrace || s.blockedFor > 0 && t.scope.outcome.UsesRealTime || s.stuckFor > s.runningGrace()
	if othersCanRun && overdue && !s.pinned {
		if what == "" {
			what = "a goroutine that ran for long with no switch point, last seen"
		}
		if !t.nested { // an inner bubble is as repeatable as it was
			s.escapeIfFirst(t, what, t.site)
		}
		next = s.revokeRunToken(t)
	}
	unlock(&s.mu)
	return next
}

func (s *simulation) runningGrace() int64 {
	if s.simVirtualState != nil && !s.scope.Planned {
		return simVirtualGrace
	}
	return simRunningGrace
}

// blockedOn says what keeps the current task t from running, if that is not the runtime itself.
func (t *simTask) blockedOn() string {
	switch status := readgstatus(t.g) &^ _Gscan; {
	case t.nested:
	case status == _Gsyscall:
		return "a system call that blocked, after the step"
	case status == _Gwaiting && t.sema != 0:
		return "a lock held outside the test"
	}
	return ""
}

func (s *simulation) revokeRunToken(t *simTask) (next *simTask) {
	t.become(simUnscheduled)
	return s.release(t)
}

// watchTime has the clock follow real time once tasks have been busy for so long
// that they may be waiting, busily, for it or for each other. Turns then go by
// real time too: a step may take any time, so counting them is not enough.
func (s *simulation) watchTime(elapsed int64) {
	if since, waiting := s.sched.WaitingSince(); !waiting || since != s.seenSince {
		s.seenSince, s.starvedFor = since, 0
	} else if s.starvedFor += elapsed; s.starvedFor > simSlice && (s.busy || s.following && s.scope.outcome.UsesRealTime) {
		s.sched.ForceFairTurn()
	}
	if s.pauses != s.seenPauses || s.current == nil {
		s.seenPauses, s.busyFor = s.pauses, 0
	} else if s.busyFor += elapsed; s.busyFor > s.runningGrace() && !s.busy {
		if t := s.current; s.readings > 0 || s.bubble.timers.wakeTime() != 0 || s.starvedFor > s.runningGrace() {
			if s.busy = true; !t.nested && !s.following {
				s.escape(t, "work that kept the clock from moving", t.site)
			}
		}
	}
	s.follow()
}
