package detent_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/entropy"
)

// retry is ordinary code: nothing in it is injected but its policy.
func retry(wait func(failures int) time.Duration, f func() error) error {
	for failures := 0; ; failures++ {
		if err := f(); err == nil || failures == 3 {
			return err
		}
		time.Sleep(wait(failures))
	}
}

func doubling(failures int) time.Duration { return time.Second << failures }

func failsThrice() func() error {
	calls := 0
	return func() error {
		if calls++; calls <= 3 {
			return errors.New("unavailable")
		}
		return nil
	}
}

func TestRetryLadderTakesSevenSeconds(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		if err := retry(doubling, failsThrice()); err != nil {
			t.Fatal(err)
		}
		wantElapsed(t, 7*time.Second)
	})
}

func TestBrokenLadder(t *testing.T) {
	failing(t, func(t *detent.T) {
		var done atomic.Bool
		t.Go(func(context.Context) {
			done.Store(retry(func(int) time.Duration { return time.Second }, failsThrice()) == nil)
		})
		t.Threshold(7*time.Second, done.Load) // @threshold
	})
}

func TestSeededJitterRepeats(t *testing.T) {
	ladder := func() (total time.Duration) {
		detent.Run(t, func(t *detent.T) {
			jittered := func(n int) time.Duration { return entropy.Jitter(t.Rand(), doubling(n), 0.25) }
			if err := retry(jittered, failsThrice()); err != nil {
				t.Fatal(err)
			}
			total = t.Elapsed()
		})
		return total
	}
	first, second := ladder(), ladder()
	if first != second || first == 7*time.Second || first < 5250*ms || first > 8750*ms {
		t.Errorf("the ladder took %v and then %v; want the same time twice, within a quarter of 7s", first, second)
	}
}

// jitters pins a ladder to the waits that a seed gives, if the code draws from that seed too.
func jitters(codesSeed uint64) func(*detent.T) {
	return func(t *detent.T) {
		ladder := func(seed uint64) func(int) time.Duration {
			r := entropy.Seeded(seed)
			return func(n int) time.Duration { return entropy.Jitter(r, doubling(n), 0.25) }
		}
		var done atomic.Bool
		t.Go(func(context.Context) { done.Store(retry(ladder(codesSeed), failsThrice()) == nil) })
		want := ladder(1)
		t.Threshold(want(0)+want(1)+want(2), done.Load) // @jitter
	}
}

func TestSeededJitterIsExact(t *testing.T) { detent.Run(t, jitters(1)) }

func TestJitterFromAnotherSource(t *testing.T) { failing(t, jitters(2)) }

// A searchBox searches once typing has paused.
type searchBox struct {
	clock    clock.Clock
	pause    time.Duration
	timer    *clock.Timer
	searches journal[string]
}

func (b *searchBox) typed(text string) {
	if b.timer != nil {
		b.timer.Stop()
	}
	b.timer = b.clock.AfterFunc(b.pause, func() { b.searches.add(text) }) // @timer
}

func (b *searchBox) searched() bool { return len(b.searches.all()) > 0 }

func debounces(pause time.Duration) func(*detent.T) {
	return func(t *detent.T) {
		box := &searchBox{clock: t.Clock(), pause: pause}
		for _, text := range []string{"g", "go", "gop"} {
			t.Advance(100 * ms)
			box.typed(text)
		}
		t.Threshold(300*ms, box.searched) // @debounce
		t.Drain()
		box.searches.want(t, "gop")
	}
}

func TestDebounce(t *testing.T) { detent.Run(t, debounces(300*ms)) }

func TestBrokenDebounce(t *testing.T) {
	for name, pause := range map[string]time.Duration{"early": 299 * ms, "late": 301 * ms, "never": time.Hour, "none": 0} {
		t.Run(name, func(t *testing.T) { failing(t, debounces(pause)) })
	}
}

func TestThresholdSeesBareTimers(t *testing.T) {
	for name, pause := range map[string]time.Duration{"early": 299 * ms, "late": 301 * ms, "nanosecond": 300*ms - 1} {
		t.Run(name, func(t *testing.T) { // @subtest
			failing(t, func(t *detent.T) {
				fired := make(chan bool, 1)
				time.AfterFunc(pause, func() { fired <- true })
				t.Threshold(300*ms, func() bool { return len(fired) > 0 }) // @bare
			})
		})
	}
}

