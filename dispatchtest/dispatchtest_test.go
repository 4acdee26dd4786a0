package dispatchtest_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/dispatchtest"
	"github.com/detent/detent/internal/failtest"
)

func TestSetMainRestoresItself(t *testing.T) {
	var outer sync.WaitGroup
	dispatchtest.SetMain(t, &outer)
	var runs atomic.Int32
	detent.Run(t, func(t *detent.T) {
		dispatchtest.SetMain(t, t.Dispatchers().Main)
		dispatch.Main().Go(func() { runs.Add(1) })
		if runs.Load() != 0 {
			t.Error("the task was not queued")
		}
	})
	dispatch.Main().Go(func() { runs.Add(1) })
	if outer.Wait(); runs.Load() != 2 {
		t.Errorf("%d tasks ran, want 2", runs.Load())
	}
}

func TestSetMainRefusesParallelTests(t *testing.T) {
	failtest.Golden(t, func(t *testing.T) {
		t.Parallel()
		detent.Run(t, func(t *detent.T) {
			dispatchtest.SetMain(t, t.Dispatcher()) // @set
		})
	})
}
