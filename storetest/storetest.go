// Package storetest tests a reducer and its effects, step by step.
//
//	s := storetest.New(t, State{}, reduce)
//	s.Send(Start{})
//	t.Advance(time.Second)
//	s.Receive(Tick{}, func(s *State) { s.Seconds = 1 })
//	s.Send(Stop{})
//
// Each step takes edits that turn a copy of the previous state into the expected
// one; no edit claims that nothing changed. States are deep snapshots, so a
// reducer that changes a map in place cannot make a wrong expectation pass.
//
// Actions from effects are reduced as they come, and queued with their states.
// The test must receive each of them before its next Send, and when its body
// returns, no action may be left and no effect running. [Partial] relaxes this.
//
// Receive settles and never moves the clock. Await lets time run.
package storetest

import (
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/internal/expect"
	"github.com/detent/detent/internal/stacks"
	"github.com/detent/detent/store"
)

// A Mode is how much a test must account for.
type Mode int

const (
	// Exhaustive accounts for every change, action and effect. It is the default.
	Exhaustive Mode = iota

	// Partial checks only what the test mentions. Edits are applied to a copy of
	// the new state, and must leave it equal. Receive passes over actions that do
	// not match, Send drops those that are queued, and leftovers are no failure.
	Partial

	// PartialWithNotes is Partial that logs what it passes over.
	PartialWithNotes
)

// An Option changes how a [Store] works.
type Option func(*settings)

type settings struct {
	mode    Mode
	clock   clock.Clock
	compare []cmp.Option
}

// WithMode sets the mode.
func WithMode(mode Mode) Option { return func(s *settings) { s.mode = mode } }

// WithClock gives the store another clock than t.Clock().
func WithClock(c clock.Clock) Option { return func(s *settings) { s.clock = c } }

// WithCmp adds to how states and actions are compared. Unexported fields count by default.
func WithCmp(opts ...cmp.Option) Option {
	return func(s *settings) { s.compare = append(s.compare, opts...) }
}

// A step is an action with the state that it led to.
type step[S, A any] struct {
	action A
	state  S
}

func (s step[S, A]) String() string { return expect.Format(s.action) }

// A Store is a store under test. One goroutine at a time may use it.
type Store[S, A any] struct {
	settings
	t     *detent.T
	store *store.Store[S, A]
	queue *expect.Queue[step[S, A]]
	state S             // after the last step that the test has taken
	sent  chan S        // takes the outcome of the test's own action
	own   chan struct{} // holds a token while the next action is the test's own
	tasks []*Task       // not known to have ended
}

// New returns a store that starts from a snapshot of initial, and runs its
// effects on t.Dispatcher(). An effect's error fails the test.
func New[S, A any](t *detent.T, initial S, reducer func(*S, A) store.Effect[A], opts ...Option) *Store[S, A] {
	t.Helper()
	s := &Store[S, A]{
		settings: settings{clock: t.Clock()},
		t:        t,
		queue:    expect.NewQueue[step[S, A]](t, "storetest", "action"),
		sent:     make(chan S, 1),
		own:      make(chan struct{}, 1),
	}
	s.state = expect.Copy(s.queue.Camera, initial)
	for _, opt := range opts {
		opt(&s.settings)
	}
	if c, ok := s.clock.(interface{ Elapsed() time.Duration }); ok {
		s.queue.Now = c.Elapsed
	}
	s.store = store.New(t.Context(), s.State(), func(state *S, action A) store.Effect[A] {
		before := expect.Copy(s.queue.Camera, action)
		effect := reducer(state, action)
		select {
		case <-s.own:
			s.sent <- expect.Copy(s.queue.Camera, *state)
		default:
			s.queue.Push(step[S, A]{before, expect.Copy(s.queue.Camera, *state)})
		}
		return effect
	}, store.Options{Clock: s.clock, Dispatcher: t.Dispatcher(), OnError: func(err error) {
		s.queue.ErrorAt(s.queue.Site(), "an effect failed at %v: %v\n"+
			"Have the effect send an action for an error that is expected.", s.queue.Now(), err)
	}})
	s.queue.Scheduler().AtEnd(s.checkEnd)
	return s
}

// SetMode changes the mode, and returns a function that changes it back.
func (s *Store[S, A]) SetMode(mode Mode) (restore func()) {
	previous := s.mode
	s.mode = mode
	return func() { s.mode = previous }
}

// State returns a copy of the state after the last action that the test sent, received or skipped.
func (s *Store[S, A]) State() S { return expect.Copy(s.queue.Camera, s.state) }

// Send sends action, and checks the state that it leads to. It returns once the
// action's effects have reached their first wait, with the clock unmoved.
//
// In Exhaustive mode the edits run first, so that the reducer cannot change what they assign.
func (s *Store[S, A]) Send(action A, edits ...func(*S)) *Task {
	s.t.Helper()
	s.t.Settle()
	name := expect.Format(action)
	if queued := s.queue.PopAll(); len(queued) > 0 {
		if s.mode == Exhaustive {
			s.queue.Errorf("before Send(%s), there %s\nReceive each one first, or call SkipActions.", name, s.queue.Describe(queued))
		}
		s.passOver(queued...)
	}
	check := s.expectation(edits)
	s.own <- struct{}{}
	task := &Task{t: s.t, action: name, site: stacks.Caller(), task: s.store.Send(action)}
	select {
	case state := <-s.sent:
		check(name, state)
	default:
		s.queue.Fatalf("Send(%s) after the store was closed", name)
	}
	s.t.Settle()
	if len(s.tasks) == cap(s.tasks) { // seldom enough for Send to take constant time
		running := s.running()
		s.tasks = slices.Grow(running, len(running))
	}
	s.tasks = append(s.tasks, task)
	return task
}

