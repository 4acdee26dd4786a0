package bubble

import (
	"context"
	"time"

	"github.com/detent/detent/internal/agenda"
	"github.com/detent/detent/internal/assert"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/simclock"
)

// A Timer is an alarm of the test's clock, in the scheduler's agenda.
type Timer struct {
	simclock.Alarm
	entry      agenda.Entry[event]
	s          *Scheduler
	background bool
	holds      bool // counted in s.holding
	firing     bool // out of the agenda, for a goroutine to fire
}

// lock is Scheduler.lock as a switch point, which the engine makes of a lock in this file.
func (t *Timer) lock() {
	race.Disable()
	t.s.mu.Lock()
}

// Timeline is the scheduler as the timeline of a simulated clock.
type Timeline struct{ *Scheduler }

// Now returns the bubble's time.
func (l Timeline) Now() time.Time {
	l.Check("t.Clock()")
	return time.Now()
}

// WithDeadline leaves deadlines to the bubble's own timers, which fire ahead of
// the agenda: a timeout wins a tie with a sleeper.
func (l Timeline) WithDeadline(ctx context.Context, at time.Time) (context.Context, context.CancelFunc) {
	l.Check("t.Clock()")
	return context.WithDeadline(ctx, at)
}

// Set starts a timer.
//
//go:norace
func (l Timeline) Set(ctx context.Context, d time.Duration, alarm simclock.Alarm) simclock.Control {
	s := l.Scheduler
	s.Check("t.Clock()")
	t := &Timer{Alarm: alarm, s: s, background: ctx.Value(backgroundKey{}) != nil}
	t.entry.Value.timer = t
	t.Armed.Release()
	t.lock()
	defer s.unlock()
	t.background = t.background || s.inheritedKindLocked() == kindBackground
	t.armLocked(d)
	return t
}

//go:norace
func (t *Timer) armLocked(d time.Duration) {
	s := t.s
	if t.RingsAtOnce(d) {
		t.Ring(time.Now(), &t.Armed)
		return
	}
	at := simclock.Add(s.Elapsed(), d)
	// Drain would never return if it waited for a ticker, or for what cannot come.
	if t.holds = !t.background && t.Period == 0 && at <= Limit; t.holds {
		s.holding++
	}
	s.addLocked(&t.entry, at, s.orderLocked(rankWork))
}

//go:norace
func (t *Timer) releaseHoldLocked() {
	if t.holds {
		t.holds = false
		t.s.holding--
	}
}

//go:norace
func (t *Timer) fireLocked() {
	t.releaseHoldLocked()
	if t.Func != nil {
		k := &task{kind: kindForeground, site: t.Site, timer: t, followsVerb: true, call: assert.Func(t.Func)}
		if t.background {
			k.kind = kindBackground
		}
		t.s.registerLocked(k)
		t.s.startLocked(k)
		return
	}
	t.Ring(time.Now(), &t.s.verbCalled)
	if t.Period > 0 {
		t.armLocked(t.Period)
	}
}

// fireConcurrentlyLocked fires the timer from a new goroutine, unless it is stopped first.
//
//go:norace
func (t *Timer) fireConcurrentlyLocked() {
	t.firing = true
	go t.fireUnlessStopped()
}

//go:norace
func (t *Timer) fireUnlessStopped() {
	t.s.started.Acquire()
	t.lock()
	defer t.s.unlock()
	if t.firing {
		t.firing = false
		t.fireLocked()
		t.s.changedLocked()
	}
}

//go:norace
func (t *Timer) stopLocked() bool {
	t.releaseHoldLocked()
	pending := t.s.agenda.Remove(&t.entry) || t.firing
	t.firing = false
	return t.Discard() || pending
}

// Stop is time.Timer's Stop.
func (t *Timer) Stop() bool {
	if t.s.ended.Load() {
		return false
	}
	t.s.Check("t.Clock()")
	t.lock()
	defer t.s.unlock()
	defer t.s.changedLocked()
	return t.stopLocked()
}

// Reset is time.Timer's Reset.
//
//go:norace
func (t *Timer) Reset(d time.Duration) bool {
	t.s.Check("t.Clock()")
	t.Armed.Release()
	t.lock()
	defer t.s.unlock()
	defer t.s.changedLocked()
	active := t.stopLocked()
	if t.Period > 0 {
		t.Period = d
	}
	t.armLocked(d)
	return active
}

// NextEvent returns when the next thing in the agenda is due.
func (s *Scheduler) NextEvent() (at time.Duration, ok bool) {
	s.lock()
	defer s.unlock()
	first, ok := s.agenda.First()
	return first.At, ok
}
