// The engine's glue. In a bubble under the engine, only the goroutine that holds
// the run token runs, and package choose says who gets it next. This file has the
// state of such a bubble, and the goroutine that keeps its time.

package runtime

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/runtime/sys"
	"unsafe"
)

// A simulation is one bubble under the engine. It takes over from the bubble's
// own counting, and uses only its clock and timers.
//
// If current is nil, no task is queued.
type simulation struct {
	// mu guards all below, and the tasks and scopes. It may be taken under
	// channel and timer locks, so none of those may be taken under it.
	mu     mutex
	bubble synctestBubble
	sched  choose.Scheduler

	current *simTask
	// clock is the task of the goroutine in keepTime. It gets the run token when
	// timers are due, and when nobody else can use it.
	clock simTask
	// pinned is true while the current task is between two halves of a hand-over, or
	// of going to sleep. The watchdog must not touch the run token or the time.
	pinned bool
	// changed is true if a task without the run token has stopped since the clock last looked.
	changed bool
	firing  *timer
	waiter  *g // in synctest.Wait
	tasks   int
	turns   uint64 // never reset, unlike sched.Steps
	// delayedCount is the number of tasks that sleep for a choose.Delay.
	delayedCount int

	// While any of these is not 0, something outside may yet wake the bubble.
	externalWaits     int // tasks of live scopes that are simBlockedExternal or simUnscheduled
	externalLockWaits int // waiters for locks that no task holds
	holds             int // sum of live scopes' holds

	scope *simScope // the latest to begin
	outer *simTask  // the clock's task in virtual mode's bubble, if this one is nested in it

	locks       choose.Table[simLock]
	lockWaiters int
	lockSite    *simSite // of the latest wait for a lock
	pools       choose.Table[*simPoolItems]
	inserted    simInsertions

	simWatch
	*simVirtualState // nil in a test's own bubble
}

// A simScope is one test's share of a simulation: all of a test's own bubble, or
// one top-level test in virtual mode's.
type simScope struct {
	sim.Setup
	outcome       sim.Outcome
	began         int64 // on the bubble's clock
	live          bool
	contact       bool
	ranChild      bool
	counts        bool    // it has called runtime.NumGoroutine
	children      int     // that have not been waited for
	paced         simPace // from which skipped time is owed to other processes
	holds         int     // reasons for the clock to follow real time: contact, and child processes
	externalWaits int
	goroutines    uint64
	escapes       []simEscaped
	steadyDraws   uint64
	tracedSteps   uint64
	initialTasks  int // the simulation's tasks when it began

	handlesSignals bool // the module's own code has called signal.Notify
}

type simState uint8

const (
	simRunning         simState = iota // has the run token, even if it waits for the runtime itself
	simQueued                          // could run
	simDurable                         // waits for something that only the bubble can do
	simLocked                          // waits for a mutex; see simulation.externalLockWaits
	simBlockedExternal                 // waits for something that the outside may do
	simUnscheduled                     // runs without the run token, until it next meets the engine
)

// A simTask is a goroutine of a simulation.
type simTask struct {
	choose.Task // first, for simTaskOf
	g           *g
	sim         *simulation
	scope       *simScope // whom it works for
	origin      *simScope
	number      uint64
	test        unsafe.Pointer // the *testing.T that it runs in virtual mode, if any
	born, site  *simSite       // the user's lines at which it was started and was last seen

	state          simState
	intends        simState // what gopark is about to make it
	parked         bool     // only the clock is given the run token without being woken
	rejoining      bool
	nested         bool // it keeps the time of an inner bubble
	pointsDisabled bool
	woke           bool // another task, since its latest point
	polling        bool // it waits for a socket in memory
	afterOp        bool // it is at the switch point that follows an operation
	delayed        bool // it sleeps for a choose.Delay
	ioCaller       sim.IOCaller
	handTo         *simTask
	traced         string // the operation of its latest step
	stack          uint64 // in a trace, the ID of the stack at site

	sema       uintptr   // the semaphore that it is about to wait on, unless it is the runtime's own
	awaiting   uint64    // key in simulation.locks
	freshLocks [3]uint64 // held, but not yet in simulation.locks
	fresh      int
}

func simTaskOf(t *choose.Task) *simTask { return (*simTask)(unsafe.Pointer(t)) }

func newSimulation() *simulation {
	s := new(simulation)
	s.bubble.id = bubbleGen.Add(1)
	s.bubble.sim = s
	s.clock.sim = s
	return s
}

// begin starts a scope whose first task is first, which is not queued.
func (s *simulation) begin(setup sim.Setup, first *simTask) {
	s.sched.Reset(setup.Rules, setup.Bubble, &first.Task)
	if s.clock.state != simQueued {
		s.sched.Name(&s.clock.Task, ^first.ID)
	}
	s.scope = &simScope{Setup: setup, began: s.bubble.now, live: true, initialTasks: s.tasks}
	s.clock.scope = s.scope
	first.scope, first.origin = s.scope, s.scope
}

