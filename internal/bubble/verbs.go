package bubble

import (
	"fmt"
	"runtime"
	"time"

	"github.com/detent/detent/internal/stacks"
)

// RunTo lets the clock reach at, which is neither past nor beyond Limit, and
// runs all that is due until then.
func (s *Scheduler) RunTo(at time.Duration) {
	s.verbCalled.Release()
	s.stopUnless(s.waitAt(at, rankSettle))
}

// Drain lets time run until foreground tasks and their timers are done.
func (s *Scheduler) Drain() {
	if stacks.Outermost(foregroundName) {
		s.addDraining(1)
		defer s.addDraining(-1)
	}
	s.verbCalled.Release()
	s.stopUnless(s.waitUntil(&s.drainers, func() bool {
		return s.live[kindForeground] == s.draining && s.holding == 0
	}))
}

//go:norace
func (s *Scheduler) addDraining(n int) {
	s.lock()
	defer s.unlock()
	s.draining += n
}

// stopUnless ends the calling goroutine if its verb was given up as stuck.
func (s *Scheduler) stopUnless(released bool) {
	if !released {
		s.t.FailNow()
	}
}

// A misuse is the panic of a call that has no test left to fail.
type misuse string

func (m misuse) Error() string { return string(m) }

// Check returns only if the caller may use the scheduler: Go ends the process
// when a bubble's channel is touched from outside it. What names the call.
func (s *Scheduler) Check(what string) {
	now := time.Now()
	bubbled := now == now.Round(0) //nolint:staticcheck // only real time has a monotonic reading, which == sees
	ended := s.ended.Load()
	if ended || !bubbled || !s.badge.vouchesForCaller() && !s.isCallersBubble() {
		s.refuse(what, ended, bubbled)
	}
}

// refuse stops a caller that may not use the scheduler. It is apart from Check,
// whose frame would otherwise make each new goroutine grow its stack.
func (s *Scheduler) refuse(what string, ended, bubbled bool) {
	name := s.outer.Name()
	var message string
	switch {
	case ended:
		message = fmt.Sprintf("detent: %s was called after the detent.Run of %s had ended\n"+
			"A T, its dispatchers and its clock serve one Run. Make new ones in each.", what, name)
	case bubbled:
		message = fmt.Sprintf("detent: %s belongs to %s, but was called from another test's bubble\n"+
			"Two tests cannot share a scheduler. Give each its own T, dispatchers and clock.", what, name)
	default:
		message = fmt.Sprintf("detent: %s was called from a goroutine outside the bubble of %s\n"+
			"Start that goroutine, or the server that it belongs to, inside detent.Run.", what, name)
	}
	if bubbled || s.outer.Context().Err() != nil {
		panic(misuse(message))
	}
	failAt(s.outer, innermost(stacks.User(stacks.Current()), s.runSite.Frame()), message)
	if ended {
		s.outer.FailNow()
	}
	runtime.Goexit()
}

// isCallersBubble asks a stack dump, which is certain, but takes microseconds.
//
//go:noinline
func (s *Scheduler) isCallersBubble() bool {
	var callers stacks.Header
	runtime.Stack(callers[:], false)
	own := s.header.Load()
	return own == nil || own.Bubble() == callers.Bubble()
}
