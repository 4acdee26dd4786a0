package trace

import (
	"testing"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

func TestIODelayEndsAtTheFailure(t *testing.T) {
	steps := Trace{
		{Event: choose.Stalled, Kind: wire.StepIO, Goroutine: 2, Site: "commit.go:1"},
		{Kind: wire.StepExpiry, Site: "sleep.go:1"},
		{Kind: wire.StepIO, Goroutine: 1, Site: "read.go:1"},
		{Goroutine: 1, Site: "driver@v1.0.0/conn.go:1"},
		{Event: choose.Failed, Goroutine: 1},
		{Kind: wire.StepIO, Goroutine: 1, Site: "cleanup.go:1"},
	}
	if d, _ := steps.FindIODelay(); d.Delayed.Site != "commit.go:1" || d.Expiry.Site != "sleep.go:1" || d.Overtaking.Site != "read.go:1" {
		t.Errorf("got %+v, expected the commit, the sleep and the read", d)
	}
}

func TestWaitsOnRealTimeAreCounted(t *testing.T) {
	steps := Trace{
		{Event: choose.Blocked, Goroutine: 1, Op: "chan receive", Site: "after.go:1"},
		{Event: choose.Blocked, Goroutine: 1, Op: "IO wait", Site: "read.go:1", Elapsed: time.Second},
		{Event: choose.Blocked, Goroutine: 1, Kind: wire.StepSleep, Elapsed: 3 * time.Second},
		{Event: choose.Ended, Goroutine: 1, Elapsed: 7 * time.Second},
	}
	if waits, sleeps := steps.SumWaits(), steps.SumSleeps(); waits != time.Second || sleeps != 4*time.Second {
		t.Errorf("SumWaits = %v and SumSleeps = %v, expected 1s and 4s", waits, sleeps)
	}
}