// expectation returns the check of the next step's state.
func (s *Store[S, A]) expectation(edits []func(*S)) func(action string, got S) {
	s.t.Helper()
	edits = slices.DeleteFunc(slices.Clone(edits), func(edit func(*S)) bool { return edit == nil })
	previous, want := s.state, s.state
	if s.mode == Exhaustive && len(edits) > 0 {
		want = expect.Edited(s.queue.Camera, previous, edits)
	}
	return func(action string, got S) {
		s.t.Helper()
		s.state = got
		if s.mode != Exhaustive {
			want = expect.Edited(s.queue.Camera, got, edits)
		}
		diff := expect.Diff(want, got, s.compare)
		switch {
		case diff != "" && len(edits) == 0:
			s.queue.Errorf("%s changed the state, but the test has no edit for it %s", action, diff)
		case diff != "":
			s.queue.Errorf("the state after %s is wrong %s", action, diff)
		case s.mode == Exhaustive && len(edits) > 0 && expect.Equal(previous, got, s.compare):
			s.queue.Errorf("the test has an edit for %s, but neither changed the state\nIf that is right, remove the edit.", action)
		case s.mode == PartialWithNotes:
			if diff := expect.Diff(expect.Edited(s.queue.Camera, previous, edits), got, s.compare); diff != "" {
				s.t.Logf("storetest: passed over a change by %s %s", action, diff)
			}
		}
	}
}

// passOver takes steps without checking them.
func (s *Store[S, A]) passOver(steps ...expect.Item[step[S, A]]) {
	s.t.Helper()
	for _, item := range steps {
		s.state = item.Event.state
		if s.mode == PartialWithNotes {
			s.t.Logf("storetest: passed over %v", item)
		}
	}
}

// ExpectState checks State with no step: edit must leave a copy of it equal.
func (s *Store[S, A]) ExpectState(edit func(*S)) {
	s.t.Helper()
	if diff := expect.Diff(expect.Edited(s.queue.Camera, s.state, []func(*S){edit}), s.state, s.compare); diff != "" {
		s.queue.Errorf("the state is wrong %s", diff)
	}
}

// running forgets the tasks that have ended, and returns the others.
func (s *Store[S, A]) running() []*Task {
	s.tasks = slices.DeleteFunc(s.tasks, func(t *Task) bool { return expect.Ended(t.task.Done()) })
	return s.tasks
}

// idle reports whether no effect is running. Unlike running, it stops at the first that is.
func (s *Store[S, A]) idle() bool {
	for len(s.tasks) > 0 && expect.Ended(s.tasks[len(s.tasks)-1].task.Done()) {
		s.tasks = s.tasks[:len(s.tasks)-1]
	}
	return len(s.tasks) == 0
}

// SkipEffects cancels the running effects, and waits for them. It fails the test if there is none.
func (s *Store[S, A]) SkipEffects() {
	s.t.Helper()
	s.t.Settle()
	if s.idle() {
		s.queue.Errorf("SkipEffects has nothing to skip: no effect is running")
	}
	for _, task := range s.tasks {
		task.task.Cancel()
	}
	s.Finish()
}

// Finish lets time run until all effects have ended. Their actions must still be received.
func (s *Store[S, A]) Finish() {
	for _, task := range s.running() {
		task.Finish()
	}
}

func (s *Store[S, A]) checkEnd() {
	if s.mode == Exhaustive {
		s.queue.ExpectNoLeftovers("Receive each one, or call SkipActions.")
		for _, task := range s.running() {
			s.queue.ErrorAt(task.site.Frame(), "the test ended at %v with an effect of Send(%s) still running\n"+
				"Send the action that cancels it, let it end with Finish, or call SkipEffects.", s.queue.Now(), task.action)
		}
	}
	s.t.Settle()
	if s.mode == PartialWithNotes {
		scheduler := s.queue.Scheduler()
		for _, item := range s.queue.PopAll() {
			scheduler.LogAt(s.queue.Site(), "storetest: passed over "+item.String())
		}
		for _, task := range s.running() {
			scheduler.LogAt(task.site.Frame(), "storetest: passed over a running effect of Send("+task.action+")")
		}
	}
	s.store.Close()
}

// A Task is the effects of one Send, with those of the actions that they send.
type Task struct {
	t      *detent.T
	task   *store.Task
	action string
	site   stacks.Site
}

// Cancel cancels the effects, and waits for them to return.
func (t *Task) Cancel() {
	t.t.Settle()
	t.task.Cancel()
	t.Finish()
}

// Finish lets time run until the effects have ended.
func (t *Task) Finish() {
	t.t.Settle()
	select {
	case <-t.task.Done():
	case <-t.t.Context().Done():
		if t.t.Failed() {
			t.t.FailNow()
		}
		<-t.task.Done()
	}
	t.t.Settle()
}
