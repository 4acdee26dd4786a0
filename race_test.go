//go:build race

package detent_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/clocktest"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/entropy"
	"github.com/detent/detent/internal/failtest"
	"github.com/detent/detent/streamtest"
)

// A raceScenario calls access on two goroutines that production would not order.
type raceScenario func(t *detent.T, access func())

// A timerUse calls f once d has passed on c.
type timerUse func(t *detent.T, c clock.Clock, d time.Duration, f func())

var timerUses = map[string]timerUse{
	"AfterFunc": func(_ *detent.T, c clock.Clock, d time.Duration, f func()) { c.AfterFunc(d, f) },
	"Sleep": func(t *detent.T, c clock.Clock, d time.Duration, f func()) {
		t.Go(func(ctx context.Context) {
			_ = c.Sleep(ctx, d)
			f()
		})
	},
	"Ticker": func(t *detent.T, c clock.Clock, d time.Duration, f func()) {
		t.Go(func(context.Context) {
			ticker := c.NewTicker(d)
			<-ticker.C
			f()
			ticker.Stop()
		})
	},
	"WithTimeout": func(t *detent.T, c clock.Clock, d time.Duration, f func()) {
		ctx, cancel := c.WithTimeout(context.Background(), d)
		t.Cleanup(cancel)
		context.AfterFunc(ctx, f)
	},
}

var newClocks = map[string]func(*detent.T) (c clock.Clock, advance func(time.Duration)){
	"TestClock": func(t *detent.T) (clock.Clock, func(time.Duration)) { return t.Clock(), t.Advance },
	"ManualClock": func(t *detent.T) (clock.Clock, func(time.Duration)) {
		manual := clocktest.NewManual(t)
		return manual, manual.Advance
	},
}

func launchTwice(d dispatch.Dispatcher, f func()) {
	d.Go(f)
	d.Go(f)
}

// useBetweenAccesses would order its two accesses if use synchronized.
func useBetweenAccesses(t *detent.T, access, use func()) {
	launchTwice(t.Dispatcher(), func() {
		use()
		access()
		use()
	})
}

func launchThenAccess(d dispatch.Dispatcher, access func()) {
	d.Go(access)
	access()
}

func listRaceScenarios() map[string]raceScenario {
	scenarios := map[string]raceScenario{
		"Go": func(t *detent.T, access func()) {
			t.Go(func(context.Context) { access() })
			t.Go(func(context.Context) { access() })
		},
		"BodyAndTask": func(t *detent.T, access func()) {
			t.Background(func(context.Context) { access() })
			access()
		},
		"LauncherAndTask": func(t *detent.T, access func()) {
			launchThenAccess(t.Dispatcher(), access)
			t.Settle()
		},
		"Dispatcher": func(t *detent.T, access func()) {
			launchTwice(t.Dispatcher(), access)
			t.Drain()
		},
		"BackgroundDispatcher": func(t *detent.T, access func()) { launchTwice(t.BackgroundDispatcher(), access) },
		"MainAndIO": func(t *detent.T, access func()) {
			t.Dispatchers().Main.Go(access)
			t.Dispatchers().IO.Go(access)
		},
		"Rand":   func(t *detent.T, access func()) { useBetweenAccesses(t, access, func() { t.Rand().Int() }) },
		"IDs":    func(t *detent.T, access func()) { useBetweenAccesses(t, access, func() { t.IDs().Next() }) },
		"Unique": func(t *detent.T, access func()) { useBetweenAccesses(t, access, func() { detent.Unique("") }) },
		"Sequence": func(t *detent.T, access func()) {
			ids := entropy.Sequence("")
			useBetweenAccesses(t, access, func() { ids.Next() })
		},
		"Launch": func(t *detent.T, access func()) {
			useBetweenAccesses(t, access, func() { t.Dispatcher().Go(func() {}) })
		},
		"TimerStop": func(t *detent.T, access func()) {
			useBetweenAccesses(t, access, func() { t.Clock().NewTimer(time.Second).Stop() })
		},
		"ImmediateClock": func(t *detent.T, access func()) {
			c := clocktest.NewImmediate()
			useBetweenAccesses(t, access, func() { _ = c.Sleep(context.Background(), time.Second) })
		},
		"Stream": func(t *detent.T, access func()) {
			stream := streamtest.New[int](t)
			useBetweenAccesses(t, access, func() { stream.Add(1) })
			stream.CancelAndIgnore()
		},
	}
	for clockName, newClock := range newClocks {
		for useName, use := range timerUses {
			if clockName+useName == "TestClockWithTimeout" {
				continue // package time's own timers
			}
			scenarios[clockName+useName] = func(t *detent.T, access func()) {
				c, advance := newClock(t)
				use(t, c, time.Second, access)
				use(t, c, time.Second, access)
				advance(time.Second)
			}
		}
	}
	return scenarios
}

func TestRaceDetectorReportsUnorderedAccesses(t *testing.T) {
	for name, scenario := range listRaceScenarios() {
		t.Run(name, func(t *testing.T) {
			output, _ := failtest.Output(t, func(t *testing.T) {
				detent.Run(t, func(t *detent.T) {
					count := 0
					scenario(t, func() { count++ }) // @access
				})
			})
			reportCount := strings.Count(output, "WARNING: DATA RACE")
			if reportCount == 0 || strings.Count(output, "race_test.go:@access") < 2*reportCount {
				t.Errorf("expected reports of the race on count only, got:\n%s", output)
			}
		})
	}
}

func TestTimersAreOrderedWithTheirSetterAndTheVerbs(t *testing.T) {
	for _, newClock := range newClocks {
		for _, use := range timerUses {
			detent.Run(t, func(t *detent.T) {
				c, advance := newClock(t)
				count := 1
				use(t, c, time.Second, func() { count++ })
				advance(time.Second)
				if count != 2 {
					t.Errorf("count = %d, expected 2", count)
				}
			})
		}
		detent.Run(t, func(t *detent.T) {
			c, advance := newClock(t)
			count := 0
			timer := c.NewTimer(time.Hour)
			t.Go(func(context.Context) {
				<-timer.C
				count++
			})
			t.Go(func(context.Context) {
				count++
				timer.Reset(time.Second)
			})
			c.AfterFunc(time.Minute, func() { count++ })
			advance(time.Second)
			count++
			advance(time.Minute)
			if count != 4 {
				t.Errorf("count = %d, expected 4", count)
			}
		})
	}
}

func TestMainTasksAndCleanupsAreOrdered(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		count := 0
		launchTwice(t.Dispatchers().Main, func() { count++ })
		t.Cleanup(func() {
			if count != 2 {
				t.Errorf("count = %d, expected 2", count)
			}
		})
		time.Sleep(time.Second)
	})
}
