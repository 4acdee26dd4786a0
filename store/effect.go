package store

import (
	"context"
	"errors"
	"time"

	"github.com/detent/detent/clock"
)

// An Effect describes work that follows an action, and may send further
// actions. It is a value: nothing happens until a reducer returns it. The zero
// Effect does nothing.
type Effect[A any] struct {
	// start and done are both called during a turn of the store. done is called
	// once, with false if the effect failed, panicked or was cancelled.
	start func(ctx context.Context, x execution[A], done func(ok bool))
}

// An execution is the store, as the effects of one Send see it.
type execution[A any] struct {
	*core[A]
	task *Task
}

func (e Effect[A]) run(ctx context.Context, x execution[A], done func(ok bool)) {
	if err := ctx.Err(); e.start == nil || err != nil {
		done(err == nil)
		return
	}
	started, ended := false, false
	end := func(ok bool) {
		if !ended {
			ended = true
			done(ok)
		}
	}
	defer func() {
		if !started { // start panicked
			end(false)
		}
	}()
	e.start(ctx, x, end)
	started = true
}

// launch runs work on the dispatcher once the present turn has ended. If ctx is
// done first, it calls done(false) instead, whether or not the dispatcher still runs tasks.
func (x execution[A]) launch(ctx context.Context, done func(ok bool), work func()) {
	claim := context.AfterFunc(ctx, func() { x.turn(func() { done(false) }) })
	x.launches = append(x.launches, func() {
		if claim() {
			x.scope.Run(work)
		}
	})
}

// wait calls done(true) on the dispatcher after d, or done(false) once ctx is
// done. It is called during a turn, as done is, and occupies no goroutine meanwhile.
func (x execution[A]) wait(ctx context.Context, d time.Duration, done func(ok bool)) {
	var timer *clock.Timer
	claim := context.AfterFunc(ctx, func() {
		x.turn(func() {
			if timer != nil { // nil if the clock panicked
				timer.Stop()
			}
			done(false)
		})
	})
	timer = x.options.Clock.AfterFunc(d, func() {
		x.options.Dispatcher.Go(func() {
			if claim() {
				x.turn(func() { done(ctx.Err() == nil) })
			}
		})
	})
}

// None returns the effect that does nothing.
func None[A any]() Effect[A] { return Effect[A]{} }

// Send returns an effect that sends action straight after the present one.
func Send[A any](action A) Effect[A] {
	return Effect[A]{func(ctx context.Context, x execution[A], done func(bool)) {
		x.later(func() {
			ok := false
			defer func() { done(ok) }()
			if ctx.Err() == nil {
				x.reduce(x.task, action)
				ok = true
			}
		})
	}}
}

// Run returns an effect that runs work on the store's dispatcher.
//
// Its send returns once the action has been reduced, and may be called from any
// goroutine. An action is dropped if the effect has been cancelled or work has
// returned. An error goes to Options.OnError, unless it is context.Canceled or
// the effect has been cancelled.
func Run[A any](work func(ctx context.Context, send func(A)) error) Effect[A] {
	return Effect[A]{func(ctx context.Context, x execution[A], done func(bool)) {
		x.launch(ctx, done, func() {
			ok, returned := false, false
			defer x.turn(func() {
				returned = true
				done(ok)
			})
			if ctx.Err() != nil {
				return
			}
			err := work(ctx, func(action A) {
				x.turn(func() {
					if !returned && ctx.Err() == nil {
						x.reduce(x.task, action)
					}
				})
			})
			if ok = err == nil; !ok && ctx.Err() == nil && !errors.Is(err, context.Canceled) {
				x.options.OnError(err)
			}
		})
	}}
}

// Sleep returns an effect that waits for d on the store's clock.
func Sleep[A any](d time.Duration) Effect[A] {
	return Effect[A]{func(ctx context.Context, x execution[A], done func(bool)) {
		// Setting the timer from a task makes it a background timer on a test's background dispatcher.
		x.launch(ctx, done, func() { x.turn(func() { x.wait(ctx, d, done) }) })
	}}
}