//go:linkname simBubble
func simBubble(setup sim.Setup, f func()) sim.Outcome {
	const midnight2000 = 946684800e9
	gp := getg()
	outer, outerBubble := gp.task, gp.bubble
	if outerBubble != nil && !simInVirtual() {
		panic("synctest.Run called from within a synctest bubble")
	}
	s := newSimulation()
	s.bubble.now, s.bubble.root = midnight2000, gp
	s.clock.g, s.current, s.outer = gp, &s.clock, outer
	main := &simTask{sim: s, state: simQueued, pointsDisabled: true}
	s.begin(setup, main)
	s.tasks = 1
	if outer != nil {
		outer.nested = true
	}

	gp.task, gp.bubble = &s.clock, &s.bubble
	pc := sys.GetCallerPC()
	systemstack(func() {
		main.g = newproc1(*(**funcval)(unsafe.Pointer(&f)), gp, pc, false, waitReasonZero)
	})
	main.g.task, s.bubble.main = main, main.g
	s.sched.Ready(&main.Task, true)
	simWatchOver(s)
	s.keepTime()
	simForget(s)
	gp.task, gp.bubble = outer, outerBubble

	if outer != nil {
		outer.nested = false
	}
	if raceenabled {
		raceacquireg(gp, s.bubble.raceaddr())
	}
	outcome := s.scope.outcome
	outcome.Steps, outcome.Returned = s.sched.Steps, s.bubble.done
	outcome.Offered |= s.sched.Offered
	if s.tasks > 0 {
		outcome.Stuck = s.describe(func(*simTask) bool { return true })
	}
	return outcome
}

// keepTime is the clock's goroutine. It returns when a test's own bubble has
// nothing left to do.
func (s *simulation) keepTime() {
	for {
		lock(&s.mu)
		s.changed = false
		next := s.bubble.timers.wakeTime()
		switch {
		case s.timersDue():
			unlock(&s.mu)
			s.fireOne()
		case s.sched.Waiting() > 0:
			s.rest()
		case s.simVirtualState != nil:
			s.idleVirtual(next)
		case s.externalWaits+s.externalLockWaits > 0:
			unlock(&s.mu)
			s.releaseOuter()
			lock(&s.mu)
			s.rest()
		case s.waiter != nil:
			waiter := s.waiter
			s.waiter = nil
			s.noteEngineOnly()
			unlock(&s.mu)
			goready(waiter, 0)
		case next == 0 || s.bubble.done:
			unlock(&s.mu)
			return
		default:
			s.noteEngineOnly()
			s.jumpTo(next)
			unlock(&s.mu)
		}
	}
}

// rest unlocks s.mu, and gives up the run token until the clock is needed again.
func (s *simulation) rest() {
	unlock(&s.mu)
	gopark(nil, nil, waitReasonSynctestRun, traceBlockSynctest, 0)
}

func (s *simulation) timersDue() bool {
	next := s.bubble.timers.wakeTime()
	return next != 0 && next <= s.bubble.now
}

func (s *simulation) jumpTo(when int64) {
	by := when - s.bubble.now
	s.bubble.now = when
	s.trace(&s.clock, choose.Ticked, "", nil, uint64(by))
}

// fireOne fires the first timer that is due. Go would fire all at once, but a
// real clock lets what one timer woke run before the next fires.
func (s *simulation) fireOne() {
	gp, timers := getg(), &s.bubble.timers
	s.clock.site = nil
	systemstack(func() {
		gp.m.curg = nil // the race detector must take the timer's context, not this goroutine's
		timers.lock()
		timers.adjust(s.bubble.now, false)
		timers.run(s.bubble.now, &s.bubble)
		timers.unlock()
		gp.m.curg = gp
	})
	s.traceExpiry()
	if site := s.clock.site; site != nil && s.timersDue() {
		simOffer("firing the timer after the one set", site, 0)
	}
}

// noteEngineOnly is called when all tasks count as blocked, which on stock Go
// they would not if one waits for a lock.
func (s *simulation) noteEngineOnly() {
	if s.lockWaiters > 0 && s.scope.outcome.EngineOnly == "" {
		s.scope.outcome.EngineOnly = s.lockSite.String()
	}
}

// simWait is synctest.Wait. It reports false in a bubble that is not the engine's.
func simWait() bool {
	t := simEnter()
	if t == nil {
		return false
	}
	s := t.sim
	virtual, second := s.simVirtualState != nil, s.bubble.waiting
	if !virtual && !second {
		s.waiter, s.bubble.waiting, s.pinned = t.g, true, true
	}
	unlock(&s.mu)
	if virtual {
		panic("goroutine is not in a bubble")
	}
	if second {
		panic("wait already in progress")
	}
	gopark(nil, nil, waitReasonSynctestWait, traceBlockSynctest, 0)
	s.bubble.waiting = false
	if raceenabled {
		raceacquireg(t.g, s.bubble.raceaddr())
	}
	return true
}

// offer notes that choices of these kinds can change the run, where the scheduler cannot tell.
func (t *simTask) offer(kinds choose.Kind) { t.scope.outcome.Offered |= kinds }

//go:linkname simInside
func simInside() bool { return getg().task != nil }

//go:linkname simSeed
func simSeed() uint64 {
	if t := getg().task; t != nil {
		t.offer(choose.Everything) // the caller may do anything with it
		return t.scope.Rules.Seed
	}
	return 0
}
