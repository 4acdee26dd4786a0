package bubble

import (
	"context"
	"reflect"
	"runtime"

	"github.com/detent/detent/internal/agenda"
	"github.com/detent/detent/internal/assert"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/stacks"
)

// A kind is what a task is to the test. Reports list them in this order.
type kind int

const (
	kindBody kind = iota
	kindCleanup
	kindForeground
	kindBackground
	kinds
)

// A task is a function of the user's that the scheduler runs on a goroutine.
type task struct {
	entry agenda.Entry[event]
	s     *Scheduler
	kind  kind
	call  assert.Call
	site  stacks.Site
	index int // in s.tasks
	order int64
	lane  *Lane
	timer *Timer    // whose function the task is, or nil
	done  chan bool // set when the coordinator waits for the task

	launched    race.Point
	followsVerb bool // ordered after the verb that starts it
}

// A Lane is a queue whose tasks each run to their end before the next starts.
// The zero value is ready.
type Lane struct {
	owner   *task
	waiting []*task
	vacated race.Point
}

type backgroundKey struct{}

// Go queues a foreground task.
//
//go:norace
func (s *Scheduler) Go(site stacks.Site, f func(context.Context)) {
	s.queue(&task{kind: kindForeground, site: site, call: assert.With(f, s.ctx)})
}

// Background queues a task that the test does not wait for until it has been cancelled.
//
//go:norace
func (s *Scheduler) Background(site stacks.Site, f func(context.Context)) {
	s.queue(&task{kind: kindBackground, site: site, call: assert.With(f, context.WithValue(s.ctx, backgroundKey{}, true))})
}

// DispatchBackground is Background for a task that takes no context.
//
//go:norace
func (s *Scheduler) DispatchBackground(site stacks.Site, f func()) {
	s.queue(&task{kind: kindBackground, site: site, call: assert.Func(f)})
}

// Dispatch queues a task, on lane unless that is nil. It is a background task
// if its caller is one.
//
//go:norace
func (s *Scheduler) Dispatch(site stacks.Site, lane *Lane, f func()) {
	s.queue(&task{kind: s.inheritedKind(), site: site, lane: lane, call: assert.Func(f)})
}

// Eager is Dispatch ahead of the queue, and returns once the task has blocked.
//
//go:norace
func (s *Scheduler) Eager(site stacks.Site, f func()) {
	s.startNow(&task{kind: s.inheritedKind(), site: site, call: assert.Func(f)})
}

// EagerBackground is Eager for a background task.
//
//go:norace
func (s *Scheduler) EagerBackground(site stacks.Site, f func()) {
	s.startNow(&task{kind: kindBackground, site: site, call: assert.Func(f)})
}

func (s *Scheduler) startNow(k *task) {
	k.launched.Release()
	w := s.lockForWait()
	s.registerLocked(k)
	// The caller is enqueued first, or the task's own eager calls could overtake it.
	s.addLocked(&w.entry, s.Elapsed(), s.orderLocked(rankEager))
	s.startLocked(k)
	s.stopUnless(s.unlockAndWait(w))
}

//go:norace
func (s *Scheduler) queue(k *task) {
	// A test that launches a task itself may check, unlocked, that it has not run
	// yet. Code under test may not: in production its task starts at once.
	k.followsVerb = race.Enabled && isBodyOrCleanup() && len(stacks.User(stacks.Current())) == 1
	k.launched.Release()
	s.lock()
	defer s.unlock()
	s.registerLocked(k)
	k.entry.Value.task = k
	k.order = s.orderLocked(rankWork)
	if lane := k.lane; lane != nil {
		if lane.owner != nil {
			lane.waiting = append(lane.waiting, k)
			return
		}
		lane.owner = k
	}
	// Only the body and the cleanups can rely on a task waiting for them to block.
	if s.ExploresSchedules() && !isBodyOrCleanup() {
		s.startLocked(k)
		return
	}
	s.addLocked(&k.entry, s.Elapsed(), k.order)
}

