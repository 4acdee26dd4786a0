package clocktest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/clocktest"
)

func ExampleManual() {
	detent.Run(t, func(t *detent.T) {
		c := clocktest.NewManual(t)
		t.Go(func(ctx context.Context) { _ = c.Sleep(ctx, time.Minute) })
		c.Advance(59 * time.Second)
		if pending := c.Pending(); len(pending) != 1 {
			t.Errorf("want one sleeper, got %v", pending)
		}
		c.Advance(time.Second)
		c.ExpectIdle()
	})
}

func ExampleImmediate() {
	c := clocktest.NewImmediate()
	for range 3 {
		_ = c.Sleep(context.Background(), time.Hour)
	}
	fmt.Println(c.Elapsed())
	// Output: 3h0m0s
}

// t stands for the test that an example is part of.
var t *testing.T

func TestExamples(test *testing.T) {
	t = test
	defer func() { t = nil }()
	ExampleManual()
}
