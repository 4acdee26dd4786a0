package storetest

import (
	"fmt"
	"reflect"
	"time"

	"github.com/detent/detent/internal/bubble"
	"github.com/detent/detent/internal/expect"
)

// A matcher is the action that a test asks for.
type matcher[A any] struct {
	matches  func(A) bool
	describe func() string
	diff     func(A) string // may be nil
}

func (s *Store[S, A]) equalTo(want A) matcher[A] {
	return matcher[A]{
		matches:  func(got A) bool { return expect.Equal(want, got, s.compare) },
		describe: func() string { return expect.Format(want) },
		diff: func(got A) string {
			if t := reflect.TypeOf(want); t == nil || t != reflect.TypeOf(got) || t.Kind() != reflect.Struct && t.Kind() != reflect.Pointer {
				return ""
			}
			return " " + expect.Diff(want, got, s.compare)
		},
	}
}

func matching[A any](match func(A) bool) matcher[A] {
	return matcher[A]{matches: match, describe: func() string { return "an action that matches" }}
}

// Receive claims the next action from an effect, which must equal want, and
// checks the state that it led to. If no action has come, it stops the test.
func (s *Store[S, A]) Receive(want A, edits ...func(*S)) {
	s.t.Helper()
	s.receive(expect.Settling, s.equalTo(want), edits)
}

// Await is Receive that lets time run.
func (s *Store[S, A]) Await(want A, edits ...func(*S)) {
	s.t.Helper()
	s.receive(expect.Awaiting, s.equalTo(want), edits)
}

// ReceiveMatch is Receive for any action that match accepts, and returns it. See also [Is].
func (s *Store[S, A]) ReceiveMatch(match func(A) bool, edits ...func(*S)) A {
	s.t.Helper()
	return s.receive(expect.Settling, matching(match), edits).Event.action
}

// AwaitMatch is ReceiveMatch that lets time run.
func (s *Store[S, A]) AwaitMatch(match func(A) bool, edits ...func(*S)) A {
	s.t.Helper()
	return s.receive(expect.Awaiting, matching(match), edits).Event.action
}

// Is reports whether action has the type Case. It lets a test match by type alone:
//
//	s.ReceiveMatch(storetest.Is[Response], edit)
func Is[Case, A any](action A) bool {
	_, ok := any(action).(Case)
	return ok
}

// ReceiveAfter advances the store's clock by d, and is Receive for an action that
// must come at exactly that instant. It pins a delay from both sides.
func (s *Store[S, A]) ReceiveAfter(d time.Duration, want A, edits ...func(*S)) {
	s.t.Helper()
	start := s.queue.Now()
	if manual, ok := s.clock.(interface{ Advance(time.Duration) }); ok {
		manual.Advance(d)
	} else {
		s.t.Advance(d)
	}
	match := s.equalTo(want)
	if s.queue.Len() == 0 {
		s.queue.Fatalf("want %s after %v, but it is late: no action has come by %v", match.describe(), d, s.queue.Now())
	}
	if got := s.receive(expect.Settling, match, edits); got.At != start+d && match.matches(got.Event.action) {
		s.queue.Fatalf("want %s after %v, but it came after %v", match.describe(), d, got.At-start)
	}
}

func (s *Store[S, A]) receive(wait expect.Wait, want matcher[A], edits []func(*S)) expect.Item[step[S, A]] {
	s.t.Helper()
	describe := want.describe
	for passed := 1; ; passed++ {
		if s.t.Settle(); s.queue.Len() == 0 && s.idle() {
			s.queue.Fatalf("want %s, but at %v no action is left and no effect is running", describe(), s.queue.Now())
		}
		got := s.queue.Next(wait, describe)
		if want.matches(got.Event.action) {
			s.expectation(edits)(got.Event.String(), got.Event.state)
			return got
		}
		s.passOver(got)
		if s.mode == Exhaustive {
			diff := ""
			if want.diff != nil {
				diff = want.diff(got.Event.action)
			}
			s.queue.Errorf("want %s, got %v%s", want.describe(), got, diff)
			return got
		}
		describe = func() string {
			return fmt.Sprintf("%s (passed over %s, up to %v)", want.describe(), bubble.Count(passed, "action"), got.Event)
		}
	}
}

// ExpectNoActions fails the test if an action is waiting to be received, in any mode.
func (s *Store[S, A]) ExpectNoActions() {
	s.t.Helper()
	s.passOver(s.queue.ExpectNone()...)
}

// SkipActions claims the queued actions unchecked. It fails the test if there is none.
func (s *Store[S, A]) SkipActions() {
	s.t.Helper()
	s.t.Settle()
	queued := s.queue.PopAll()
	if len(queued) == 0 {
		s.queue.Errorf("SkipActions has nothing to skip: no action has come")
	}
	s.passOver(queued...)
}