// call runs a task, and waits until it ends or the test is stuck.
//
//go:norace
func (s *Scheduler) call(kind kind, site stacks.Site, call assert.Call) {
	k := &task{kind: kind, site: site, call: call, done: make(chan bool, 2)}
	k.launched.Release()
	s.lock()
	s.joining = k.done
	s.noteVerbLocked(s.Elapsed())
	s.registerLocked(k)
	s.startLocked(k)
	s.unlock()
	s.unwindUnless(<-k.done)
	s.completed.Acquire()
}

//go:norace
func (s *Scheduler) registerLocked(k *task) {
	k.s, k.index = s, len(s.tasks)
	s.tasks = append(s.tasks, k)
	s.live[k.kind]++
}

func (s *Scheduler) startLocked(k *task) {
	switch k.kind {
	case kindForeground:
		go runForeground(k)
	case kindBackground:
		go runBackground(k)
	default:
		go run(k)
	}
}

// Go has no goroutine-local storage, so a goroutine learns what kind of task
// it is from the function at the bottom of its stack.

//go:noinline
func runForeground(k *task) { run(k) }

//go:noinline
func runBackground(k *task) { run(k) }

func nameOf(f func(*task)) string { return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name() }

var runName, foregroundName, backgroundName string

func init() {
	runName, foregroundName, backgroundName = nameOf(run), nameOf(runForeground), nameOf(runBackground)
}

func isBodyOrCleanup() bool {
	return stacks.Outermost(runName) && !stacks.Outermost(foregroundName) && !stacks.Outermost(backgroundName)
}

func (s *Scheduler) inheritedKind() kind {
	s.lock()
	defer s.unlock()
	return s.inheritedKindLocked()
}

func (s *Scheduler) inheritedKindLocked() kind {
	if s.live[kindBackground] > 0 && stacks.Outermost(backgroundName) {
		return kindBackground
	}
	return kindForeground
}

// run runs a task. A goroutine dump prints its argument, which is how a report
// tells which task a goroutine is, at no cost to a test that passes.
//
//go:noinline
func run(k *task) {
	k.acquireCauses()
	returned := false
	defer func() {
		if !returned {
			k.stoppedEarly(recover())
		}
		k.finish()
	}()
	if k.kind == kindBody {
		header := new(stacks.Header)
		runtime.Stack(header[:], false) // here, where the stack is shortest: each frame takes time
		k.s.header.Store(header)
	}
	k.call.Test()
	returned = true
	runtime.KeepAlive(k)
}

// acquireCauses orders the task after what started it, for the race detector.
func (k *task) acquireCauses() {
	k.launched.Acquire()
	if k.lane != nil {
		k.lane.vacated.Acquire()
	}
	if k.timer != nil {
		k.timer.Armed.Acquire()
	}
	if k.followsVerb {
		k.s.verbCalled.Acquire()
	}
}

// stoppedEarly handles a panic, or else FailNow, SkipNow or Goexit.
//
//go:norace
func (k *task) stoppedEarly(panicked any) {
	s := k.s
	switch {
	case panicked != nil:
		s.reportPanic(k, panicked)
	case s.outer.Failed() || s.skipped():
	case k.kind == kindBody:
		s.FailAt(k.site.Frame(), "detent: the test body called runtime.Goexit without failing or skipping")
	default:
		return // a goroutine may end so
	}
	if k.kind == kindBody || k.kind == kindForeground {
		s.lock()
		s.aborted = true
		s.changedLocked()
		s.unlock()
	}
	if k.kind == kindForeground {
		s.cancel() // whoever waits for the task waits in vain
	}
}

//go:norace
func (k *task) finish() {
	s := k.s
	s.completed.Release()
	if k.lane != nil {
		k.lane.vacated.Release()
	}
	s.lock()
	defer s.unlock()
	end := len(s.tasks) - 1
	last := s.tasks[end]
	s.tasks[k.index], last.index = last, k.index
	s.tasks[end] = nil
	s.tasks = s.tasks[:end]
	s.live[k.kind]--

	if lane := k.lane; lane != nil {
		lane.owner = nil
		if len(lane.waiting) > 0 {
			lane.owner, lane.waiting = lane.waiting[0], lane.waiting[1:]
			s.addLocked(&lane.owner.entry, s.Elapsed(), lane.owner.order)
		}
	}
	if k.done != nil {
		if s.joining == k.done {
			s.joining = nil
		}
		k.done <- true
	}
	s.changedLocked()
}
