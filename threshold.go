package detent

import (
	"time"

	"github.com/detent/detent/internal/bubble"
)

// Threshold advances the clock by d, and stops the test unless reached is false
// until 1 ns before the target and true at it. The failure says when it did turn.
//
// It calls reached several times, always with everything else blocked: now,
// whenever a timer of t.Clock() has fired, and at round steps that shrink towards the target.
// It stops the test if reached moves the clock.
// To the race detector, waking from a bare time.Sleep orders nothing, so what such
// a sleeper writes and reached reads needs a lock or an atomic.
func (t *T) Threshold(d time.Duration, reached func() bool) {
	t.s.Check("t.Threshold")
	t.Helper()
	if !t.reachable(d) {
		t.refuse("t.Threshold", d, d)
	}
	if d == 0 {
		t.Fatal("detent: t.Threshold(0s) has no instant before it to check\nCall t.Settle and check the condition.")
	}
	holds := func() bool {
		before, result := t.s.Elapsed(), reached()
		if moved := t.s.Elapsed() - before; moved != 0 {
			t.Helper()
			t.Fatalf("detent: the condition of t.Threshold moved the clock by %v, at %v\nIt must look, and not wait.", moved, before)
		}
		return result
	}
	start := t.s.Elapsed()
	t.s.RunTo(start)
	if holds() {
		t.Fatalf("detent: the threshold of %v came early: the condition was true from the start, at %v", d, start)
	}
	// step moves on by at most the given time, and returns how far the clock is past start.
	step := func(most time.Duration) time.Duration {
		at := t.s.Elapsed() + most
		if next, ok := t.s.NextEvent(); ok {
			at = min(at, next)
		}
		t.s.RunTo(at)
		return at - start
	}

	var passed time.Duration
	for passed < d {
		last := passed
		left := d - passed
		if passed = step(min(left-powerOfTenBelow(left), max(1, powerOfTenBelow(d)))); holds() {
			if passed == d {
				return
			}
			t.Fatalf("detent: the threshold of %v came early: the condition was false after %v and true after %v", d, last, passed)
		}
	}
	// The test has failed. Look ahead, to say by how much.
	for end := min(max(10*d, d+time.Second), bubble.Limit/2-start); passed < end && d < bubble.Limit/20; {
		last := passed
		if passed = step(max(1, powerOfTenBelow(passed)/100)); holds() {
			t.Fatalf("detent: the threshold of %v came late: the condition was false after %v and true after %v", d, last, passed)
		}
	}
	t.Fatalf("detent: the threshold of %v never came: the condition was still false after %v", d, passed)
}

// powerOfTenBelow returns the greatest power of ten under d, or 0.
func powerOfTenBelow(d time.Duration) time.Duration {
	if d <= 1 {
		return 0
	}
	p := time.Duration(1)
	for p <= (d-1)/10 {
		p *= 10
	}
	return p
}
