package bubble

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/detent/detent/internal/assert"
	"github.com/detent/detent/internal/stacks"
)

// A phase is how far a test has come.
type phase int

const (
	phaseBody phase = iota
	phaseForeground
	phaseCleanup
	phaseBackground
)

// engineT is what the engine adds to a bubble's testing.T. Ask for any later
// method through an interface of its own, or an older engine would count as none.
type engineT interface {
	DetentSeed() uint64
	DetentPendingTimers() []string
}

// Run runs what body returns in a new bubble, for at most limit of real time unless
// that is 0. Like synctest.Test, it stops t if the test failed.
//
//go:norace
func Run(t *testing.T, site stacks.Site, limit time.Duration, body func(*Scheduler) assert.Call) {
	s := &Scheduler{outer: t, runSite: site, limit: limit, wakeAt: minNap}
	if t.Context().Err() != nil {
		failAt(t, site.Frame(), "detent: Run was called from a cleanup, where Go cannot open a bubble")
		t.FailNow()
	}
	defer s.badge.revoke()

	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		synctest.Test(t, func(t *testing.T) { s.coordinate(t, body) })
	}()
	panicked, late := s.watch(done)
	s.ended.Store(true)

	failed := late
	switch text := fmt.Sprint(panicked); {
	case panicked == nil:
	case strings.HasPrefix(text, "deadlock: "):
		s.reportLeaks()
		failed = true
	case strings.Contains(text, "from within a synctest bubble"):
		failAt(t, site.Frame(), "detent: Run was called inside a bubble, and bubbles do not nest\n"+
			"Use the T that you already have, or replace the outer synctest.Test with detent.Run.")
		t.FailNow()
	default:
		panic(panicked)
	}
	switch {
	case failed || s.t.Failed():
		t.FailNow()
	case s.skipped():
		t.SkipNow()
	case s.isAborted(): // by FailNow on the outer T
		t.FailNow()
	}
}

func (s *Scheduler) skipped() bool { return s.t.Skipped() || s.outer.Skipped() }

func (s *Scheduler) isAborted() bool {
	s.lock()
	defer s.unlock()
	return s.aborted || s.stuck > 0
}

// coordinate is the function of the bubble's test. Package testing goes on to
// run the cleanups, of which finish is the last.
//
//go:norace
func (s *Scheduler) coordinate(t *testing.T, body func(*Scheduler) assert.Call) {
	growStack(0)
	s.t, s.start = t, time.Now()
	// Cancelling it here, just before package testing would, is cheaper than joining it to t's.
	s.ctx, s.cancel = context.WithCancel(context.WithValue(context.WithoutCancel(t.Context()), schedulerKey{}, s))
	defer s.cancel()
	if engine, ok := any(t).(engineT); ok {
		s.seed = engine.DetentSeed()
	}
	s.badge.issue()
	s.started.Release()
	s.recall = time.AfterFunc(s.wakeAt, s.wake)
	t.Cleanup(s.finish)

	s.call(kindBody, s.runSite, body(s))
	s.enter(phaseForeground)
	for _, check := range s.take(&s.atEnd) {
		if !s.isAborted() {
			s.call(kindCleanup, s.runSite, assert.Func(check))
		}
	}
	if s.hasTasks() && !s.isAborted() {
		s.unwindUnless(s.waitUntil(&s.closer, func() bool { return s.live[kindForeground] == 0 || s.aborted }))
	}
	s.enter(phaseCleanup)
	if s.outer.Failed() {
		if t.Failed() {
			s.logPendingTimers()
		}
		for _, capture := range slices.Backward(s.take(&s.onFailure)) {
			s.call(kindCleanup, s.runSite, assert.Func(capture))
		}
	}
}

// growStack grows a new goroutine's stack while there is little on it to move.
// Otherwise that happens deep in a cleanup, where it costs more.
//
//go:noinline
func growStack(i int) byte {
	var frame [2 << 10]byte
	return frame[i]
}

func (s *Scheduler) finish() {
	s.enter(phaseBackground)
	s.unwindUnless(s.waitUntil(&s.closer, func() bool { return len(s.tasks) == 0 }))
	s.lock()
	defer s.unlock()
	s.ended.Store(true)
	if s.supervised {
		s.wakeLocked()
	} else {
		s.takePostLocked() // for good
	}
}

// unwindUnless follows a wait of the coordinator's. If that was given up, so
// were the user's verbs, whose deferred calls must run before teardown goes on.
func (s *Scheduler) unwindUnless(released bool) {
	for !released {
		released = s.waitAt(s.Elapsed(), rankSettle)
	}
}

//go:norace
func (s *Scheduler) enter(p phase) {
	defer s.completed.Acquire()
	s.lock()
	defer s.unlock()
	s.phase = p
}

func (s *Scheduler) hasTasks() bool {
	s.lock()
	defer s.unlock()
	return len(s.tasks) > 0
}

//go:norace
func (s *Scheduler) take(hooks *[]func()) []func() {
	defer s.completed.Acquire()
	s.lock()
	defer s.unlock()
	taken := *hooks
	*hooks = nil
	return taken
}

// add adds a hook, and reports whether it came no later than the given phase.
//
//go:norace
func (s *Scheduler) add(hooks *[]func(), f func(), latest phase) bool {
	s.completed.Release() // for take
	s.lock()
	defer s.unlock()
	*hooks = append(*hooks, f)
	return s.phase <= latest
}

// AtEnd calls check when the body returns, before the clock moves on, unless the
// test has been stopped early. If the body has returned already, check is a cleanup.
func (s *Scheduler) AtEnd(check func()) {
	if !s.add(&s.atEnd, check, phaseBody) {
		s.Cleanup(s.runSite, check)
	}
}

// OnFailure calls capture ahead of the cleanups, if the test has failed by then.
func (s *Scheduler) OnFailure(capture func()) { s.add(&s.onFailure, capture, phaseForeground) }

// Cleanup registers a cleanup whose panic or deadlock fails only this test.
func (s *Scheduler) Cleanup(site stacks.Site, f func()) {
	s.t.Cleanup(func() { s.call(kindCleanup, site, assert.Func(f)) })
}
