package clock_test

import (
	"context"
	"fmt"
	"time"

	"github.com/detent/detent/clock"
	"github.com/detent/detent/clocktest"
)

func Example() {
	// Production passes clock.Real().
	poll := func(ctx context.Context, c clock.Clock) {
		ctx, cancel := c.WithTimeout(ctx, 25*time.Second)
		defer cancel()
		start := c.Now()
		for now := range c.Ticks(ctx, 10*time.Second) {
			fmt.Println("poll at", now.Sub(start))
		}
	}
	poll(context.Background(), clocktest.NewImmediate())
	// Output:
	// poll at 10s
	// poll at 20s
}
