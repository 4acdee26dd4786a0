// Tests that wait for something outside the bubble which gives no sign beforehand.
package external

import (
	"os"
	"sync/atomic"
	"testing"
	"time"
)

var timerFired, sleeperWoke atomic.Bool

func init() {
	if os.Getenv("SLOW_TIMERS") != "" {
		time.AfterFunc(1200*time.Millisecond, func() { timerFired.Store(true) })
		go func() {
			time.Sleep(1500 * time.Millisecond)
			sleeperWoke.Store(true)
		}()
	}
}

func waitUntil(t *testing.T, condition func() bool) {
	for start := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("timed out")
		}
	}
}

func TestSlowAfterFunc(t *testing.T) { waitUntil(t, timerFired.Load) }
func TestSlowSleeper(t *testing.T)   { waitUntil(t, sleeperWoke.Load) }

func TestThreadClosesChannel(t *testing.T) {
	done := make(chan int)
	callbacks <- func() { close(done) }
	startThread()
	select {
	case <-done:
	case <-time.After(time.Minute):
		t.Fatal("timed out")
	}
}

func TestThreadSetsFlag(t *testing.T) {
	var done atomic.Bool
	callbacks <- func() { done.Store(true) }
	startThread()
	waitUntil(t, done.Load)
}

func TestCallWithoutThread(*testing.T) {
	callC()
	time.Sleep(24 * time.Hour)
}
