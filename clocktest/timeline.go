package clocktest

import (
	"context"
	"time"

	"github.com/detent/detent/internal/agenda"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/simclock"
	"github.com/detent/detent/internal/stacks"
)

// A timeline is time that moves only when step is called.
type timeline struct {
	start time.Time
	check func()                    // stops a caller whose wait could never end
	spawn func(stacks.Site, func()) // starts the function of an AfterFunc
	armed func(due time.Duration)   // called, unlocked, after a timer is set or reset

	concurrent bool       // tied timers fire on a goroutine each, in an order that the engine chooses
	advanced   race.Point // released by a manual clock's verbs, and acquired by timers that fire

	mu     race.Mutex
	now    time.Duration
	seq    int64
	agenda agenda.Agenda[*timer]
}

type timer struct {
	simclock.Alarm
	entry    agenda.Entry[*timer]
	line     *timeline
	deadline bool // of a context: Func is ours, and is called in place
	firing   bool // out of the agenda, and about to fire
}

func (l *timeline) elapsed() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.now
}

func (l *timeline) Now() time.Time { return l.start.Add(l.elapsed()) }

//go:norace
func (l *timeline) Set(_ context.Context, d time.Duration, alarm simclock.Alarm) simclock.Control {
	t := &timer{Alarm: alarm, line: l}
	t.Reset(d)
	return t
}

// step fires the first timer that is due by target and returns true, or moves to
// target and returns false. It never moves backwards. A concurrent timeline
// starts to fire all that tie with that timer too.
//
//go:norace
func (l *timeline) step(target time.Duration) bool {
	l.mu.Lock()
	first, ok := l.agenda.First()
	if !ok || first.At > target {
		l.now = max(l.now, target)
		l.mu.Unlock()
		return false
	}
	l.now = first.At
	if !l.concurrent {
		l.agenda.Remove(first.Entry)
		first.Value.fireAndUnlock()
		return true
	}
	for ; ok && first.At == l.now; first, ok = l.agenda.First() {
		l.agenda.Remove(first.Entry)
		first.Value.firing = true
		go first.Value.fireUnlessStopped()
	}
	l.mu.Unlock()
	return true
}

//go:norace
func (t *timer) fireUnlessStopped() {
	t.Armed.Acquire()
	t.line.mu.Lock()
	if !t.firing {
		t.line.mu.Unlock()
		return
	}
	t.firing = false
	t.fireAndUnlock()
}

//go:norace
func (t *timer) fireAndUnlock() {
	l := t.line
	if next := simclock.Add(l.now, t.Period); next > l.now {
		t.addLocked(next)
	}
	t.Ring(l.start.Add(l.now), &l.advanced)
	l.mu.Unlock()
	if t.Func != nil {
		race.CallAfter(&t.Armed, &l.advanced, t.call)
	}
}

func (t *timer) call() {
	switch {
	case t.deadline:
		t.Func()
	case t.Func != nil:
		t.line.spawn(t.Site, t.Func)
	}
}

//go:norace
func (t *timer) addLocked(due time.Duration) {
	t.line.seq++
	t.entry.Value = t
	t.line.agenda.Add(&t.entry, agenda.Key{At: due, Order: t.line.seq})
}

//go:norace
func (t *timer) stopLocked() bool {
	pending := t.line.agenda.Remove(&t.entry) || t.firing
	t.firing = false
	return t.Discard() || pending
}

func (t *timer) Stop() bool {
	t.line.mu.Lock()
	defer t.line.mu.Unlock()
	return t.stopLocked()
}

//go:norace
func (t *timer) Reset(d time.Duration) bool {
	l := t.line
	l.check()
	t.Armed.Release()
	l.mu.Lock()
	active, due := t.stopLocked(), simclock.Add(l.now, d)
	if t.Period > 0 {
		t.Period = d
	}
	if d > 0 {
		t.addLocked(due)
	} else {
		t.Ring(l.start.Add(l.now), &t.Armed)
	}
	l.mu.Unlock()
	switch {
	case d <= 0:
		t.call()
	case l.armed != nil && !t.deadline:
		l.armed(due)
	}
	return active
}

func (l *timeline) sorted() []agenda.Item[*timer] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.agenda.Sorted()
}

func (l *timeline) next() (due time.Duration, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, ok := l.agenda.First()
	return first.At, ok
}
