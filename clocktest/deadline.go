package clocktest

import (
	"context"
	"sync"
	"time"

	"github.com/detent/detent/internal/simclock"
	"github.com/detent/detent/internal/stacks"
)

// WithDeadline returns a context that expires on this timeline.
//
// Package context lets only its own timers end a context with DeadlineExceeded,
// but it does pass on the error of a foreign parent. So the context that users
// get is an ordinary child of a trigger.
//
//go:norace
func (l *timeline) WithDeadline(parent context.Context, at time.Time) (context.Context, context.CancelFunc) {
	trigger := &trigger{Context: parent, done: make(chan struct{})}
	child, cancel := context.WithCancel(trigger)
	ctx := &deadlineContext{Context: child, trigger: trigger, at: at}
	// A parent's deadline counts only if it is on this timeline too.
	if outer, ok := parent.Value(l).(time.Time); ok && outer.Before(at) {
		ctx.at = outer
	}
	ctx.Context = context.WithValue(child, l, ctx.at)

	expire := func() { trigger.fire(context.DeadlineExceeded) }
	t := &timer{Alarm: simclock.Alarm{Func: expire, Site: stacks.Caller()}, line: l, deadline: true}
	trigger.followParent()
	t.Reset(at.Sub(l.Now()))
	unfollow := context.AfterFunc(parent, func() {
		t.Stop()
		trigger.followParent()
	})
	return ctx, func() {
		unfollow()
		t.Stop()
		trigger.followParent()
		cancel()
	}
}

// A trigger is a context with one child, and an error of our choosing.
type trigger struct {
	context.Context // the parent
	done            chan struct{}
	cancelChild     func()
	once            sync.Once

	mu  sync.Mutex
	err error
}

func (t *trigger) Done() <-chan struct{} { return t.done }

func (t *trigger) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// AfterFunc is how package context attaches the child.
func (t *trigger) AfterFunc(cancelChild func()) (stop func() bool) {
	t.cancelChild = cancelChild
	return func() bool { return false }
}

func (t *trigger) fire(err error) {
	t.once.Do(func() {
		t.mu.Lock()
		t.err = err
		t.mu.Unlock()
		close(t.done)
		t.cancelChild()
	})
}

func (t *trigger) followParent() {
	if err := t.Context.Err(); err != nil {
		t.fire(err)
	}
}

// A deadlineContext looks at its parent when asked, so that it is done as soon as the parent is.
type deadlineContext struct {
	context.Context
	trigger *trigger
	at      time.Time
}

func (c *deadlineContext) Deadline() (time.Time, bool) { return c.at, true }

func (c *deadlineContext) Done() <-chan struct{} {
	c.trigger.followParent()
	return c.Context.Done()
}

func (c *deadlineContext) Err() error {
	c.trigger.followParent()
	return c.Context.Err()
}
