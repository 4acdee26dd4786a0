// External goroutines and processes that a test depends on without ever waiting for them: goroutines that
// poll memory on real timers, and processes that a child leaves behind. Virtual
// mode's clock stands still while they are given real time, so a test that has
// nothing to do with them runs the same as without.

package runtime

import (
	"internal/detent/choose"
	"unsafe"
)

const (
	// A poller is a goroutine outside whose timer is due within simPollPeriod, or within
	// simModulePollPeriod if the module's own code set it.
	simPollPeriod, simModulePollPeriod = 1e9, 5e9
	// simSharingLimit bounds the objects remembered for each side.
	simSharingLimit = 4096
	// simChildWaitLimit is the most real time that one wait for child processes takes.
	simChildWaitLimit = 2e9
)

// simSharing finds the locks and atomics that both a test and a poller use. To
// learn those of the pollers, the clock's first jumps take as long as they would
// on real time, until each poller has had a turn.
type simSharing struct {
	// In real time: when to stop learning at the latest, and when the last poller is due.
	learnUntil, lastPollDue int64
	learned                 bool

	byPollers choose.Table[struct{}]
	byTest    choose.Table[simAccess] // kept only while learning
}

type simAccess struct {
	task *simTask
	site *simSite
}

var (
	// simHasPollers is true once any goroutine has been marked as a poller.
	simHasPollers bool
	// simHasUnownedChild is true once there may be a process that is no one test's own.
	simHasUnownedChild bool
)

// simTimerWoke is called when a real timer has woken or started gp, which is in no bubble.
func simTimerWoke(gp *g) {
	s := simVirtual
	if s != nil && !s.learned && s.learnUntil != 0 && nanotime() <= s.learnUntil && !isSystemGoroutine(gp, false) {
		gp.simPoller, simHasPollers = true, true
	}
}

// simExternalAccess is for an operation on object, skip calls up, that is no switch point.
func simExternalAccess(skip int, object unsafe.Pointer) {
	if gp := getg(); gp.task != nil || gp.goid == 0 || object == nil || !gp.simPoller {
		return
	}
	if _, caller := simCaller(skip); caller == nil || !caller.user {
		return
	}
	s, key := simVirtual, uint64(uintptr(object))
	lock(&s.mu)
	if s.byPollers.Len() < simSharingLimit {
		s.byPollers.Add(key)
	}
	if by := s.byTest.Find(key); by != nil && by.task.scope.live {
		s.contact(by.task, simExternalEscape, by.site)
	}
	unlock(&s.mu)
}

// recordAccess notes that t is about to use object.
func (s *simulation) recordAccess(t *simTask, site *simSite, object uintptr) {
	switch key := uint64(object); {
	case key == 0 || !t.scope.live || t.scope.contact:
	case s.byPollers.Find(key) != nil:
		s.contact(t, simExternalEscape, site)
	case !s.learned && s.byTest.Len() < simSharingLimit:
		*s.byTest.Add(key) = simAccess{t, site}
	}
}

// awaitPollers lets up to ns of real time pass before a jump of the clock. It reports
// false if there is now no reason to jump. It unlocks s.mu meanwhile.
func (s *simulation) awaitPollers(ns int64) (jump bool) {
	const interval = 200e3
	start := nanotime()
	if s.learnUntil == 0 {
		s.learnUntil = start + simModulePollPeriod + simPollPeriod
	}
	for now := start; now-start < ns && s.sched.Waiting() == 0 && !s.following; now = nanotime() {
		unlock(&s.mu)
		done := s.pollersHaveRun(now) || now > s.learnUntil
		if !done {
			simSleepRealTime(interval)
		}
		lock(&s.mu)
		if s.learned = done; done {
			break
		}
	}
	return s.sched.Waiting() == 0 && !s.following
}

func (s *simulation) pollersHaveRun(now int64) bool {
	if s.lastPollDue == 0 {
		if !simIsExternalRunning() { // one that has yet to start has set no timer
			s.lastPollDue = max(now, simLastTimerBy(now+simPollPeriod, now+simModulePollPeriod))
		}
		return false
	}
	if simLastTimerBy(s.lastPollDue, s.lastPollDue) != 0 || simIsExternalRunning() {
		return false
	}
	// A timer leaves its heap before it wakes anybody. This waits for that.
	startTheWorld(stopTheWorld(stwUnknown))
	return !simIsExternalRunning()
}

func simIsExternalRunning() (runs bool) {
	forEachGRace(func(gp *g) {
		switch readgstatus(gp) &^ _Gscan {
		case _Grunnable, _Grunning, _Gpreempted, _Gcopystack:
			runs = runs || gp.task == nil && !isSystemGoroutine(gp, false)
		}
	})
	return runs
}

// simLastTimerBy returns when the last of the real timers that are due by limit is due, or 0.
// For those that the module's own code set, the limit is moduleLimit.
func simLastTimerBy(limit, moduleLimit int64) (last int64) {
	mp := acquirem() // so that allp stays as it is
	for _, pp := range allp {
		pp.timers.lock()
		for _, entry := range pp.timers.heap {
			due := entry.when <= limit || entry.timer.setByModule && entry.when <= moduleLimit
			if due && entry.timer.astate.Load()&timerZombie == 0 {
				last = max(last, entry.when)
			}
		}
		pp.timers.unlock()
	}
	releasem(mp)
	return last
}

// simSleepRealTime passes real time. The caller keeps the run token.
func simSleepRealTime(ns int64) {
	var never note
	notetsleepg(&never, ns)
}

// A simPace is a moment on both clocks.
type simPace struct{ virtual, real int64 }

func (s *simulation) pace() simPace { return simPace{s.bubble.now, nanotime()} }

// simWaitForChildProcesses is called before the caller looks for what another process may have
// done by now. That process first gets the real time that the clock has skipped.
func simWaitForChildProcesses() {
	site := simUserSite()
	t := simEnter()
	if t == nil {
		return
	}
	s, scope := t.sim, t.scope
	now := s.pace()
	skipped := min(simChildWaitLimit, now.virtual-scope.paced.virtual-(now.real-scope.paced.real))
	if scope.live && skipped >= simTick {
		// A child of the test's own has been told already.
		s.escapeIfFirst(t, "a dial that a child process may answer", site)
		s.follow()
		s.pinned, s.following = true, false
		unlock(&s.mu)
		simSleepRealTime(skipped)
		lock(&s.mu)
		s.pinned = false
		scope.outcome.RealTime += skipped
		scope.paced = s.pace()
		s.paused()
	}
	unlock(&s.mu)
}

// simWillUseFile is called before the user's code makes a call on a file.
func simWillUseFile() {
	if simInVirtual() && getg().task.scope.ranChild {
		simWaitForChildProcesses()
	}
	simSpend(simFileCost)
}

//go:linkname simWillDial
func simWillDial() {
	if simInVirtual() && (getg().task.scope.ranChild || simHasUnownedChild) {
		simWaitForChildProcesses()
	}
}

//go:linkname simMayTellChild
func simMayTellChild() {
	if simHasUnownedChild && simInVirtual() && getg().task.scope.children == 0 {
		simContact("a pipe or signal that a child process may hear")
	}
}
