// Package simclock builds a whole clock.Clock from the little that differs
// between the test clocks.
package simclock

import (
	"context"
	"iter"
	"math"
	"time"

	"github.com/detent/detent/clock"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/stacks"
)

// A Timeline keeps the time and the alarms of a clock.
type Timeline interface {
	Now() time.Time
	// Set starts an alarm for d from now, on behalf of the work that ctx belongs to.
	Set(ctx context.Context, d time.Duration, alarm Alarm) Control
	WithDeadline(ctx context.Context, t time.Time) (context.Context, context.CancelFunc)
}

// A Control stops or resets an alarm. Reset also changes a ticker's period.
type Control = clock.TimerControl

// An Alarm is what happens when a timer is due. One of C and Func is set.
type Alarm struct {
	C      chan time.Time // with room for one
	Func   func()         // needs a goroutine of its own
	Period time.Duration  // of a ticker
	Site   stacks.Site
	Armed  race.Point // released by whoever sets or resets the alarm
}

// RingsAtOnce reports whether the channel must be ready on return from setting
// the alarm for d, as package time has it.
func (a *Alarm) RingsAtOnce(d time.Duration) bool { return d <= 0 && a.C != nil }

// Ring sends now, unless the last time has not been received. To the race
// detector, the receiver is ordered after Armed and cause, not after the caller.
//
//go:norace
func (a *Alarm) Ring(now time.Time, cause *race.Point) {
	if a.C == nil {
		return
	}
	race.CallAfter(&a.Armed, cause, func() {
		select {
		case a.C <- now:
		default:
		}
	})
}

// Discard takes back a time that has not been received, and reports whether there was one.
func (a *Alarm) Discard() bool {
	select {
	case <-a.C:
		return true
	default:
		return false
	}
}

// Add returns the instant d after now. It neither goes back nor overflows.
func Add(now, d time.Duration) time.Duration {
	return now + min(max(d, 0), math.MaxInt64-now)
}

// CheckPeriod panics, as package time does, unless d can be a ticker's period.
func CheckPeriod(d time.Duration) {
	if d <= 0 {
		panic("non-positive interval for a ticker")
	}
}

// A Clock implements clock.Clock on a timeline.
type Clock struct{ timeline Timeline }

// New returns the clock of a timeline.
func New(timeline Timeline) *Clock { return &Clock{timeline} }

// siteDepth lets one clock that wraps another stand between a timer and the user's code.
const siteDepth = 2

func (c *Clock) set(ctx context.Context, d, period time.Duration, site stacks.Site) (chan time.Time, Control) {
	ch := make(chan time.Time, 1)
	return ch, c.timeline.Set(ctx, d, Alarm{C: ch, Period: period, Site: site})
}

// Now implements clock.Clock.
func (c *Clock) Now() time.Time { return c.timeline.Now() }

// Since implements clock.Clock.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Until implements clock.Clock.
func (c *Clock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

// Sleep implements clock.Clock.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil || d <= 0 {
		return err
	}
	rung, control := c.set(ctx, d, 0, stacks.Nearest(siteDepth))
	if ctx.Done() == nil { // cheaper than a select
		<-rung
		return nil
	}
	select {
	case <-rung:
		return nil
	case <-ctx.Done():
		control.Stop()
		return ctx.Err()
	}
}

// After implements clock.Clock.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	ch, _ := c.set(context.Background(), d, 0, stacks.Nearest(siteDepth))
	return ch
}

// AfterFunc implements clock.Clock.
func (c *Clock) AfterFunc(d time.Duration, f func()) *clock.Timer {
	if f == nil {
		panic("nil function for AfterFunc")
	}
	return &clock.Timer{TimerControl: c.timeline.Set(context.Background(), d, Alarm{Func: f, Site: stacks.Nearest(siteDepth)})}
}

// NewTimer implements clock.Clock.
func (c *Clock) NewTimer(d time.Duration) *clock.Timer {
	ch, control := c.set(context.Background(), d, 0, stacks.Nearest(siteDepth))
	return &clock.Timer{C: ch, TimerControl: control}
}

// NewTicker implements clock.Clock.
func (c *Clock) NewTicker(d time.Duration) *clock.Ticker {
	return c.newTicker(d, stacks.Nearest(siteDepth))
}

func (c *Clock) newTicker(d time.Duration, site stacks.Site) *clock.Ticker {
	CheckPeriod(d)
	ch, control := c.set(context.Background(), d, d, site)
	return &clock.Ticker{C: ch, TickerControl: ticker{control}}
}

type ticker struct{ control Control }

func (t ticker) Stop() { t.control.Stop() }

func (t ticker) Reset(d time.Duration) {
	CheckPeriod(d)
	t.control.Reset(d)
}

// Ticks implements clock.Clock.
func (c *Clock) Ticks(ctx context.Context, d time.Duration) iter.Seq[time.Time] {
	site := stacks.Nearest(siteDepth)
	return func(yield func(time.Time) bool) { c.newTicker(d, site).Range(ctx, yield) }
}

// WithDeadline implements clock.Clock.
func (c *Clock) WithDeadline(ctx context.Context, t time.Time) (context.Context, context.CancelFunc) {
	return c.timeline.WithDeadline(ctx, t)
}

// WithTimeout implements clock.Clock.
func (c *Clock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return c.timeline.WithDeadline(ctx, c.Now().Add(d))
}
