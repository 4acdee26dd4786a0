package detent

import (
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/detent/detent/internal/bubble"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/stacks"
)

var errFalse = errors.New("the condition is false")

// Eventually calls condition until it returns true or nil, and stops the test if
// it has not by the [Timeout]. The failure shows the last error. It is for what
// no bubble can hold: a real server, a child process, a file.
//
// The condition runs on the caller's goroutine: at once, then at intervals that
// grow to 100 ms, and a last time after the limit, so a pause of the whole
// machine cannot fail the test. Inside a bubble, these times are virtual.
func Eventually[C func() bool | func() error](t testing.TB, condition C, opts ...Option) {
	t.Helper()
	limit := configure(t, opts).timeout
	check, ok := any(condition).(func() error)
	if !ok {
		holds, _ := any(condition).(func() bool)
		check = func() error {
			if !holds() {
				return errFalse
			}
			return nil
		}
	}
	start, pause := time.Now(), 100*time.Microsecond
	for tries := 1; ; tries++ {
		last := limit > 0 && time.Since(start) >= limit
		err := check()
		if err == nil {
			return
		}
		if last {
			t.Fatalf("detent: gave up after %v and %d tries: %v", limit, tries, err)
		}
		time.Sleep(pause)
		pause = min(pause+pause/2, 100*time.Millisecond)
	}
}

// The token is drawn at start-up, because the engine seeds crypto/rand inside a bubble.
var (
	processToken = strings.ToLower(rand.Text()[:13])
	uniqueCount  atomic.Uint64
)

// Unique returns prefix followed by some 14 lower-case letters and digits that
// differ on every call, run and machine, under any seed. Use it to name state
// that outlives the test or is shared with other runs, such as a row or a bucket.
func Unique(prefix string) string {
	race.Disable() // the counter must not order its callers
	defer race.Enable()
	return prefix + processToken + strconv.FormatUint(uniqueCount.Add(1), 36)
}

// OnFailure calls capture once if the test fails or panics, in time to look at
// what the cleanups will destroy. Several captures run last added first.
//
// With a [T], capture runs before t.Context() is cancelled and before any
// cleanup. Package testing has no such hook, so with any other t it runs as a
// cleanup, ahead of those already registered: call OnFailure after the set-up.
func OnFailure(t testing.TB, capture func()) {
	t.Helper()
	var captured atomic.Bool
	once := func() {
		if !captured.Swap(true) {
			capture()
		}
	}
	if s := bubble.From(t.Context()); s != nil {
		s.OnFailure(once)
	}
	t.Cleanup(func() {
		// A test that panics is marked as failed only after its cleanups.
		if t.Failed() || slices.ContainsFunc(stacks.Current(), func(f stacks.Frame) bool { return f.Function == "runtime.gopanic" }) {
			once()
		}
	})
}
