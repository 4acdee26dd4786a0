package elapsed

import (
	"testing"
	"testing/synctest"
	clock "time"

	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/testify/assert"
)

func TestFlagged(t *testing.T) {
	start := clock.Now()
	if took := clock.Since(start); took < 0 || took > clock.Second { // want `a limit on real elapsed time .* \(elapsed\)`
		t.Errorf("took %v", took)
	}
	end := clock.Now()
	if 2 < end.Sub(start).Seconds() { // want "real elapsed"
		t.Fatal("slow")
	}
	if clock.Now().After(start.Add(clock.Second)) { // want "real elapsed"
		t.Fatal("expired")
	}
	took := clock.Since(start)
	assert.Less(t, took, clock.Second)                 // want "real elapsed"
	assert.Greaterf(t, clock.Second, took, "slow")     // want "real elapsed"
	assert.True(t, took <= clock.Second)               // want "real elapsed"
	assert.InDelta(t, 100, float64(took), 5)           // want "real elapsed"
	assert.WithinDuration(t, end, start, clock.Second) // want "real elapsed"
	new(assert.Assertions).Less(took, clock.Second)    // want "real elapsed"
}

func TestLeft(t *testing.T) {
	start := clock.Now()
	if clock.Since(start) < clock.Second {
		t.Error("a lower limit")
	}
	assert.Less(t, clock.Second, clock.Since(start))
	if clock.Since(start) > clock.Minute {
		t.Error("a guard against a hang")
	}
	if clock.Since(start) > clock.Second {
		t.Log("no verdict")
	}
	for testing.Short() {
		if clock.Since(start) > clock.Second {
			t.Fatal("the deadline of a poll")
		}
	}
	if clock.Unix(2, 0).Sub(clock.Unix(1, 0)) > clock.Second {
		t.Error("no clock is read")
	}
	assert.WithinDuration(t, start.Add(clock.Hour), clock.Unix(1, 0), clock.Second)
	lifetime, _ := clock.ParseDuration("1h")
	assert.WithinDuration(t, clock.Now(), start, lifetime)
	synctest.Test(t, func(t *testing.T) {
		assert.Less(t, clock.Since(start), clock.Second)
	})
}

func TestPollWithLabel(t *testing.T) {
	start := clock.Now()
again:
	if clock.Since(start) > clock.Second {
		t.Fatal("gave up")
	}
	goto again
}
