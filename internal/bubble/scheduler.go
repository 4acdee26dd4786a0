// Package bubble is the scheduler behind detent.Run.
//
// The test's own goroutine stays outside the bubble as the watchdog. Inside, the
// coordinator takes the test through its phases and runs its cleanups, and the
// body has a goroutine of its own, so that it can be left behind when it is stuck.
//
// The supervisor, the only caller of synctest.Wait, releases one thing at a time
// whenever the rest are blocked. It is a post, held by at most one goroutine. The
// caller of a verb takes it if it is vacant, which spares two switches; when
// there is work and no such caller, a goroutine is started for it.
//
// That order is only a default. Under a seed of the engine's, the tasks and timers
// of one instant are released together. The race detector sees none of the
// scheduler's synchronization (see package race), but only these edges:
//
//   - a launch happens before its task, and a lane's task before the next;
//   - setting a timer happens before it fires;
//   - a verb's call happens before the timers that fire later, and before the
//     tasks that the body's own function launched;
//   - all that has blocked or ended happens before a verb returns or teardown goes on.
package bubble

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/detent/detent/internal/agenda"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/stacks"
)

const (
	year = 365 * 24 * time.Hour

	// horizon is how long a test may wait after its last verb before it is stuck.
	horizon = 10 * year

	// Limit is the furthest that a verb may take the clock. Go's runtime
	// crashes in the year 2262, and teardown needs some room before that.
	Limit = 200 * year

	// minNap is the supervisor's shortest sleep between two looks at the watchdog's flag.
	minNap = 100 * time.Millisecond

	// defaultScheduleBit marks a seed that varies random draws but not the schedule.
	defaultScheduleBit = 1 << 63
)

// A rank orders the events of one instant.
type rank int

const (
	rankEager  rank = iota // callers of an eager Go, latest first
	rankWork               // tasks and timers, earliest first
	rankSettle             // callers of a verb, latest first, as if the calls were nested
)

// An event is one thing for the supervisor to release. One field is set.
type event struct {
	task   *task
	timer  *Timer
	waiter *waiter
}

// A waiter is a goroutine that is blocked in a verb.
type waiter struct {
	entry   agenda.Entry[event]
	order   int64
	line    *[]*waiter
	ready   func() bool // called with mu held; nil for a waiter in the agenda
	outcome chan bool   // false when the test was given up as stuck; nil while the waiter supervises
}

// A Scheduler runs one test.
type Scheduler struct {
	outer   *testing.T // the test that called Run
	t       *testing.T // the bubble's
	ctx     context.Context
	cancel  context.CancelFunc
	start   time.Time
	seed    uint64
	limit   time.Duration // of real time
	runSite stacks.Site

	badge   badge
	header  atomic.Pointer[stacks.Header] // the body's, which names the bubble
	expired atomic.Bool                   // set by the watchdog, cleared by the supervisor
	ended   atomic.Bool

	started    race.Point // released once, for the scheduler's own goroutines
	verbCalled race.Point // acquired by timers that fire, and by tasks with followsVerb
	completed  race.Point // acquired by verbs that return, and by teardown

	reported sync.Map // the IDs of the goroutines that a report has listed

	mu       sync.Mutex // taken only through lock
	agenda   agenda.Agenda[event]
	drainers []*waiter // latest last; they wait for the same condition
	closer   []*waiter // the coordinator, while it waits for a condition
	seq      int64
	lastVerb time.Duration // the latest instant that a verb has asked for

	supervised bool          // the supervisor's post is held
	recall     *time.Timer   // fills the post while it is vacant
	alarm      *time.Timer   // ends the supervisor's nap; nil until the first
	poke       chan struct{} // ends the nap early; nil likewise
	wakeAt     time.Duration // when recall or alarm is due; -1 while the supervisor is awake

	tasks    []*task    // queued or running
	live     [kinds]int // tasks, by kind
	draining int        // foreground tasks that are themselves in Drain
	holding  int        // timers that Drain waits for

	phase     phase
	joining   chan bool // takes the coordinator's release, while it waits for a call
	aborted   bool      // the body or a foreground task stopped early
	stuck     int       // how often the test has been given up
	atEnd     []func()
	onFailure []func()
}

