// Package mvi is a container for model-view-intent code.
//
// A [Container] holds a state. An intent is a function that does some work,
// changes the state with Reduce, and posts one-off side effects, such as a
// message to show, with Post. Package mvitest checks the order of all of them.
package mvi

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"

	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/internal/callback"
)

// A Container holds a state S, and delivers side effects E. It is safe for concurrent use.
type Container[S, E any] struct {
	ctx        context.Context
	cancel     context.CancelFunc
	dispatcher dispatch.Dispatcher
	scope      callback.Scope // all users' code that Close may have to wait for
	observers  callback.List[*Observer[S, E]]

	// token is held while the state changes and observers are told. It is a
	// channel because a wait for a mutex would stop the clock of a test's bubble.
	token  chan struct{}
	unseen []E // guarded by token

	mu       sync.Mutex
	state    S
	jobs     map[*Job]struct{}
	launched int
}

// An Observer is told what happens in a container, in order and with nothing
// left out. Any field may be nil. The container waits for each call, which must
// not call Reduce, Post or Observe: start an intent for that.
type Observer[S, E any] struct {
	State  func(S)     // the present state, and then the result of each Reduce
	Effect func(E)     // the first to listen also gets those posted before it
	Error  func(error) // of intents; if nobody listens, they go to slog.Error
}

// New returns a container that runs its intents on d, and is closed when ctx is done.
func New[S, E any](ctx context.Context, initial S, d dispatch.Dispatcher) *Container[S, E] {
	c := &Container[S, E]{dispatcher: d, token: make(chan struct{}, 1), state: initial, jobs: map[*Job]struct{}{}}
	c.ctx, c.cancel = context.WithCancel(c.scope.AddTo(ctx))
	return c
}

// State returns the present state.
func (c *Container[S, E]) State() S {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// turn calls f with the container to itself, unless ctx or the container is done.
func (c *Container[S, E]) turn(ctx context.Context, f func()) {
	c.token <- struct{}{}
	defer func() { <-c.token }()
	if ctx.Err() == nil && c.ctx.Err() == nil {
		c.scope.Run(f)
	}
}

// Reduce replaces the state with what reducer makes of it, atomically, and
// returns once observers know. It does nothing if ctx is done, so a cancelled
// intent cannot overwrite its successor's work.
//
// Readers keep old states, so reducer should copy a map or a slice to change it.
func (c *Container[S, E]) Reduce(ctx context.Context, reducer func(S) S) {
	c.turn(ctx, func() {
		state := reducer(c.State())
		c.mu.Lock()
		c.state = state
		c.mu.Unlock()
		c.observers.Each(func(o *Observer[S, E]) {
			if o.State != nil {
				o.State(state)
			}
		})
	})
}

// Post delivers a side effect, or keeps it until somebody listens. It does nothing if ctx is done.
func (c *Container[S, E]) Post(ctx context.Context, effect E) {
	c.turn(ctx, func() {
		seen := false
		c.observers.Each(func(o *Observer[S, E]) {
			if o.Effect != nil {
				o.Effect(effect)
				seen = true
			}
		})
		if !seen {
			c.unseen = append(c.unseen, effect)
		}
	})
}

func (c *Container[S, E]) fail(ctx context.Context, err error) {
	c.turn(ctx, func() {
		seen := false
		c.observers.Each(func(o *Observer[S, E]) {
			if o.Error != nil {
				o.Error(err)
				seen = true
			}
		})
		if !seen {
			slog.ErrorContext(ctx, "mvi: an intent failed", "error", err)
		}
	})
}

// Observe adds an observer. Once stop returns, none of its functions is running
// or is called again. They may call stop themselves, which then does not wait.
func (c *Container[S, E]) Observe(o Observer[S, E]) (stop func()) {
	c.token <- struct{}{}
	defer func() { <-c.token }()
	stop = c.observers.Add(&o)
	c.scope.Run(func() {
		if o.State != nil {
			o.State(c.State())
		}
		if o.Effect != nil {
			for _, effect := range c.unseen {
				o.Effect(effect)
			}
			c.unseen = nil
		}
	})
	return stop
}

// States yields the present state and later ones, until ctx or the container is
// done. It suits a view: a slow loop holds nothing up, and skips to the latest.
func (c *Container[S, E]) States(ctx context.Context) iter.Seq[S] {
	return func(yield func(S) bool) {
		latest := make(chan S, 1)
		defer c.Observe(Observer[S, E]{State: func(state S) {
			select {
			case <-latest:
			default:
			}
			latest <- state
		}})()
		for {
			select {
			case state := <-latest:
				if !yield(state) {
					return
				}
			case <-ctx.Done():
				return
			case <-c.ctx.Done():
				return
			}
		}
	}
}

// Intent runs intent on the container's dispatcher. An error goes to the
// observers, unless it is context.Canceled or the intent has been cancelled.
//
// Intents run concurrently. Where the order of calls matters, as it does for
// keystrokes, call Reduce first and then start an intent for the slow part.
func (c *Container[S, E]) Intent(intent func(ctx context.Context) error) *Job {
	ctx, cancel := context.WithCancel(c.ctx)
	job := &Job{intent: intent, cancel: cancel, done: make(chan struct{})}
	c.mu.Lock()
	c.launched++
	job.number = c.launched
	c.jobs[job] = struct{}{}
	c.mu.Unlock()
	finish := func() {
		cancel()
		c.mu.Lock()
		delete(c.jobs, job)
		c.mu.Unlock()
		close(job.done)
	}
	// A job that is cancelled before it starts ends without the dispatcher, which may have stopped.
	claim := context.AfterFunc(ctx, finish)
	c.dispatcher.Go(func() {
		if !claim() {
			return
		}
		defer finish()
		if ctx.Err() != nil {
			return
		}
		c.scope.Run(func() {
			if err := intent(ctx); err != nil && !errors.Is(err, context.Canceled) {
				c.fail(ctx, err)
			}
		})
	})
	return job
}

// Jobs returns the intents that have not ended, in launch order.
func (c *Container[S, E]) Jobs() []*Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Keys(c.jobs), func(a, b *Job) int { return a.number - b.number })
}

// Close cancels all intents, and waits for those that have started to return.
// Called from the container's own intent, reducer or observer, it does not wait.
func (c *Container[S, E]) Close() {
	c.cancel()
	if c.scope.ContainsCaller() {
		return
	}
	for _, job := range c.Jobs() {
		<-job.done
	}
}

// A Job is one run of an intent.
type Job struct {
	intent func(context.Context) error
	number int
	cancel context.CancelFunc
	done   chan struct{}
}

// Cancel cancels the intent's context, and does not wait. It does nothing to a nil Job.
func (j *Job) Cancel() {
	if j != nil {
		j.cancel()
	}
}

// Done returns a channel that is closed once the intent has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Source returns where the intent's function is defined.
func (j *Job) Source() (file string, line int) {
	pc := reflect.ValueOf(j.intent).Pointer()
	return runtime.FuncForPC(pc).FileLine(pc)
}
