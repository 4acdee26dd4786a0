package detent_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/bubble"
)

// skipUnderSearch skips a test of the default order of ties, which a seed may change.
func skipUnderSearch(t *detent.T) {
	if bubble.From(t.Context()).ExploresSchedules() {
		t.Skip("the engine's seed orders ties")
	}
}

func TestTimersFireByDeadlineThenRegistration(t *testing.T) {
	type timer struct {
		number int
		due    time.Duration
	}
	for seed := range uint64(3) {
		detent.Run(t, func(t *detent.T) {
			skipUnderSearch(t)
			r := rand.New(rand.NewPCG(seed, 0))
			var fired journal[timer]
			var want []timer
			for i := range 50 {
				due := time.Duration(r.IntN(8)) * ms
				handle := t.Clock().AfterFunc(due, func() { fired.add(timer{i, t.Elapsed()}) })
				switch r.IntN(4) {
				case 0:
					handle.Stop()
					continue
				case 1:
					due = time.Duration(r.IntN(8)) * ms
					handle.Reset(due)
				}
				want = append(want, timer{i, due})
			}
			slices.SortStableFunc(want, func(a, b timer) int { return cmp.Compare(a.due, b.due) })
			t.Drain()
			if got := fired.all(); !slices.Equal(got, want) {
				t.Errorf("seed %d:\n got %v\nwant %v", seed, got, want)
			}
		})
	}
}

func TestTiedSleepersWakeInOrder(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		skipUnderSearch(t)
		var j journal[int]
		for i := range 5 {
			t.EagerDispatcher().Go(func() {
				if t.Clock().Sleep(t.Context(), time.Second) == nil {
					j.add(i)
				}
			})
		}
		t.Advance(time.Second)
		j.want(t, 0, 1, 2, 3, 4)
	})
}

func TestDrainSkipsWhatIsCancelledPeriodicOrUnreachable(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		c := t.Clock()
		ctx, cancel := context.WithCancel(t.Context())
		t.Go(func(context.Context) { _ = c.Sleep(ctx, time.Hour) })
		c.AfterFunc(time.Second, cancel)
		defer c.NewTicker(time.Minute).Stop()
		c.AfterFunc(math.MaxInt64, func() { t.Error("a timer set for the end of time fired") })
		t.Drain()
		wantElapsed(t, time.Second)
	})
}

func TestBackgroundTimersRunOnlyOnTheWay(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var slow, fast int
		t.Background(func(ctx context.Context) {
			go func() { // known by its context
				for slow++; t.Clock().Sleep(ctx, 100*ms) == nil; {
					slow++
				}
			}()
			for fast++; ; fast++ { // known by its stack
				select {
				case <-t.Clock().After(50 * ms):
				case <-ctx.Done():
					return
				}
			}
		})
		want := func(wantSlow, wantFast int) {
			t.Helper()
			if slow != wantSlow || fast != wantFast {
				t.Errorf("at %v: got (%d, %d), want (%d, %d)", t.Elapsed(), slow, fast, wantSlow, wantFast)
			}
		}
		t.Drain()
		want(1, 1)
		t.AdvanceBefore(200 * ms)
		want(2, 4)
		t.Drain()
		want(2, 4)
		t.Advance(1)
		want(3, 5)
		t.Clock().AfterFunc(1001*ms, func() {})
		t.Drain()
		want(13, 25)
	})
}

func TestATimeoutWinsATie(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		skipUnderSearch(t)
		for sleep, want := range map[time.Duration]error{time.Second - 1: nil, time.Second: context.DeadlineExceeded} {
			ctx, cancel := t.Clock().WithTimeout(t.Context(), time.Second)
			if err := t.Clock().Sleep(ctx, sleep); !errors.Is(err, want) {
				t.Errorf("Sleep(%v) = %v, want %v", sleep, err, want)
			}
			cancel()
		}
	})
}
