// Package clocktest has three clocks for tests that t.Clock() does not suit:
// [Manual] never moves by itself, [Immediate] never waits, and [Unimplemented]
// must not be used at all.
package clocktest

import (
	"fmt"
	"math"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/internal/bubble"
	"github.com/detent/detent/internal/simclock"
	"github.com/detent/detent/internal/stacks"
)

// A Manual is a clock that moves only on command, whatever the bubble's own time does.
//
// Its verbs first let all that can run reach its next wait, so no sleeper is
// missed. Then they wake sleepers one at a time, by deadline and then by
// registration, and let each run until it blocks again. Under a seed of the
// engine's, those with one deadline wake together, in any order.
type Manual struct {
	clock.Clock
	t    *detent.T
	line *timeline
}

// NewManual returns a clock that stands at the bubble's present time.
func NewManual(t *detent.T) *Manual {
	s := bubble.From(t.Context())
	s.Check("clocktest.NewManual")
	line := &timeline{
		start: time.Now(),
		check: func() { s.Check("a manual clock") },
		spawn: func(site stacks.Site, f func()) { s.Dispatch(site, nil, f) },

		concurrent: s.ExploresSchedules(),
	}
	m := &Manual{Clock: simclock.New(line), t: t, line: line}
	site := stacks.Caller()
	s.OnFailure(func() {
		if pending := m.pending(); len(pending) > 0 {
			s.LogAt(site.Frame(), "clocktest: the manual clock, which moves only on command, stands "+m.describe(pending))
		}
	})
	return m
}

// Elapsed returns how far the clock has been moved.
func (m *Manual) Elapsed() time.Duration { return m.line.elapsed() }

// Advance moves the clock by d, and runs all that comes due on the way and at the target.
func (m *Manual) Advance(d time.Duration) {
	m.line.check()
	m.t.Helper()
	now := m.Elapsed()
	if d > math.MaxInt64-now {
		m.t.Fatalf("clocktest: Advance(%v) at %v would overflow the clock\nTo run everything that is pending, call Run.", d, now)
	}
	if d < 0 {
		m.t.Fatalf("clocktest: Advance(%v) at %v would move the clock backwards", d, now)
	}
	m.AdvanceTo(now + d)
}

// AdvanceTo is Advance to the instant at which Elapsed returns elapsed.
func (m *Manual) AdvanceTo(elapsed time.Duration) {
	m.line.check()
	m.t.Helper()
	if now := m.Elapsed(); elapsed < now {
		m.t.Fatalf("clocktest: AdvanceTo(%v) at %v would move the clock backwards", elapsed, now)
	}
	m.line.advanced.Release()
	for m.t.Settle(); m.line.step(elapsed); {
		m.t.Settle()
	}
}

// maxNewSleeps bounds Run by a count, which unlike a time limit is the same on every machine.
const maxNewSleeps = 100_000

// Run advances until nothing is pending. It stops the test if that takes more
// than 100,000 sleeps or ticks besides those pending at the call.
func (m *Manual) Run() {
	m.line.check()
	m.t.Helper()
	m.line.advanced.Release()
	m.t.Settle()
	for left := maxNewSleeps + len(m.line.sorted()); ; left-- {
		due, ok := m.line.next()
		if !ok {
			return
		}
		if left == 0 {
			m.t.Fatalf("clocktest: Run gave up at %v, after %d new sleeps and ticks\n"+
				"A ticker or a loop never ends. Stop it first, or call Advance.", m.Elapsed(), maxNewSleeps)
		}
		m.line.step(due)
		m.t.Settle()
	}
}

// A Sleep is a pending sleep, timer, tick or context deadline.
type Sleep struct {
	Due   time.Duration // as Elapsed counts
	Place string        // file:line of the call that began it
}

// String returns a line such as "due at 1.5s, set at cache.go:58".
func (s Sleep) String() string { return fmt.Sprintf("due at %v, set at %s", s.Due, s.Place) }

// Pending settles, and returns what is waiting on the clock, in the order in which it will wake.
func (m *Manual) Pending() []Sleep {
	m.line.check()
	m.t.Settle()
	return m.pending()
}

// ExpectIdle settles, and fails the test if anything is waiting on the clock.
func (m *Manual) ExpectIdle() {
	m.t.Helper()
	if pending := m.Pending(); len(pending) > 0 {
		m.t.Errorf("clocktest: want an idle clock, but it is %s", m.describe(pending))
	}
}

func (m *Manual) pending() []Sleep {
	var sleeps []Sleep
	for _, item := range m.line.sorted() {
		sleeps = append(sleeps, Sleep{item.At, item.Value.Site.String()})
	}
	return sleeps
}

func (m *Manual) describe(pending []Sleep) string {
	lines := make([]string, len(pending))
	for i, s := range pending {
		lines[i] = s.String()
	}
	return fmt.Sprintf("at %v with %s pending:\n%s", m.Elapsed(), bubble.Count(len(lines), "sleep"), bubble.List(lines))
}
