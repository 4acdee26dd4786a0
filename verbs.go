package detent

import (
	"time"

	"github.com/detent/detent/internal/bubble"
)

// Elapsed returns the virtual time since the test began.
func (t *T) Elapsed() time.Duration {
	t.s.Check("t.Elapsed")
	return t.s.Elapsed()
}

// Settle runs all that can run now, queued tasks included, and returns once
// every other goroutine is durably blocked. The clock stays. Call it in place
// of synctest.Wait.
func (t *T) Settle() {
	t.s.Check("t.Settle")
	t.s.RunTo(t.s.Elapsed())
}

// Advance moves the clock by d, and runs all that comes due on the way and at
// the target. Each timer sees its own due time.
//
// It is fatal for d to be negative, or to take the clock past 200 years.
func (t *T) Advance(d time.Duration) {
	t.s.Check("t.Advance")
	if !t.reachable(d) {
		t.Helper()
		t.refuse("t.Advance", d, d)
	}
	t.s.RunTo(t.s.Elapsed() + d)
}

// AdvanceTo is Advance to the instant at which Elapsed returns elapsed.
func (t *T) AdvanceTo(elapsed time.Duration) {
	t.s.Check("t.AdvanceTo")
	if d := max(elapsed, -1) - t.s.Elapsed(); !t.reachable(d) {
		t.Helper()
		t.refuse("t.AdvanceTo", elapsed, d)
	}
	t.s.RunTo(elapsed)
}

// AdvanceBefore is Advance that stops 1 ns short, so what is due at the target
// stays pending until the next Advance. AdvanceBefore(0) does nothing.
func (t *T) AdvanceBefore(d time.Duration) {
	t.s.Check("t.AdvanceBefore")
	if !t.reachable(d) {
		t.Helper()
		t.refuse("t.AdvanceBefore", d, d)
	}
	if d > 0 {
		t.s.RunTo(t.s.Elapsed() + d - 1)
	}
}

// Drain lets the clock move until every foreground task has returned and every
// timer of t.Clock() has fired, but for tickers and the timers of background
// tasks. A foreground task that never returns makes the test stuck.
//
// Stock Go cannot say when the next timer of package time is due, so Drain does
// not wait for a bare time.AfterFunc, or for a sleeper started by a go
// statement. Use Advance for those.
func (t *T) Drain() {
	t.s.Check("t.Drain")
	t.s.Drain()
}

func (t *T) reachable(d time.Duration) bool {
	return d >= 0 && d <= bubble.Limit-t.s.Elapsed()
}

// refuse stops the test over a verb whose argument would move the clock by d.
func (t *T) refuse(verb string, arg, d time.Duration) {
	t.Helper()
	if d < 0 {
		t.Fatalf("detent: %s(%v) at %v would move the clock backwards", verb, arg, t.s.Elapsed())
	}
	t.Fatalf("detent: %s(%v) at %v would take the clock past its limit of 200 years\n"+
		"To run everything that is pending, call t.Drain.", verb, arg, t.s.Elapsed())
}
