// Switch points, and the choice that a select makes.

package runtime

import (
	"internal/detent/choose"
	"unsafe"
)

// simPoint offers the run token to the others before the caller performs op.
func simPoint(op string, site *simSite, object uintptr) {
	t := getg().task
	t.pass(op, site, object)
	if t.scope.Trace {
		t.sim.traceAccess(t, choose.Did, op, site, 0, object)
	}
}

// pass takes t past a point. At most of them nothing can happen, and those do not
// take s.mu. Only the current task counts steps, unless the watchdog takes its run token just
// now; and after that escape, one miscounted does no harm.
func (t *simTask) pass(op string, site *simSite, object uintptr) {
	s := t.sim
	if t.state != simRunning || !simCanSwitch(t.g) || (s.sched.Steps+1)%simStepBatch == 0 ||
		s.simVirtualState != nil && s.hasExternal || !s.sched.TryFastPath(&t.Task) {
		simOffer(op, site, object)
		return
	}
	t.site, t.woke = site, false
	s.count(t, site)
}

func simOffer(op string, site *simSite, object uintptr) {
	t := simEnter()
	if t == nil {
		return
	}
	s := t.sim
	t.site, t.woke = site, false
	if s.simVirtualState != nil && s.hasExternal {
		s.recordAccess(t, site, object)
	}
	next := s.sched.Point(&t.Task, site.hash, object)
	s.stepped(t, site)
	var stall int64
	if t != &s.clock && t.scope.live && (s.simVirtualState != nil || t.scope.StallBubbles) {
		stall = s.sched.Stall(&t.Task, site.hash)
		s.decided(t, site)
	}
	if next != nil {
		s.traceAccess(t, choose.Paused, op, site, simTaskOf(next).number, object)
		t.switchTo(simTaskOf(next))
	} else {
		unlock(&s.mu)
	}
	if stall > 0 {
		s.traceAccess(t, choose.Stalled, op, site, uint64(stall), object)
		t.sleepWithoutPoint(stall)
	}
}

func (t *simTask) sleepWithoutPoint(ns int64) {
	pointsDisabled := t.pointsDisabled
	t.pointsDisabled = true
	timeSleep(ns)
	t.pointsDisabled = pointsDisabled
}

// stepped accounts for a step that the scheduler has counted.
func (s *simulation) stepped(t *simTask, site *simSite) {
	s.count(t, site)
	s.decided(t, site)
	if s.simVirtualState != nil && s.sched.Steps%simStepBatch == 0 {
		s.advance(simStepBatch * simStepCost())
	}
}

func (s *simulation) count(t *simTask, site *simSite) {
	s.turns++
	if t != &s.clock {
		hash := t.ID
		if site != nil {
			hash += site.hash
		}
		t.scope.outcome.Hash = choose.Mix(t.scope.outcome.Hash, hash)
	}
}

// simUserPoint is a point if the caller, skip calls up, is the user's code.
func simUserPoint(op string, skip int, object unsafe.Pointer) {
	if _, caller, user := simUserCall(unsafe.Pointer(getfp()), skip); user {
		simPoint(op, caller, uintptr(object))
	} else if simHasPollers {
		simExternalAccess(skip, object)
	}
}

//go:linkname simSwitchPoint
func simSwitchPoint(object unsafe.Pointer) {
	if callee, caller, user := simUserCall(unsafe.Pointer(getfp()), 1); user {
		simPoint(callee.function, caller, uintptr(object))
	} else if simHasPollers {
		simExternalAccess(1, object)
	}
}

//go:linkname simSwitchPointAfter
func simSwitchPointAfter(object unsafe.Pointer) {
	if callee, caller, user := simUserCall(unsafe.Pointer(getfp()), 1); user {
		simPointAfter(callee.function, caller, uintptr(object))
	}
}

//go:linkname simSwitchPointIfWoke
func simSwitchPointIfWoke() { simWoke("", 1) }

// simWoke is a point after an operation that woke another goroutine, which may
// then see what the caller has yet to do, even if that makes no point of its own.
func simWoke(op string, skip int) {
	if t := getg().task; t == nil || !t.woke {
		return
	}
	if callee, caller, user := simUserCall(unsafe.Pointer(getfp()), skip); user {
		if op == "" {
			op = callee.function
		}
		simPointAfter(op, caller, 0)
	}
}