// After returns an effect that sends action after d.
func After[A any](d time.Duration, action A) Effect[A] { return Concat(Sleep[A](d), Send(action)) }

// Every returns an effect that sends action every d until it is cancelled. Like
// a ticker, it drops ticks for a slow store. It panics unless d is positive.
func Every[A any](d time.Duration, action A) Effect[A] {
	if d <= 0 {
		panic("store: non-positive interval for Every")
	}
	return Effect[A]{func(ctx context.Context, x execution[A], done func(bool)) {
		var start time.Time
		var tick func(ok bool)
		tick = func(ok bool) {
			if !ok {
				done(false)
				return
			}
			// Deferred, so that the effect can still end after a panic of the reducer.
			defer func() { x.wait(ctx, d-x.options.Clock.Since(start)%d, tick) }()
			x.reduce(x.task, action)
		}
		x.launch(ctx, done, func() {
			x.turn(func() {
				start = x.options.Clock.Now()
				x.wait(ctx, d, tick)
			})
		})
	}}
}

// Merge returns an effect that runs effects together.
func Merge[A any](effects ...Effect[A]) Effect[A] {
	return Effect[A]{func(ctx context.Context, x execution[A], done func(bool)) {
		left, allOK := len(effects)+1, true
		one := func(ok bool) {
			allOK = allOK && ok
			if left--; left == 0 {
				done(allOK)
			}
		}
		for _, e := range effects {
			e.run(ctx, x, one)
		}
		one(true)
	}}
}

// Concat returns an effect that runs effects one after another, until one fails or is cancelled.
func Concat[A any](effects ...Effect[A]) Effect[A] {
	if len(effects) == 0 {
		return None[A]()
	}
	return Effect[A]{func(ctx context.Context, x execution[A], done func(bool)) {
		effects[0].run(ctx, x, func(ok bool) {
			if !ok {
				done(false)
				return
			}
			Concat(effects[1:]...).run(ctx, x, done)
		})
	}}
}

// Cancellable returns e under an identifier that [Cancel] knows it by.
// Identifiers are compared by type and value, and several effects may share one.
func Cancellable[A any, ID comparable](id ID, e Effect[A]) Effect[A] {
	return Effect[A]{func(ctx context.Context, x execution[A], done func(bool)) {
		ctx, cancel := context.WithCancel(ctx)
		holders := x.holders[id]
		if holders == nil {
			holders = map[*context.CancelFunc]struct{}{}
			x.holders[id] = holders
		}
		holders[&cancel] = struct{}{}
		e.run(ctx, x, func(ok bool) {
			ok = ok && ctx.Err() == nil
			cancel()
			if delete(holders, &cancel); len(x.holders[id]) == 0 {
				delete(x.holders, id)
			}
			done(ok)
		})
	}}
}

// Cancel returns an effect that cancels every running effect with the
// identifier, if there is any. None of their actions is reduced afterwards.
func Cancel[A any, ID comparable](id ID) Effect[A] {
	return Effect[A]{func(_ context.Context, x execution[A], done func(bool)) {
		for cancel := range x.holders[id] {
			(*cancel)()
		}
		delete(x.holders, id)
		done(true)
	}}
}

// CancelInFlight is [Cancellable] that first cancels the earlier holders of the identifier.
func CancelInFlight[A any, ID comparable](id ID, e Effect[A]) Effect[A] {
	return Concat(Cancel[A](id), Cancellable(id, e))
}

// Debounce returns an effect that runs e once d has passed without another
// Debounce of the same identifier. A later one also cancels e if it has begun.
func Debounce[A any, ID comparable](id ID, d time.Duration, e Effect[A]) Effect[A] {
	return CancelInFlight(id, Concat(Sleep[A](d), e))
}
