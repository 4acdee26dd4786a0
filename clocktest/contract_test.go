package clocktest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/clocktest"
)

// eachClock holds the test clocks to what package time does in a bubble.
func eachClock(t *testing.T, check func(t *detent.T, c clock.Clock, advance func(time.Duration))) {
	t.Run("real", func(t *testing.T) {
		//detent:ignore realtime the production one is what is under test
		detent.Run(t, func(t *detent.T) { check(t, clock.Real(), t.Advance) })
	})
	t.Run("bubble", func(t *testing.T) {
		detent.Run(t, func(t *detent.T) { check(t, t.Clock(), t.Advance) })
	})
	t.Run("manual", func(t *testing.T) {
		detent.Run(t, func(t *detent.T) {
			m := clocktest.NewManual(t)
			check(t, m, m.Advance)
		})
	})
}

func equal[V comparable](t testing.TB, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// rung returns how long after start the channel rang, or -1.
func rung(c <-chan time.Time, start time.Time) time.Duration {
	select {
	case at := <-c:
		return at.Sub(start)
	default:
		return -1
	}
}

func TestTimer(t *testing.T) {
	eachClock(t, func(t *detent.T, c clock.Clock, advance func(time.Duration)) {
		start := c.Now()
		equal(t, "a zero timer", rung(c.After(0), start), 0)
		timer := c.NewTimer(time.Second)
		advance(time.Second - 1)
		equal(t, "before it is due", rung(timer.C, start), -1)
		advance(time.Minute)
		equal(t, "after it is due", rung(timer.C, start), time.Second)
		equal(t, "Reset after the receive", timer.Reset(time.Second), false)
		advance(time.Second)
		equal(t, "Stop before the receive", timer.Stop(), true)
		equal(t, "after Stop", rung(timer.C, start), -1)
		equal(t, "a second Stop", timer.Stop(), false)
		equal(t, "Since", c.Since(start), 62*time.Second-1)
		equal(t, "Until", c.Until(start), 1-62*time.Second)
	})
}

func TestAfterFunc(t *testing.T) {
	eachClock(t, func(t *detent.T, c clock.Clock, advance func(time.Duration)) {
		calls := make(chan bool, 9)
		timer := c.AfterFunc(-time.Second, func() { calls <- true })
		advance(0)
		equal(t, "calls", len(calls), 1)
		equal(t, "Reset after the call", timer.Reset(time.Second), false)
		equal(t, "Reset before the call", timer.Reset(2*time.Second), true)
		advance(time.Second)
		equal(t, "calls", len(calls), 1)
		advance(time.Second)
		equal(t, "calls", len(calls), 2)
	})
}

func TestTickerDropsTicksAndKeepsItsGrid(t *testing.T) {
	eachClock(t, func(t *detent.T, c clock.Clock, advance func(time.Duration)) {
		start, ticker := c.Now(), c.NewTicker(time.Second)
		advance(3500 * time.Millisecond)
		equal(t, "the tick that waited", rung(ticker.C, start), time.Second)
		equal(t, "the ticks behind it", rung(ticker.C, start), -1)
		advance(500 * time.Millisecond)
		equal(t, "the next tick", rung(ticker.C, start), 4*time.Second)
		ticker.Reset(time.Minute)
		advance(time.Minute)
		equal(t, "after Reset", rung(ticker.C, start), 64*time.Second)
		advance(time.Minute)
		ticker.Stop()
		equal(t, "after Stop", rung(ticker.C, start), -1)
	})
}

func TestTicksCountFromTheLoop(t *testing.T) {
	eachClock(t, func(t *detent.T, c clock.Clock, advance func(time.Duration)) {
		start, ticks := c.Now(), c.Ticks(t.Context(), time.Second)
		advance(500 * time.Millisecond)
		var got []time.Duration
		t.Background(func(context.Context) {
			for at := range ticks {
				got = append(got, at.Sub(start))
			}
		})
		advance(2 * time.Second)
		if !slices.Equal(got, []time.Duration{1500 * time.Millisecond, 2500 * time.Millisecond}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestSleep(t *testing.T) {
	eachClock(t, func(t *detent.T, c clock.Clock, advance func(time.Duration)) {
		ctx, cancel := context.WithCancel(t.Context())
		equal(t, "no time", c.Sleep(ctx, 0), nil)
		results := make(chan error, 2)
		t.Go(func(context.Context) {
			results <- c.Sleep(ctx, time.Second)
			results <- c.Sleep(ctx, time.Second)
		})
		advance(time.Second)
		equal(t, "a whole sleep", <-results, nil)
		cancel()
		equal(t, "a cancelled sleep", <-results, context.Canceled)
		equal(t, "cancelled before", c.Sleep(ctx, time.Second), context.Canceled)
	})
}

func TestDeadlines(t *testing.T) {
	eachClock(t, func(t *detent.T, c clock.Clock, advance func(time.Duration)) {
		due := c.Now().Add(time.Second)
		outer, cancelOuter := c.WithDeadline(t.Context(), due)
		defer cancelOuter()
		inner, cancelInner := c.WithTimeout(outer, time.Hour)
		defer cancelInner()
		child, cancelChild := context.WithCancel(inner)
		defer cancelChild()
		at, _ := child.Deadline()
		equal(t, "the earlier deadline counts", at.Equal(due), true)
		advance(time.Second - 1)
		equal(t, "before", child.Err(), nil)
		advance(1)
		equal(t, "at the deadline", child.Err(), context.DeadlineExceeded)
		equal(t, "its cause", context.Cause(child), context.DeadlineExceeded)

		past, cancelPast := c.WithTimeout(t.Context(), 0)
		defer cancelPast()
		equal(t, "no time", past.Err(), context.DeadlineExceeded)

		reason := errors.New("reason")
		parent, cancelParent := context.WithCancelCause(t.Context())
		ctx, cancel := c.WithTimeout(parent, time.Hour)
		defer cancel()
		cancelParent(reason)
		equal(t, "straight after the parent", ctx.Err(), context.Canceled)
		equal(t, "the parent's cause", context.Cause(ctx), reason)
	})
}
