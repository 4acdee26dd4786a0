package detent

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/detent/detent/entropy"
	"github.com/detent/detent/internal/assert"
	"github.com/detent/detent/internal/bubble"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/stacks"
)

// Run runs body on virtual time. In order, it
//
//  1. runs body;
//  2. waits for foreground tasks, letting the clock move;
//  3. cancels t.Context();
//  4. runs the cleanups;
//  5. waits for background tasks;
//  6. fails the test if any goroutine is left.
//
// A leak, a deadlock, or a panic in the body, a task or a cleanup fails this
// test alone, and the message says who waits on what. A test is stuck when it
// is still waiting ten virtual years after its last verb, or at its [Timeout].
// One that is stuck on a mutex, on real I/O or in a loop that never blocks
// cannot be unwound: Run reports it and ends the process.
//
// If the test fails or is skipped, Run stops t as FailNow or SkipNow does.
func Run(t *testing.T, body func(t *T), opts ...Option) {
	bubble.Run(t, stacks.Nearest(1), configure(t, opts).timeout, func(s *bubble.Scheduler) assert.Call {
		inner := &T{T: s.T(), s: s}
		if race.Enabled { // or the first caller of Rand would be ordered before the others
			inner.entropyOnce.Do(inner.seedEntropy)
		}
		return assert.With(body, inner)
	})
}

// An Option changes how [Run] or [Eventually] works.
type Option func(*settings)

type settings struct{ timeout time.Duration }

// Timeout sets the limit of real time, which is 10 seconds by default. Zero
// means none. Run ignores it under a debugger.
func Timeout(d time.Duration) Option {
	return func(s *settings) { s.timeout = d }
}

func configure(t testing.TB, opts []Option) settings {
	s := settings{timeout: 10 * time.Second}
	for _, opt := range opts {
		opt(&s)
	}
	if s.timeout < 0 {
		t.Helper()
		t.Fatalf("detent: Timeout(%v) is negative; for no limit, pass 0", s.timeout)
	}
	return s
}

// A T is the test inside [Run]. It is a [testing.TB], so assertion libraries
// take it as it is; pass t.T to a helper that wants a *testing.T.
type T struct {
	*testing.T
	s    *bubble.Scheduler
	main bubble.Lane

	entropyOnce sync.Once
	rand        *rand.Rand
	ids         entropy.IDs
}

// Context returns a context that is cancelled before the cleanups run, or
// sooner if a foreground task panics or stops the test.
func (t *T) Context() context.Context { return t.s.Context() }

// Go queues f as a foreground task, which the test waits for after its body.
// If f panics or calls FailNow, the test fails and t.Context() is cancelled.
func (t *T) Go(f func(ctx context.Context)) {
	t.s.Check("t.Go")
	t.s.Go(stacks.Nearest(1), f)
}

// Background queues f as a background task: one that need not end by itself,
// such as a collector or a polling loop. It must return once ctx is done. If f
// panics or calls FailNow, the test fails but goes on.
func (t *T) Background(f func(ctx context.Context)) {
	t.s.Check("t.Background")
	t.s.Background(stacks.Nearest(1), f)
}

// Cleanup is [testing.T.Cleanup]. Besides, if f panics or gets stuck, only this
// test fails, and the other cleanups still run.
func (t *T) Cleanup(f func()) {
	t.s.Check("t.Cleanup")
	t.s.Cleanup(stacks.Caller(), f)
}

// Deadline reports no deadline: that of go test -timeout is not on the virtual clock.
func (t *T) Deadline() (deadline time.Time, ok bool) { return time.Time{}, false }

// Run fails the test, because a bubble cannot have subtests. Call [Run] inside each subtest.
func (t *T) Run(name string, _ func(t *testing.T)) bool {
	t.Helper()
	t.Fatalf("detent: t.Run was called inside detent.Run, and a bubble cannot have subtests\n"+
		"Turn it inside out: t.Run(%q, func(t *testing.T) { detent.Run(t, ...) })", name)
	return false
}

// Parallel fails the test. Call Parallel before [Run].
func (t *T) Parallel() {
	t.Helper()
	t.Fatal("detent: t.Parallel was called inside detent.Run\nMove the call ahead of detent.Run.")
}
