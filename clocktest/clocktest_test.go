package clocktest_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/clocktest"
	"github.com/detent/detent/internal/bubble"
	"github.com/detent/detent/internal/failtest"
)

func TestManualMovesOnlyOnCommand(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		m := clocktest.NewManual(t)
		sleeps := 0
		t.Go(func(ctx context.Context) {
			for sleeps < 5 && m.Sleep(ctx, time.Second) == nil {
				sleeps++
			}
		})
		t.Advance(time.Hour)
		equal(t, "Elapsed", m.Elapsed(), 0)
		m.AdvanceTo(1500 * time.Millisecond)
		equal(t, "sleeps", sleeps, 1)
		if pending := m.Pending(); len(pending) != 1 || pending[0].Due != 2*time.Second {
			t.Errorf("Pending() = %v", pending)
		}
		m.Advance(3500 * time.Millisecond)
		equal(t, "sleeps", sleeps, 5)
		m.ExpectIdle()
	})
}

func TestManualTiesGoByRegistration(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		if bubble.From(t.Context()).ExploresSchedules() {
			t.Skip("the engine's seed orders ties")
		}
		m := clocktest.NewManual(t)
		fired := make(chan string, 4)
		for _, name := range []string{"a", "b", "c"} {
			m.AfterFunc(time.Second, func() { fired <- name })
		}
		m.AfterFunc(1, func() { fired <- "first " })
		m.Run()
		equal(t, "order", <-fired+<-fired+<-fired+<-fired, "first abc")
	})
}

func TestManualRunEndsWithTheLoop(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		m := clocktest.NewManual(t)
		ticks := 0
		t.Go(func(ctx context.Context) {
			for range m.Ticks(ctx, time.Second) {
				if ticks++; ticks == 10 {
					break
				}
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		t.Go(func(context.Context) { _ = m.Sleep(ctx, time.Hour) })
		m.AfterFunc(time.Second, cancel)
		m.Run()
		equal(t, "ticks", ticks, 10)
		equal(t, "Elapsed", m.Elapsed(), 10*time.Second)
	})
}

func TestImmediateMovesWithoutWaiting(t *testing.T) {
	c := clocktest.NewImmediate()
	start := c.Now()
	for range 10 {
		equal(t, "Sleep", c.Sleep(t.Context(), time.Second), nil)
	}
	equal(t, "a negative sleep", c.Sleep(t.Context(), -time.Hour), nil)
	equal(t, "After", rung(c.After(time.Second), start), 11*time.Second)

	ctx, cancel := c.WithTimeout(t.Context(), 2500*time.Millisecond)
	defer cancel()
	ticks := 0
	for range c.Ticks(ctx, time.Second) {
		ticks++
	}
	equal(t, "ticks before the deadline", ticks, 2)
	equal(t, "Sleep after it", c.Sleep(ctx, time.Second), context.DeadlineExceeded)
	equal(t, "Elapsed", c.Elapsed(), 13500*time.Millisecond)

	ticker := c.NewTicker(time.Minute)
	<-ticker.C
	<-ticker.C
	ticker.Stop()
	equal(t, "Elapsed after two ticks", c.Elapsed(), 133500*time.Millisecond)

	called := make(chan bool)
	c.AfterFunc(time.Hour, func() { close(called) })
	<-called
}

func TestFailures(t *testing.T) {
	for name, body := range map[string]func(*detent.T, *clocktest.Manual){
		"negative": func(_ *detent.T, m *clocktest.Manual) { m.Advance(-1) }, // @negative
		"past": func(_ *detent.T, m *clocktest.Manual) {
			m.Advance(time.Second)
			m.AdvanceTo(0) // @past
		},
		"overflow": func(_ *detent.T, m *clocktest.Manual) {
			m.Advance(time.Second)
			m.Advance(math.MaxInt64) // @overflow
		},
		"endless": func(_ *detent.T, m *clocktest.Manual) {
			m.NewTicker(time.Second) // @ticker
			m.Run()                  // @run
		},
		"busy": func(_ *detent.T, m *clocktest.Manual) {
			defer m.NewTimer(2 * time.Second).Stop() // @timer
			m.Advance(1500 * time.Millisecond)
			m.ExpectIdle() // @idle
		},
		"forgotten": func(t *detent.T, m *clocktest.Manual) {
			_ = m.Sleep(t.Context(), time.Second) // @sleep
		},
		"unimplemented": func(t *detent.T, _ *clocktest.Manual) {
			c := clocktest.Unimplemented(t)
			start := c.Now()                    // @now
			_ = c.Sleep(t.Context(), time.Hour) // @wait
			t.Log(c.Since(start))               // @since
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failtest.Golden(t, func(t *testing.T) {
				detent.Run(t, func(t *detent.T) { body(t, clocktest.NewManual(t)) }, detent.Timeout(0)) // @new
			})
		})
	}
}

func TestManualAfterTheTest(t *testing.T) {
	for name, use := range map[string]func(*clocktest.Manual){
		"sleep":   func(m *clocktest.Manual) { _ = m.Sleep(context.Background(), time.Second) }, // @sleep
		"advance": func(m *clocktest.Manual) { m.Advance(-1) },                                  // @advance
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failtest.Golden(t, func(t *testing.T) {
				var m *clocktest.Manual
				detent.Run(t, func(t *detent.T) { m = clocktest.NewManual(t) })
				use(m)
			})
		})
	}
}
