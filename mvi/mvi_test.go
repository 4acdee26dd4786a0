package mvi_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/mvi"
)

func increment(n int) int { return n + 1 }

func TestObserversSeeEveryStateInOrder(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		//detent:ignore realtime the code must also hold on a production dispatcher
		c := mvi.New[int, string](t.Context(), 0, dispatch.Goroutines())
		var seen []int
		stop := c.Observe(mvi.Observer[int, string]{State: func(n int) { seen = append(seen, n) }})
		for range 3 {
			c.Intent(func(ctx context.Context) error { c.Reduce(ctx, increment); return nil })
		}
		t.Settle()
		stop()
		if c.Reduce(t.Context(), increment); fmt.Sprint(seen) != "[0 1 2 3]" {
			t.Errorf("got %v", seen)
		}
	})
}

func TestStatesSkipsToTheLatest(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		c := mvi.New[int, string](t.Context(), 0, t.Dispatcher())
		var seen []int
		t.Go(func(ctx context.Context) {
			for n := range c.States(ctx) {
				seen = append(seen, n)
				time.Sleep(time.Second)
			}
		})
		t.Settle()
		for range 3 {
			c.Reduce(t.Context(), increment)
		}
		t.Advance(time.Minute)
		c.Close()
		if t.Drain(); fmt.Sprint(seen) != "[0 3]" {
			t.Errorf("got %v", seen)
		}
	})
}

func TestCloseWaitsAndSilencesIntents(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		c := mvi.New[int, string](t.Context(), 0, t.Dispatcher())
		c.Intent(func(context.Context) error {
			time.Sleep(time.Second)
			c.Reduce(context.Background(), increment)
			return nil
		})
		t.Settle()
		c.Close()
		if c.State() != 0 || len(c.Jobs()) != 0 || t.Elapsed() != time.Second {
			t.Errorf("state %d, %d jobs, at %v", c.State(), len(c.Jobs()), t.Elapsed())
		}
	})
}

func Example() {
	c := mvi.New[int, string](context.Background(), 0, dispatch.Goroutines())
	defer c.Close()
	<-c.Intent(func(ctx context.Context) error {
		c.Reduce(ctx, increment)
		c.Post(ctx, "saved")
		return nil
	}).Done()

	// A side effect waits for its first observer.
	c.Observe(mvi.Observer[int, string]{
		State:  func(n int) { fmt.Println("state", n) },
		Effect: func(toast string) { fmt.Println("toast", toast) },
	})
	// Output:
	// state 1
	// toast saved
}
