// Package clock makes time a dependency.
//
// Code that runs inside detent.Run needs no injected clock: all of package time
// is virtual there. Inject one when a test should know more than that: the
// sleepers of t.Clock() wake one at a time in a fixed order, Drain waits for its
// timers, and the clocks of package clocktest stand still, never wait, or
// refuse to be used.
package clock

import (
	"context"
	"iter"
	"time"
)

// A Clock tells time and waits. Its methods mean what their counterparts in
// packages time and context mean, and are safe for concurrent use.
type Clock interface {
	// Now returns the clock's time.
	Now() time.Time
	// Since returns Now().Sub(t).
	Since(t time.Time) time.Duration
	// Until returns t.Sub(Now()).
	Until(t time.Time) time.Duration

	// Sleep waits for d and returns nil, or returns ctx.Err() once ctx is done.
	// If d is not positive, it returns ctx.Err() without waiting.
	Sleep(ctx context.Context, d time.Duration) error

	// After returns NewTimer(d).C.
	After(d time.Duration) <-chan time.Time
	// AfterFunc calls f after d, on a goroutine of its own.
	AfterFunc(d time.Duration, f func()) *Timer
	// NewTimer returns a timer that sends the time once, after d.
	NewTimer(d time.Duration) *Timer
	// NewTicker returns a ticker that sends the time every d. It panics unless d is positive.
	NewTicker(d time.Duration) *Ticker

	// Ticks yields the time every d, counted from the start of the loop, until
	// ctx is done. Like a ticker, it drops ticks for a slow loop.
	Ticks(ctx context.Context, d time.Duration) iter.Seq[time.Time]

	// WithDeadline returns a context that expires when this clock reaches t.
	WithDeadline(ctx context.Context, t time.Time) (context.Context, context.CancelFunc)
	// WithTimeout is WithDeadline for Now().Add(d).
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
}

// A Timer is a [time.Timer] of some Clock.
type Timer struct {
	C <-chan time.Time // nil for AfterFunc
	TimerControl
}

// TimerControl is the methods of a [time.Timer]. Once either returns, C holds no stale time.
type TimerControl interface {
	// Stop keeps the timer from firing, and reports whether it was active.
	Stop() bool
	// Reset sets the timer for d from now, and reports whether it was active.
	Reset(d time.Duration) bool
}

// A Ticker is a [time.Ticker] of some Clock.
type Ticker struct {
	C <-chan time.Time // delivers the ticks
	TickerControl
}

// TickerControl is the methods of a [time.Ticker].
type TickerControl interface {
	// Stop ends the ticks. It does not close C.
	Stop()
	// Reset starts the ticks afresh, with the period d.
	Reset(d time.Duration)
}

// Real returns the clock of package time.
func Real() Clock { return system{} }

type system struct{}

func (system) Now() time.Time                         { return time.Now() }
func (system) Since(t time.Time) time.Duration        { return time.Since(t) }
func (system) Until(t time.Time) time.Duration        { return time.Until(t) }
func (system) After(d time.Duration) <-chan time.Time { return time.After(d) }

func (system) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil || d <= 0 {
		return err
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (system) AfterFunc(d time.Duration, f func()) *Timer {
	return &Timer{TimerControl: time.AfterFunc(d, f)}
}

func (system) NewTimer(d time.Duration) *Timer {
	t := time.NewTimer(d)
	return &Timer{t.C, t}
}

func (system) NewTicker(d time.Duration) *Ticker {
	t := time.NewTicker(d)
	return &Ticker{t.C, t}
}

func (c system) Ticks(ctx context.Context, d time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) { c.NewTicker(d).Range(ctx, yield) }
}

func (system) WithDeadline(ctx context.Context, t time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, t)
}

func (system) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

// Range calls yield with each tick until it returns false or ctx is done, and
// then stops the ticker.
func (t *Ticker) Range(ctx context.Context, yield func(time.Time) bool) {
	defer t.Stop()
	for {
		select {
		case now := <-t.C:
			if ctx.Err() != nil || !yield(now) {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
