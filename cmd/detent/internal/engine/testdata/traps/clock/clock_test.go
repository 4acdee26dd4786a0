// Tests that pass only if no reading of the clock precedes an earlier one. READERS
// lists who else reads it: init, main (TestMain) and poller (a goroutine from TestMain).
package clock

import (
	"log"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	mu     sync.Mutex
	latest time.Time
)

func readClock() {
	mu.Lock()
	defer mu.Unlock()
	now := time.Now()
	if now.Before(latest) || now.UnixNano() < latest.UnixNano() && !latest.IsZero() || time.Since(now) < 0 {
		log.Fatalf("the clock went from %v to %v", latest, now)
	}
	latest = now
}

func isReader(name string) bool { return strings.Contains(os.Getenv("READERS"), name) }

func init() {
	if isReader("init") {
		readClock()
	}
}

func TestMain(m *testing.M) {
	if isReader("main") {
		readClock()
	}
	if isReader("poller") {
		go func() {
			for range time.Tick(100 * time.Microsecond) {
				readClock()
			}
		}()
	}
	m.Run()
	readClock()
}

func readKernelClock() time.Time {
	var now syscall.Timeval
	syscall.Gettimeofday(&now)
	return time.Unix(now.Unix())
}

var runs int

// TestStart must run first. Later runs may be ahead only by the time that they slept.
func TestStart(t *testing.T) {
	readClock()
	if ahead := latest.Round(0).Sub(readKernelClock()); ahead > time.Millisecond && (runs == 0 || isReader("init") || isReader("main")) {
		t.Errorf("the clock is %v ahead", ahead)
	}
	runs++
}

func TestSleep(t *testing.T) {
	readClock()
	if !isReader("poller") {
		time.Sleep(time.Hour)
	}
	time.Sleep(2 * time.Millisecond)
	t.Run("subtest", func(*testing.T) { readClock() })
}

func TestParallel(t *testing.T) {
	readClock()
	t.Parallel()
	readClock()
}

func checkRealSleep(t *testing.T) {
	readClock()
	start := time.Now()
	time.Sleep(2 * time.Millisecond)
	if elapsed := time.Since(start); elapsed < 2*time.Millisecond {
		t.Errorf("a sleep of 2ms took %v", elapsed)
	}
	if deadline, _ := t.Deadline(); time.Until(deadline) <= 0 {
		t.Errorf("the deadline %v has passed", deadline)
	}
}

func TestRealTime(t *testing.T) { checkRealSleep(t) }

func TestRealTimeParallel(t *testing.T) {
	t.Parallel()
	checkRealSleep(t)
}

func TestCrash(*testing.T) { panic("crash") }
