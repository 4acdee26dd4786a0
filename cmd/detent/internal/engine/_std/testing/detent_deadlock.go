// The end of a process whose tests have deadlocked in virtual mode.

package testing

import (
	"cmp"
	"fmt"
	"internal/detent/sim"
	"os"
	"slices"
	"time"
)

// How long one cleanup may take after a deadlock, on each clock.
const (
	simCleanupVirtualTimeout = 10 * time.Minute
	simCleanupRealTimeout    = 30 * time.Second
)

// simExitOnDeadlock reports the deadlock, runs the cleanups of the running tests,
// subtests first, and exits.
func simExitOnDeadlock() {
	reason, goroutines, running := sim.DescribeDeadlock()
	fmt.Fprint(os.Stderr, simListing("deadlock: "+reason, goroutines))

	var tests []*T
	for _, test := range running {
		tests = append(tests, (*T)(test))
	}
	slices.SortFunc(tests, func(a, b *T) int { return cmp.Or(cmp.Compare(b.level, a.level), cmp.Compare(a.name, b.name)) })
	// A cleanup may unblock a test, which must not then run the others out of order.
	cleanups := make([][]func(), len(tests))
	for i, t := range tests {
		t.Fail()
		cleanups[i] = t.simTakeCleanups()
	}
	for i, t := range tests {
		t.cancelCtx()
		for pending := cleanups[i]; len(pending) > 0; {
			last := len(pending) - 1
			t.simRunCleanup(pending[last])
			pending = append(pending[:last], t.simTakeCleanups()...)
		}
	}
	os.Exit(2)
}

func (t *T) simTakeCleanups() (cleanups []func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	cleanups, t.cleanups = t.cleanups, nil
	return cleanups
}

// simRunCleanup returns once cleanup has ended in any way, or has timed out.
func (t *T) simRunCleanup(cleanup func()) {
	done, realTimeout := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if value := recover(); value != nil {
				fmt.Fprintf(os.Stderr, "detent: a cleanup of %s panicked after the deadlock: %v\n", t.name, value)
			}
		}()
		cleanup()
	}()
	sim.Outside(func() {
		time.Sleep(simCleanupRealTimeout)
		close(realTimeout)
	})
	select {
	case <-done:
		return
	case <-time.After(simCleanupVirtualTimeout):
	case <-realTimeout:
	}
	fmt.Fprintf(os.Stderr, "detent: a cleanup of %s is blocked too; running the remaining cleanups\n", t.name)
}

// simBlockAfterDeadlock stops a test that a cleanup has unblocked from reporting a
// result, or from starting another test.
//
//go:norace
func simBlockAfterDeadlock() {
	if sim.Deadlocked {
		select {}
	}
}
