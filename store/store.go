// Package store is a small runtime for state that changes only through actions.
//
// A [Reducer] changes the state for one action, and returns an [Effect]: work
// such as a request or a timer, which reports back with more actions. Actions
// are reduced one at a time. Package storetest tests a reducer exhaustively.
package store

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/detent/detent/clock"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/internal/callback"
)

// A Reducer changes state for an action, and returns what should happen next. It
// must not block or call the store.
type Reducer[S, A any] func(state *S, action A) Effect[A]

// Options are a store's dependencies. The zero value suits production.
type Options struct {
	Clock      clock.Clock         // of Sleep, After, Every and Debounce; by default the real one
	Dispatcher dispatch.Dispatcher // runs effects, but does not wait for their timers; by default a goroutine each
	OnError    func(error)         // takes the errors of effects; by default slog.Error
}

// A Store holds a state and runs its reducer. It is safe for concurrent use.
type Store[S, A any] struct {
	core[A]
	reducer Reducer[S, A]

	subscribers callback.List[func(S)]

	mu    sync.RWMutex // guards state against readers outside the turn
	state S
}

// core is the part of a store that effects use.
type core[A any] struct {
	ctx     context.Context
	cancel  context.CancelFunc
	options Options
	reduce  func(*Task, A)
	scope   callback.Scope // all users' code that Close waits for

	// token is held for a turn, and guards what follows. It is a channel because
	// a wait for a mutex would stop the clock of a test's bubble.
	token    chan struct{}
	queue    []func() // to run before the turn ends
	launches []func() // to dispatch when it has
	holders  map[any]map[*context.CancelFunc]struct{}
	running  map[*Task]struct{}
}

// New returns a store, which is closed when ctx is done. Effects get contexts that derive from ctx.
func New[S, A any](ctx context.Context, initial S, reducer func(*S, A) Effect[A], options Options) *Store[S, A] {
	if options.Clock == nil {
		options.Clock = clock.Real()
	}
	if options.Dispatcher == nil {
		options.Dispatcher = dispatch.Goroutines()
	}
	if options.OnError == nil {
		options.OnError = func(err error) { slog.ErrorContext(ctx, "store: an effect failed", "error", err) }
	}
	s := &Store[S, A]{reducer: reducer, state: initial}
	s.core = core[A]{
		options: options,
		reduce:  s.reduceInTurn,
		token:   make(chan struct{}, 1),
		holders: map[any]map[*context.CancelFunc]struct{}{},
		running: map[*Task]struct{}{},
	}
	s.ctx, s.cancel = context.WithCancel(s.scope.AddTo(ctx))
	return s
}

// turn runs f, and all that it queues, with the store to itself.
func (c *core[A]) turn(f func()) {
	c.token <- struct{}{}
	defer func() {
		launches := c.launches
		c.launches = nil
		<-c.token
		for _, launch := range launches {
			c.options.Dispatcher.Go(launch)
		}
	}()
	c.scope.Run(func() {
		for f(); len(c.queue) > 0; {
			next := c.queue[0]
			c.queue = c.queue[1:]
			next()
		}
	})
}

func (c *core[A]) later(f func()) { c.queue = append(c.queue, f) }

// Send reduces action, and starts its effects. A closed store ignores it.
func (s *Store[S, A]) Send(action A) *Task {
	task := &Task{done: make(chan struct{}), effects: 1}
	s.turn(func() {
		defer s.release(task)
		if s.ctx.Err() == nil {
			s.reduceInTurn(task, action)
		}
	})
	return task
}

func (s *Store[S, A]) reduceInTurn(task *Task, action A) {
	effect := s.apply(action)
	s.subscribers.Each(func(notify func(S)) { notify(s.state) })
	if effect.start == nil {
		return
	}
	if task.ctx == nil { // only ever during Send, before anyone else has the task
		task.ctx, task.cancel = context.WithCancel(s.ctx)
		s.running[task] = struct{}{}
	}
	task.effects++
	effect.run(task.ctx, execution[A]{&s.core, task}, func(bool) { s.release(task) })
}

func (s *Store[S, A]) apply(action A) Effect[A] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reducer(&s.state, action)
}

func (c *core[A]) release(task *Task) {
	if task.effects--; task.effects == 0 {
		task.Cancel()
		delete(c.running, task)
		close(task.done)
	}
}

// State returns a shallow copy of the state. If the reducer changes a map, a
// slice or a pointer's target in place, read those through View.
func (s *Store[S, A]) State() S {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.state
}

// View calls read with the state, and holds off the reducer until it returns.
func (s *Store[S, A]) View(read func(state S)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.scope.Run(func() { read(s.state) })
}

// Subscribe calls notify with the present state, and then after each action, in
// order. No action is reduced meanwhile, so notify must not call Send or
// Subscribe: hand those to another goroutine.
//
// Once unsubscribe returns, notify is not running and is never called again.
// notify itself may call unsubscribe, which then does not wait.
func (s *Store[S, A]) Subscribe(notify func(state S)) (unsubscribe func()) {
	s.turn(func() {
		unsubscribe = s.subscribers.Add(notify)
		notify(s.state)
	})
	return unsubscribe
}

// Close cancels all effects, and waits for those that have started to return.
// Called from the store's own reducer, subscriber, View or effect, it does not wait.
func (s *Store[S, A]) Close() {
	s.cancel()
	if s.scope.ContainsCaller() {
		return
	}
	var running []*Task
	s.turn(func() { running = slices.Collect(maps.Keys(s.running)) })
	for _, task := range running {
		<-task.done
	}
}

// A Task is the effects of one Send, with those of the actions that they send.
type Task struct {
	ctx     context.Context // nil if there was no effect
	cancel  context.CancelFunc
	done    chan struct{}
	effects int // not yet ended
}

// Cancel cancels the effects, and does not wait for them.
func (t *Task) Cancel() {
	if t.cancel != nil {
		t.cancel()
	}
}

// Done returns a channel that is closed once the effects have all ended.
func (t *Task) Done() <-chan struct{} { return t.done }
