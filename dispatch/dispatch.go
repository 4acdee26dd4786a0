// Package dispatch makes "where does this run" a dependency.
//
// Code that takes a [Dispatcher] in place of a go statement can be given a
// [Pool] or a [Loop] in production, and t.Dispatcher() in a test.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/detent/detent/internal/callback"
)

// A Dispatcher runs tasks. A *sync.WaitGroup is one.
type Dispatcher interface {
	// Go arranges for task to run, and does not wait for it to end.
	Go(task func())
}

// Goroutines returns the dispatcher that starts a goroutine for each task.
func Goroutines() Dispatcher { return goroutines{} }

type goroutines struct{}

func (goroutines) Go(task func()) { go task() }

// A Set is the dispatchers that an application usually needs.
type Set struct {
	Main    Dispatcher // one task at a time, in order
	IO      Dispatcher // for tasks that wait
	Compute Dispatcher // for tasks that keep a core busy
}

// NewSet returns a set for production, in which Compute runs GOMAXPROCS tasks at a time.
func NewSet() Set {
	return Set{Main: NewPool(1), IO: Goroutines(), Compute: NewPool(runtime.GOMAXPROCS(0))}
}

// ErrGoexit is what [Call] returns if its function called runtime.Goexit.
var ErrGoexit = errors.New("dispatch: the task called runtime.Goexit")

// A Panic is a panic that [Call] has carried over from its task.
type Panic struct {
	Value any    // what was passed to panic
	Stack []byte // of the task
}

// Error returns the value, and below it the stack.
func (p *Panic) Error() string { return fmt.Sprintf("%v\n\n%s", p.Value, p.Stack) }

// Unwrap returns Value if that is an error.
func (p *Panic) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// Call runs f on d, and waits for its result. If f panics, Call panics with a *[Panic].
//
// If ctx is done before f has started, f never runs and Call returns ctx.Err().
// Once f has started, Call waits for it, so f never outlives the call. A task
// that holds the last place of a dispatcher must not Call that dispatcher.
func Call[R any](ctx context.Context, d Dispatcher, f func(context.Context) (R, error)) (R, error) {
	var (
		result   R
		err      error
		panicked *Panic
		claimed  atomic.Bool // by the task, or by the caller that gives up
		done     = make(chan struct{})
	)
	d.Go(func() {
		if claimed.Swap(true) {
			return
		}
		defer close(done)
		defer func() {
			if value := recover(); value != nil {
				panicked = &Panic{value, debug.Stack()}
			}
		}()
		if err = ctx.Err(); err == nil {
			err = ErrGoexit // unless f returns
			callback.RunInScopeOf(ctx, func() { result, err = f(ctx) })
		}
	})
	select {
	case <-done:
	case <-ctx.Done():
		if !claimed.Swap(true) {
			return result, ctx.Err()
		}
		<-done
	}
	if panicked != nil {
		panic(panicked)
	}
	return result, err
}