func collects(start func(t *detent.T, collector func(context.Context))) func(*detent.T) {
	return func(t *detent.T) {
		states := make(chan string)
		var seen journal[string]
		start(t, func(ctx context.Context) { // @start
			for {
				select { // @select
				case state := <-states:
					seen.add(state)
				case <-ctx.Done():
					return
				}
			}
		})
		states <- "idle"
		t.Go(func(context.Context) {
			time.Sleep(time.Second)
			states <- "pressed"
		})
		t.Drain()
		seen.want(t, "idle", "pressed")
	}
}

func TestBackgroundCollector(t *testing.T) { detent.Run(t, collects((*detent.T).Background)) }

func TestCollectorInTheForeground(t *testing.T) { failing(t, collects((*detent.T).Go)) }

func TestTheQueuedDispatcherWaitsAndTheEagerOneDoesNot(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var j journal[string]
		t.Dispatcher().Go(func() { j.add("queued") })
		t.EagerDispatcher().Go(func() {
			j.add("eager")
			t.EagerDispatcher().Go(func() { j.add("nested") })
			j.add("after nested")
			time.Sleep(time.Second)
			j.add("woken")
		})
		j.want(t, "eager", "nested", "after nested")
		t.Settle()
		j.want(t, "eager", "nested", "after nested", "queued")
		t.Drain()
		j.want(t, "eager", "nested", "after nested", "queued", "woken")
	})
}

// The eager dispatcher hides this bug, and the queued one shows it.
func assumesItsTaskHasRun(d func(*detent.T) dispatch.Dispatcher) func(*detent.T) {
	return func(t *detent.T) {
		var loaded journal[string]
		d(t).Go(func() { loaded.add("settings") })
		loaded.want(t, "settings") // @assume
	}
}

func TestEagerHidesAnAssumption(t *testing.T) {
	detent.Run(t, assumesItsTaskHasRun((*detent.T).EagerDispatcher))
}

func TestQueuedShowsAnAssumption(t *testing.T) {
	failing(t, assumesItsTaskHasRun((*detent.T).Dispatcher))
}

func TestTheSetSharesOneQueue(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		set := t.Dispatchers()
		var j journal[int]
		for i, d := range []dispatch.Dispatcher{set.Main, set.IO, set.Main, set.Compute, t.Dispatcher()} {
			d.Go(func() { j.add(i) })
		}
		t.Settle()
		wantOrder(t, j.all(), 0, 1, 2, 3, 4)

		got, err := dispatch.Call(t.Context(), set.IO, func(context.Context) (int, error) {
			time.Sleep(30 * time.Second)
			return 7, nil
		})
		if got != 7 || err != nil {
			t.Errorf("Call() = %v, %v", got, err)
		}
		wantElapsed(t, 30*time.Second)
	})
}

func TestMainIsSerial(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var order []int // no lock: Main is the lock
		for i := range 3 {
			t.Dispatchers().Main.Go(func() {
				time.Sleep(time.Duration(3-i) * time.Second)
				order = append(order, i)
			})
		}
		t.Drain()
		if !slices.Equal(order, []int{0, 1, 2}) {
			t.Errorf("got %v", order)
		}
		wantElapsed(t, 6*time.Second)
	})
}

func TestBackgroundDispatcher(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var wg sync.WaitGroup
		stop := make(chan struct{})
		wg.Add(1)
		t.BackgroundDispatcher().Go(func() {
			t.Dispatcher().Go(func() { // inherits the background
				defer wg.Done()
				<-stop
			})
		})
		t.Cleanup(func() {
			close(stop)
			wg.Wait()
		})
		t.Drain()
	})
}

func TestRandAndIDsFollowTheName(t *testing.T) {
	draw := func(t *testing.T, numbers int) (id string) {
		detent.Run(t, func(t *detent.T) {
			for range numbers {
				t.Rand().Uint64()
			}
			if id = t.IDs().Next(); id == t.IDs().Next() {
				t.Error("an identifier came twice")
			}
		})
		return id
	}
	id := draw(t, 0)
	if again := draw(t, 5); again != id {
		t.Errorf("got %s, then %s", id, again)
	}
	t.Run("other", func(t *testing.T) {
		if draw(t, 0) == id {
			t.Error("two tests got the same identifier")
		}
	})
}