type schedulerKey struct{}

// From returns the scheduler of a context that derives from a test's, or nil.
func From(ctx context.Context) *Scheduler {
	s, _ := ctx.Value(schedulerKey{}).(*Scheduler)
	return s
}

// T returns the bubble's testing.T.
func (s *Scheduler) T() *testing.T { return s.t }

// Context returns the test's context.
func (s *Scheduler) Context() context.Context { return s.ctx }

// Seed returns the engine's seed, which is 0 on stock Go.
func (s *Scheduler) Seed() uint64 { return s.seed }

// ExploresSchedules reports whether the engine is to choose the order of tied events.
func (s *Scheduler) ExploresSchedules() bool { return s.seed != 0 && s.seed&defaultScheduleBit == 0 }

// lock is race.Mutex's Lock. The engine tells switch points by the caller of
// sync.Mutex.Lock, and makes none of a call in this file.
func (s *Scheduler) lock() {
	race.Disable()
	s.mu.Lock()
}

func (s *Scheduler) unlock() {
	s.mu.Unlock()
	race.Enable()
}

// Elapsed returns the virtual time since the test began.
func (s *Scheduler) Elapsed() time.Duration { return time.Since(s.start) }

//go:norace
func (s *Scheduler) orderLocked(r rank) int64 {
	s.seq++
	if r == rankWork {
		return s.seq
	}
	if r == rankEager {
		return -s.seq
	}
	return math.MaxInt64 - s.seq
}

func (s *Scheduler) addLocked(e *agenda.Entry[event], at time.Duration, order int64) {
	s.agenda.Add(e, agenda.Key{At: at, Order: order})
	if at < s.wakeAt {
		s.wakeLocked()
	}
}

// changedLocked is called when a condition may have come true.
func (s *Scheduler) changedLocked() {
	if s.readyLocked() != nil {
		s.wakeLocked()
	}
}

// readyLocked returns the first in rank of the waiters whose condition holds, or nil.
func (s *Scheduler) readyLocked() *waiter {
	for _, line := range [...][]*waiter{s.drainers, s.closer} {
		if n := len(line); n > 0 && line[n-1].ready() {
			return line[n-1]
		}
	}
	return nil
}

// noteVerbLocked moves the horizon, and starts the supervisor's naps afresh.
//
//go:norace
func (s *Scheduler) noteVerbLocked(at time.Duration) {
	s.lastVerb = max(s.lastVerb, at)
	if s.wakeAt > at+minNap {
		s.wakeLocked()
	}
}

// waitAt blocks until the clock is at the given instant and all that outranks r
// has run. It returns false if the test got stuck first.
func (s *Scheduler) waitAt(at time.Duration, r rank) bool {
	w := s.lockForWait()
	s.noteVerbLocked(at)
	s.addLocked(&w.entry, at, s.orderLocked(r))
	return s.unlockAndWait(w)
}

// waitUntil joins a line, and lets time run until ready holds and nothing else
// can run. It returns false if the test got stuck first.
//
//go:norace
func (s *Scheduler) waitUntil(line *[]*waiter, ready func() bool) bool {
	w := s.lockForWait()
	w.line, w.ready = line, ready
	w.order = s.orderLocked(rankSettle)
	if line == &s.closer {
		w.order = math.MaxInt64 // teardown goes on once every verb that can return has
	}
	*line = append(*line, w)
	s.noteVerbLocked(s.Elapsed())
	s.changedLocked()
	return s.unlockAndWait(w)
}

// lockForWait locks mu and returns a new waiter, which the caller must enqueue
// and pass to unlockAndWait. The waiter supervises if no goroutine does.
//
//go:norace
func (s *Scheduler) lockForWait() *waiter {
	w := new(waiter)
	w.entry.Value.waiter = w
	s.lock()
	if s.supervised {
		w.outcome = make(chan bool, 1)
	} else {
		s.takePostLocked()
	}
	return w
}

// unlockAndWait blocks until w is released. It returns false if the test got stuck first.
func (s *Scheduler) unlockAndWait(w *waiter) bool {
	supervises := w.outcome == nil
	s.unlock()
	released := supervises && s.standIn(w) || <-w.outcome
	s.completed.Acquire()
	return released
}
