package virtual

import (
	"fmt"
	"math/rand"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Steps alone move the clock past these timers, at times just as the last goroutine blocks.
func TestQuickShortTiedTimers(t *testing.T) {
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for i := range 5000 {
				time.Sleep(time.Duration(1+i%2) * time.Microsecond)
			}
		})
	}
	wg.Wait()
}

func TestPlanRunsTestsItself(t *testing.T) {
	runs := 0
	all := func(string, string) (bool, error) { return true, nil }
	if !testing.RunTests(all, []testing.InternalTest{{Name: "Inner", F: func(*testing.T) { runs++ }}}) || runs != 1 {
		t.Errorf("the inner test ran %d times", runs)
	}
}

func TestPlanParallel(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() { t.Log() })
	}
	wg.Wait()
}

var seededByTheClock = rand.New(rand.NewSource(time.Now().UnixNano()))

func TestPlanDrawsFromTheClock(t *testing.T) {
	for range seededByTheClock.Intn(1000) {
		t.Log()
	}
}

func TestPlanSkips(t *testing.T) {
	t.Run("always", func(t *testing.T) { t.Skip() })
	t.Run("sometimes", func(t *testing.T) {
		if rand.Intn(8) == 0 {
			synctest.Test(t, func(t *testing.T) { t.Skip() })
		}
	})
}

// TestPlanParallelLimit fails if more than 4 subtests run at once.
func TestPlanParallelLimit(t *testing.T) {
	var running atomic.Int32
	for range 8 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			if running.Add(1) > 4 && os.Getenv("EXPECT_FAILURE") != "" {
				t.Error("more than 4 subtests are running")
			}
			time.Sleep(time.Second)
			running.Add(-1)
		})
	}
}

func listKeys() (keys string) {
	for key := range map[string]bool{"a": true, "b": true, "c": true, "d": true, "e": true, "f": true, "g": true, "h": true} {
		keys += key
	}
	return keys
}

func describeDraws() string {
	return fmt.Sprint(listKeys(), listKeys(), listKeys(), " ", rand.Uint64())
}

var startupDraws = describeDraws()

func TestPlanPrintsDraws(t *testing.T) {
	fmt.Println("startup", startupDraws)
	fmt.Println("test", describeDraws())
	synctest.Test(t, func(*testing.T) { fmt.Println("bubble", describeDraws()) })
	var group sync.WaitGroup
	for i := range 3 {
		group.Go(func() { fmt.Print(i) })
	}
	group.Wait()
	fmt.Println()
}
