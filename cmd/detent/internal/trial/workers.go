package trial

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// ForEach calls work for each of items, on at most workers goroutines. It stops at the first error.
func ForEach[T any](ctx context.Context, workers int, items []T, work func(ctx context.Context, index int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for index, item := range items {
		if ctx.Err() != nil {
			group.Go(func() error { return context.Cause(ctx) })
			break
		}
		group.Go(func() error { return work(ctx, index, item) })
	}
	return group.Wait()
}

// SplitDeadline returns the deadline of the item that [ForEach] starts now, if all
// must end by deadline and remaining items are still to start, this one included.
func SplitDeadline(deadline time.Time, workers, remaining int) time.Time {
	return time.Now().Add(time.Until(deadline) / time.Duration((remaining+workers-1)/workers))
}
