package mvi_test

import (
	"context"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/mvi"
)

func TestCloseEndsJobsOnAStoppedLoop(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		c := mvi.New[int, string](t.Context(), 0, dispatch.NewLoop()) //detent:ignore realtime only a production loop can stop
		c.Intent(func(context.Context) error { return nil })
		c.Close()
		if jobs := c.Jobs(); len(jobs) != 0 {
			t.Errorf("%d jobs are left, expected 0", len(jobs))
		}
	})
}

func TestCloseAndStopFromAnObserverOfAnIntent(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		c := mvi.New[int, string](t.Context(), 0, t.Dispatcher())
		var stop func()
		stop = c.Observe(mvi.Observer[int, string]{Effect: func(string) {
			stop()
			c.Close()
		}})
		<-c.Intent(func(ctx context.Context) error {
			c.Post(ctx, "quit")
			if ctx.Err() == nil {
				t.Error("Close did not cancel the intent")
			}
			c.Close()
			return nil
		}).Done()
	})
}

func TestStopWaitsForTheRunningObserver(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		c := mvi.New[int, string](t.Context(), 0, t.Dispatcher())
		stop := c.Observe(mvi.Observer[int, string]{Effect: func(string) { time.Sleep(time.Second) }})
		t.Go(func(ctx context.Context) { c.Post(ctx, "slow") })
		t.Settle()
		stop()
		if t.Elapsed() != time.Second {
			t.Errorf("stop returned at %v, expected 1s", t.Elapsed())
		}
	})
}