// simPointAfter offers the run token to the others once the caller has performed op.
func simPointAfter(op string, site *simSite, object uintptr) {
	t := getg().task
	if t.scope.Trace && t.traced != op {
		t.sim.traceAccess(t, choose.Did, op, site, 0, object)
	}
	t.afterOp = true
	t.pass(op, site, object)
	t.afterOp = false
}

//go:linkname simSwitchPointFile
func simSwitchPointFile(object unsafe.Pointer) {
	if callee, caller, user := simUserCall(unsafe.Pointer(getfp()), 1); user {
		simWillUseFile()
		simPoint(callee.function, caller, uintptr(object))
	}
}

//go:linkname simSwitchPointAs
func simSwitchPointAs(op string, object unsafe.Pointer) { simUserPoint(op, 0, object) }

//go:linkname simSwitchPointThrough
func simSwitchPointThrough(object unsafe.Pointer) { simUserPoint("cancel", 2, object) }

//go:linkname simPointFor
func simPointFor(op string) {
	if t := getg().task; t != nil && !t.pointsDisabled {
		site := simUserSite()
		if site == nil {
			_, site = simCaller(0)
		}
		if site != nil {
			simPoint(op, site, 0)
		}
	}
}

//go:linkname simPolls
func simPolls(on bool) {
	if t := getg().task; t != nil {
		t.polling = on
	}
}

// simDidSpawn is the point after a go statement, at which the new goroutine may go first.
func simDidSpawn() {
	if t := getg().task; t != nil && !t.pointsDisabled {
		site, caller := simCaller(1)
		if site != nil && site.function == "sync.(*WaitGroup).Go" {
			site = caller
		}
		if site != nil && site.user {
			simPointAfter("go", site, 0)
		}
	}
}

// simWillEnd is the point between a goroutine's last word and its end. Only a test
// that counts goroutines can tell the difference.
func simWillEnd() {
	if t := getg().task; t != nil && t.woke && !t.pointsDisabled && t.scope.counts && t.born != nil {
		simPoint("its end", t.born, 0)
	}
}

func simCountsGoroutines() {
	if _, _, user := simUserCall(unsafe.Pointer(getfp()), 0); user {
		getg().task.scope.counts = true
	}
}

// simGosched is runtime.Gosched. It reports false where stock Go's applies.
// Exitsyscall allows no write barriers, but yields only once it has a processor.
//
//go:yeswritebarrierrec
func simGosched(caller uintptr) bool {
	return getg().task != nil && !simReturnAt(caller).inRuntime && simYield(simUserSite())
}

func simYield(site *simSite) (switched bool) {
	t := simEnter()
	if t == nil {
		return false
	}
	s := t.sim
	t.site = site
	if s.simVirtualState != nil {
		s.advance(simYieldCost)
	}
	next := s.sched.Yield(&t.Task)
	s.stepped(t, site)
	s.trace(t, choose.Did, "runtime.Gosched", site, 0)
	s.tracePick(next)
	if next == nil {
		unlock(&s.mu)
		return false // whoever it waits for may be outside
	}
	t.switchTo(simTaskOf(next))
	return true
}

//go:linkname simDisableSwitchPoints
func simDisableSwitchPoints(on bool) (was bool) {
	if t := getg().task; t != nil {
		was, t.pointsDisabled = t.pointsDisabled, on
	}
	return was
}

// simOrderSelect puts first the case that is to win, if several are ready. The
// rest of Go's random order cannot matter, since nothing else runs meanwhile.
func simOrderSelect(cases []scase, order []uint16, sends int) {
	if getg().task == nil {
		return
	}
	// Ready cases go to the front and the others to the back, each in order.
	front, back := 0, len(order)
	for i, cas := range cases {
		c := cas.c
		if c == nil {
			continue
		}
		simReadsTimer(c)
		simTraceOperand(c)
		ready := c.qcount > 0 || c.sendq.first != nil
		if i < sends {
			simSends(c)
			ready = c.qcount < c.dataqsiz || c.recvq.first != nil
		}
		if ready || c.closed != 0 {
			order[front] = uint16(i)
			front++
		} else {
			back--
			order[back] = uint16(i)
		}
	}
	if front < 2 {
		return
	}
	site := simUserSite()
	if t := simEnter(); t != nil {
		winner := t.sim.sched.Select(&t.Task, front)
		if t.sim.decided(t, site) {
			t.sim.trace(t, choose.Chose, "select", site, 0)
		}
		unlock(&t.sim.mu)
		order[0], order[winner] = order[winner], order[0]
	}
}
