package detent_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/detent/detent"
)

// fetchWithBackoff gives up after waiting for 1, 2 and 4 seconds.
func fetchWithBackoff(ctx context.Context) {
	for wait := time.Second; wait <= 4*time.Second && ctx.Err() == nil; wait *= 2 {
		time.Sleep(wait)
	}
}

func TestRetry(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		fetchWithBackoff(t.Context()) // ordinary code: time.Sleep, context, go
		if t.Elapsed() != 7*time.Second {
			t.Errorf("gave up after %v", t.Elapsed())
		}
	})
}

func ExampleRun() {
	detent.Run(t, func(t *detent.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		<-ctx.Done() // takes no real time
		if t.Elapsed() != time.Hour {
			t.Errorf("timed out after %v", t.Elapsed())
		}
	})
}

func ExampleT_Advance() {
	detent.Run(t, func(t *detent.T) {
		ticks := 0
		t.Background(func(ctx context.Context) {
			for range t.Clock().Ticks(ctx, time.Second) {
				ticks++
			}
		})
		t.Advance(3 * time.Second) // what is due at the target runs too
		if ticks != 3 {
			t.Errorf("%d ticks", ticks)
		}
	})
}

func ExampleT_Drain() {
	detent.Run(t, func(t *detent.T) {
		t.Go(fetchWithBackoff)
		t.Go(fetchWithBackoff)
		t.Drain()
		if t.Elapsed() != 7*time.Second {
			t.Errorf("both were done after %v", t.Elapsed())
		}
	})
}

func ExampleT_Threshold() {
	detent.Run(t, func(t *detent.T) {
		box := &searchBox{clock: t.Clock(), pause: 300 * time.Millisecond}
		box.typed("go")
		t.Threshold(300*time.Millisecond, box.searched)
	})
}

func ExampleT_Dispatcher() {
	detent.Run(t, func(t *detent.T) {
		loaded := false
		t.Dispatcher().Go(func() { loaded = true })
		if loaded {
			t.Error("a queued task ran before the body blocked")
		}
		t.Settle()
		if !loaded {
			t.Error("Settle left a task in the queue")
		}
	})
}

func ExampleEventually() {
	ready := filepath.Join(t.TempDir(), detent.Unique("ready_"))
	go func() { _ = os.Mkdir(ready, 0o777) }() // as another process might
	detent.Eventually(t, func() error {
		_, err := os.Stat(ready)
		return err
	})
}

// t stands for the test that an example is part of.
var t *testing.T

func TestExamples(test *testing.T) {
	t = test
	defer func() { t = nil }()
	ExampleRun()
	ExampleT_Advance()
	ExampleT_Drain()
	ExampleT_Threshold()
	ExampleT_Dispatcher()
	ExampleEventually()
}
