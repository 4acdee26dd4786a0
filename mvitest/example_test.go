package mvitest_test

import (
	"context"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/mvi"
	"github.com/detent/detent/mvitest"
)

func Example() {
	detent.Run(t, func(t *detent.T) {
		c := mvi.New[State, Toast](t.Context(), State{}, t.Dispatcher())
		m := mvitest.New(t, c)
		c.Intent(func(ctx context.Context) error {
			c.Reduce(ctx, func(s State) State { s.Busy = true; return s })
			time.Sleep(3 * time.Second)
			c.Post(ctx, "synced")
			return nil
		})
		m.ExpectState(func(s *State) { s.Busy = true })
		m.AwaitEffect("synced")
	})
}

// t stands for the test that an example is part of.
var t *testing.T

func TestExamples(test *testing.T) {
	t = test
	defer func() { t = nil }()
	Example()
}
