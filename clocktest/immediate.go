package clocktest

import (
	"context"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/detent/detent/clock"
	"github.com/detent/detent/internal/simclock"
	"github.com/detent/detent/internal/stacks"
)

// An Immediate is a clock that never waits: a sleep, a timer or a tick moves it
// straight to that moment. A context's deadline does not move it, and expires
// when something else takes the clock there. It needs no bubble.
type Immediate struct {
	clock.Clock
	line *timeline
}

// NewImmediate returns a clock that stands at midnight UTC on 1 January 2000, as a new bubble does.
func NewImmediate() *Immediate {
	line := &timeline{
		start: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
		check: func() {},
		spawn: func(_ stacks.Site, f func()) { go f() },
	}
	c := &Immediate{simclock.New(line), line}
	line.armed = func(due time.Duration) { _ = c.moveTo(context.Background(), due) }
	return c
}

// Elapsed returns how far the clock has moved.
func (c *Immediate) Elapsed() time.Duration { return c.line.elapsed() }

func (c *Immediate) moveTo(ctx context.Context, due time.Duration) error {
	for more := true; more && ctx.Err() == nil; {
		more = c.line.step(due)
	}
	return ctx.Err()
}

// Sleep moves the clock by d, or to the deadline of ctx if that comes first.
func (c *Immediate) Sleep(ctx context.Context, d time.Duration) error {
	return c.moveTo(ctx, simclock.Add(c.Elapsed(), d))
}

// Ticks moves the clock by d for each turn of the loop.
func (c *Immediate) Ticks(ctx context.Context, d time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		simclock.CheckPeriod(d)
		for more := true; more; {
			more = c.Sleep(ctx, d) == nil && yield(c.Now())
		}
	}
}

// NewTicker returns a ticker that always has a tick to give, and that must be
// stopped. The clock has caught up with a tick by the next one, or by Stop.
func (c *Immediate) NewTicker(d time.Duration) *clock.Ticker {
	t := &immediateTicker{clock: c, ticks: make(chan time.Time)}
	t.Reset(d)
	return &clock.Ticker{C: t.ticks, TickerControl: t}
}

type immediateTicker struct {
	clock *Immediate
	ticks chan time.Time

	mu   sync.Mutex
	stop chan struct{} // unbuffered; nil when stopped
}

func (t *immediateTicker) Stop() { t.restart(0) }

func (t *immediateTicker) Reset(d time.Duration) {
	simclock.CheckPeriod(d)
	t.restart(d)
}

func (t *immediateTicker) restart(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stop != nil {
		t.stop <- struct{}{}
		t.stop = nil
	}
	if d > 0 {
		t.stop = make(chan struct{})
		go t.feed(d, t.clock.Elapsed(), t.stop)
	}
}

func (t *immediateTicker) feed(d, due time.Duration, stop <-chan struct{}) {
	for {
		due = simclock.Add(due, d)
		select {
		case t.ticks <- t.clock.line.start.Add(due):
			_ = t.clock.moveTo(context.Background(), due)
		case <-stop:
			return
		}
	}
}

// Unimplemented returns a clock that fails the test whenever it is used, to show
// that a path does not depend on time. It then acts as an [Immediate].
func Unimplemented(t testing.TB) clock.Clock { return unimplemented{t, NewImmediate()} }

type unimplemented struct {
	t testing.TB
	c clock.Clock
}

func (u unimplemented) use(method string) clock.Clock {
	u.t.Helper()
	u.t.Errorf("clocktest: %s was called on a clock that this test says is unused", method)
	return u.c
}

func (u unimplemented) Now() time.Time {
	u.t.Helper()
	return u.use("Now").Now()
}

func (u unimplemented) Since(t time.Time) time.Duration {
	u.t.Helper()
	return u.use("Since").Since(t)
}

func (u unimplemented) Until(t time.Time) time.Duration {
	u.t.Helper()
	return u.use("Until").Until(t)
}

func (u unimplemented) Sleep(ctx context.Context, d time.Duration) error {
	u.t.Helper()
	return u.use("Sleep").Sleep(ctx, d)
}

func (u unimplemented) After(d time.Duration) <-chan time.Time {
	u.t.Helper()
	return u.use("After").After(d)
}

func (u unimplemented) AfterFunc(d time.Duration, f func()) *clock.Timer {
	u.t.Helper()
	return u.use("AfterFunc").AfterFunc(d, f)
}

func (u unimplemented) NewTimer(d time.Duration) *clock.Timer {
	u.t.Helper()
	return u.use("NewTimer").NewTimer(d)
}

func (u unimplemented) NewTicker(d time.Duration) *clock.Ticker {
	u.t.Helper()
	return u.use("NewTicker").NewTicker(d)
}

func (u unimplemented) Ticks(ctx context.Context, d time.Duration) iter.Seq[time.Time] {
	u.t.Helper()
	return u.use("Ticks").Ticks(ctx, d)
}

func (u unimplemented) WithDeadline(ctx context.Context, t time.Time) (context.Context, context.CancelFunc) {
	u.t.Helper()
	return u.use("WithDeadline").WithDeadline(ctx, t)
}

func (u unimplemented) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	u.t.Helper()
	return u.use("WithTimeout").WithTimeout(ctx, d)
}
