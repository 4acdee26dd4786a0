package detent_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/bubble"
)

const ms = time.Millisecond

// A journal records events from any goroutine.
type journal[E comparable] struct {
	mu     sync.Mutex
	events []E
}

func (j *journal[E]) add(e E) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, e)
}

func (j *journal[E]) all() []E {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events)
}

func (j *journal[E]) want(t testing.TB, want ...E) {
	t.Helper()
	if got := j.all(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantElapsed(t *detent.T, want time.Duration) {
	t.Helper()
	if got := t.Elapsed(); got != want {
		t.Errorf("Elapsed() = %v, want %v", got, want)
	}
}

// wantOrder checks the order in which queued tasks ran, which a seed may change.
func wantOrder(t *detent.T, got []int, want ...int) {
	t.Helper()
	if bubble.From(t.Context()).ExploresSchedules() {
		slices.Sort(got)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSleepsAddUp(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		wantElapsed(t, 0)
		for _, d := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			time.Sleep(d)
		}
		wantElapsed(t, 7*time.Second)
	})
}

func TestTeardownOrder(t *testing.T) {
	var j journal[string]
	detent.Run(t, func(t *detent.T) {
		t.Background(func(ctx context.Context) {
			<-ctx.Done()
			time.Sleep(time.Hour)
			j.add("background")
		})
		t.Go(func(ctx context.Context) {
			time.Sleep(time.Hour)
			if ctx.Err() == nil {
				j.add("foreground")
			}
		})
		t.T.Cleanup(func() { j.add("first cleanup") })
		t.Cleanup(func() {
			if t.Context().Err() != nil {
				j.add("second cleanup")
			}
		})
		j.add("body")
	})
	j.want(t, "body", "foreground", "second cleanup", "first cleanup", "background")
}

func TestTasksWaitForTheBodyToBlock(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var ran atomic.Bool
		t.Go(func(context.Context) { ran.Store(true) })
		if ran.Load() {
			t.Fatal("the task ran before the body blocked")
		}
		result := make(chan int)
		t.Go(func(context.Context) { result <- 7 })
		<-result
		t.Settle()
		if !ran.Load() {
			t.Error("the task did not run")
		}
		wantElapsed(t, 0)
	})
}

func TestTasksStartInLaunchOrder(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var j journal[int]
		for i := range 4 {
			t.Go(func(context.Context) {
				j.add(i)
				t.Go(func(context.Context) { j.add(4 + i) })
			})
		}
		t.Settle()
		wantOrder(t, j.all(), 0, 1, 2, 3, 4, 5, 6, 7)
	})
}

func TestAdvanceRunsTheTargetAndAdvanceBeforeDoesNot(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var j journal[time.Duration]
		t.Go(func(context.Context) {
			for _, d := range []time.Duration{1000 * ms, 500 * ms, 501 * ms} {
				time.Sleep(d)
				j.add(t.Elapsed())
			}
		})
		t.AdvanceBefore(1000 * ms)
		j.want(t)
		wantElapsed(t, 1000*ms-1)
		t.Advance(1)
		j.want(t, 1000*ms)
		t.AdvanceTo(2000 * ms)
		j.want(t, 1000*ms, 1500*ms)
		t.Advance(2 * ms)
		j.want(t, 1000*ms, 1500*ms, 2001*ms)
		wantElapsed(t, 2002*ms)
	})
}

func TestAdvanceByZero(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var j journal[string]
		t.Go(func(context.Context) { j.add("ran") })
		t.AdvanceBefore(0)
		j.want(t)
		t.Advance(0)
		j.want(t, "ran")
	})
}

func TestAdvanceMayCrossTheHorizon(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		const century = 100 * 365 * 24 * time.Hour
		t.Advance(century)
		t.Advance(century)
		wantElapsed(t, 2*century)
	})
}

func TestVerbsAreReentrant(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var j journal[string]
		t.Go(func(context.Context) {
			t.Settle()
			j.add("settled")
			t.Go(func(context.Context) { time.Sleep(time.Minute) })
			t.Advance(time.Second)
			t.Drain()
			j.add("drained")
		})
		t.Settle()
		j.want(t, "settled")
		wantElapsed(t, 0)
		t.Drain()
		j.want(t, "settled", "drained")
		wantElapsed(t, time.Minute)
		t.Cleanup(func() { t.Advance(time.Second) })
	})
}

func TestDrainIgnoresBackgroundTasks(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var j journal[time.Duration]
		t.Background(func(ctx context.Context) {
			for ctx.Err() == nil {
				j.add(t.Elapsed())
				time.Sleep(100 * ms)
			}
		})
		t.Drain()
		j.want(t, 0)
		t.Go(func(context.Context) { time.Sleep(200 * ms) })
		t.Drain()
		j.want(t, 0, 100*ms, 200*ms)
	})
}

func TestPlainGoroutinesMayEndWithTheContext(t *testing.T) {
	var j journal[error]
	detent.Run(t, func(t *detent.T) {
		go func() {
			<-t.Context().Done()
			j.add(t.Context().Err())
		}()
	})
	j.want(t, context.Canceled)
}

func TestARealServerMayLiveUntilItsCleanup(t *testing.T) {
	if testing.Short() {
		t.Skip("opens a socket")
	}
	detent.Run(t, func(t *detent.T) {
		server := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(server.Close)
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.Copy(io.Discard, response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusNotFound {
			t.Errorf("status %d, error %v", response.StatusCode, err)
		}
	}, detent.Timeout(0))
}

func TestSkipIsForwarded(t *testing.T) {
	var inner *testing.T
	t.Run("skips", func(t *testing.T) {
		inner = t
		detent.Run(t, func(t *detent.T) {
			t.Go(func(ctx context.Context) { <-ctx.Done() })
			t.Skip("on purpose")
		})
		t.Error("Run returned")
	})
	if !inner.Skipped() {
		t.Error("the test was not skipped")
	}
}

func TestDeadlineIsAnswered(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		if at, ok := t.Deadline(); ok {
			t.Errorf("Deadline() = %v", at)
		}
	})
}

func TestParallelTestsHaveTheirOwnClocks(t *testing.T) {
	for i := range 4 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			detent.Run(t, func(t *detent.T) {
				t.Go(func(context.Context) { time.Sleep(time.Duration(i) * time.Hour) })
				t.Drain()
				wantElapsed(t, time.Duration(i)*time.Hour)
			})
		})
	}
}

func TestAPlainGoroutineMayUseVerbsAsTheTestEnds(t *testing.T) {
	var j journal[string]
	detent.Run(t, func(t *detent.T) {
		go func() {
			<-t.Context().Done()
			t.Go(func(context.Context) { j.add("task") })
			t.Drain()
			t.Settle()
			t.Settle()
			j.add("settled")
		}()
	})
	j.want(t, "task", "settled")
}

func TestTasksThatDrainEndLatestFirst(t *testing.T) {
	var j journal[int]
	detent.Run(t, func(t *detent.T) {
		t.Go(func(context.Context) { time.Sleep(time.Second) })
		for i := range 3 {
			t.EagerDispatcher().Go(func() {
				t.Drain()
				j.add(i)
			})
		}
	})
	j.want(t, 2, 1, 0)
}
