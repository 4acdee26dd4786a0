package streamtest_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/failtest"
	"github.com/detent/detent/streamtest"
)

// countdown sends n, …, 1, a second apart, and closes its channel.
func countdown(t *detent.T, n int) <-chan int {
	c := make(chan int)
	t.Background(func(ctx context.Context) {
		defer close(c)
		for ; n > 0 && t.Clock().Sleep(ctx, time.Second) == nil; n-- { // @sleep
			select {
			case c <- n:
			case <-ctx.Done():
			}
		}
	})
	return c
}

func breaks(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, io.ErrUnexpectedEOF) }

func TestChannel(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := streamtest.Chan(t, countdown(t, 5))
		s.ExpectNoEvents()
		t.Advance(2 * time.Second)
		s.Expect(5, 4)
		s.Await(3)
		s.Skip(1)
		if got := s.AwaitItem(); got != 1 || t.Elapsed() != 5*time.Second {
			t.Errorf("got %d at %v", got, t.Elapsed())
		}
		s.AwaitEnd()
	})
}

func TestCollectingStartsAtOnce(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		c := make(chan string)
		s := streamtest.Chan(t, c)
		select {
		case c <- "dropped unless somebody listens":
		default:
		}
		s.Expect("dropped unless somebody listens")
	})
}

func TestIterators(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		letters := streamtest.Seq(t, slices.Values([]string{"a", "b"}))
		letters.Expect("a", "b")
		letters.ExpectEnd()

		broken := streamtest.SeqErr(t, breaks)
		broken.Expect(1)
		if err := broken.ExpectError(); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %v", err)
		}

		ticks := streamtest.Seq(t, t.Clock().Ticks(t.Context(), time.Second))
		ticks.Await(time.Now().Add(time.Second)) // its end, by cancellation, is no leftover
	})
}

func TestAnEndlessGeneratorPauses(t *testing.T) {
	if testing.Short() {
		t.Skip("collects 65,536 items")
	}
	detent.Run(t, func(t *detent.T) {
		s := streamtest.Seq(t, func(yield func(int) bool) {
			for i := 0; yield(i); {
				i++
			}
		})
		s.Expect(0, 1, 2)
		if rest := s.CancelAndIgnore(); len(rest) != 1<<16 || rest[0] != 3 {
			t.Errorf("%d items were left", len(rest))
		}
	}, detent.Timeout(0))
}

func TestCallbackItemsAreSnapshots(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := streamtest.New[[]byte](t)
		buffer := make([]byte, 1)
		for _, buffer[0] = range []byte("abc") {
			s.Add(buffer)
		}
		s.Expect([]byte("a"))
		if got := s.Latest(); string(got) != "c" {
			t.Errorf("Latest() = %q", got)
		}
		time.AfterFunc(time.Second, func() { s.Close(io.EOF) })
		if err := s.AwaitError(); !errors.Is(err, io.EOF) {
			t.Errorf("got %v", err)
		}
	})
}

func TestFailures(t *testing.T) {
	for name, body := range map[string]func(*detent.T){
		"leftovers": func(t *detent.T) {
			streamtest.Seq(t, slices.Values([]int{1})).Named("numbers").Cancel() // @leftovers
		},
		"in-a-task": func(t *detent.T) {
			t.Go(func(context.Context) { streamtest.New[int](t).Add(1) }) // @task
		},
		"early": func(t *detent.T) {
			streamtest.Chan(t, countdown(t, 1)).Expect(1) // @early
		},
		"wrong": func(t *detent.T) {
			s := streamtest.Chan(t, countdown(t, 2))
			s.Await(3) // @item
			t.Advance(time.Second)
			s.ExpectNoEvents() // @none
			s.AwaitItem()      // @over
		},
		"skip": func(t *detent.T) {
			streamtest.Chan(t, countdown(t, 2)).Skip(3) // @skip
		},
		"nil": func(t *detent.T) {
			streamtest.Chan[int](t, nil).ExpectNoEvents() // @nil
		},
		"open": func(t *detent.T) {
			streamtest.Chan(t, make(chan int)).AwaitEnd() // @open
		},
		"never": func(t *detent.T) {
			streamtest.New[int](t).Await(1) // @never
		},
		"latest": func(t *detent.T) {
			streamtest.SeqErr(t, breaks).Latest() // @latest
		},
		"no-latest": func(t *detent.T) {
			streamtest.New[int](t).Latest() // @nothing
		},
		"closed": func(t *detent.T) {
			s := streamtest.New[int](t)
			s.Close(nil)
			s.Add(1) // @add
			s.ExpectEnd()
		},
		"elsewhere": func(t *detent.T) {
			streamtest.SeqErr(t, breaks) // @broken
			t.Fatal("something else failed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failtest.Golden(t, func(t *testing.T) { detent.Run(t, body) }) // @run
		})
	}
}
