// Package mvitest checks what an mvi.Container does.
//
// States and side effects go into one queue, as snapshots, in the order in which
// they happened. A reduction that changes nothing adds nothing. The test must
// claim every item: when its body returns, one that is left fails it, as does an
// intent that is still running. So does an intent's error, at any time.
//
// The Expect methods settle and never move the clock. Their Await twins let time
// run until the next item.
package mvitest

import (
	"fmt"

	"github.com/google/go-cmp/cmp"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/expect"
	"github.com/detent/detent/internal/stacks"
	"github.com/detent/detent/mvi"
)

type item[S, E any] struct {
	isEffect bool
	state    S
	effect   E
}

func (i item[S, E]) String() string {
	if i.isEffect {
		return "the side effect " + expect.Format(i.effect)
	}
	return "the state " + expect.Format(i.state)
}

// A Tester watches one container.
type Tester[S, E any] struct {
	t         *detent.T
	container *mvi.Container[S, E]
	queue     *expect.Queue[item[S, E]]
	opts      []cmp.Option
	initial   S
	state     S // the last one claimed
	stop      func()
}

// New starts to watch c, which should run on t.Dispatcher(). Values are compared
// with their unexported fields, and with opts.
func New[S, E any](t *detent.T, c *mvi.Container[S, E], opts ...cmp.Option) *Tester[S, E] {
	m := &Tester[S, E]{t: t, container: c, queue: expect.NewQueue[item[S, E]](t, "mvitest", "item"), opts: opts}
	var last *S
	m.stop = c.Observe(mvi.Observer[S, E]{
		State: func(state S) {
			state = expect.Copy(m.queue.Camera, state)
			if last == nil {
				m.initial, m.state = state, state
			} else if !expect.Equal(*last, state, opts) {
				m.queue.Push(item[S, E]{state: state})
			}
			last = &state
		},
		Effect: func(effect E) { m.queue.Push(item[S, E]{isEffect: true, effect: expect.Copy(m.queue.Camera, effect)}) },
		Error: func(err error) {
			m.queue.ErrorAt(m.queue.Site(), "an intent failed at %v: %v", t.Elapsed(), err)
		},
	})
	m.queue.Scheduler().AtEnd(func() {
		m.queue.ExpectNoLeftovers("Claim each one, or call CancelAndIgnore.")
		for _, job := range c.Jobs() {
			file, line := job.Source()
			m.queue.ErrorAt(stacks.Frame{File: file, Line: line}, "the test ended at %v with this intent still running\n"+
				"Let it finish with t.Drain, cancel its Job, or call CancelAndIgnore.", t.Elapsed())
		}
		m.CancelAndIgnore()
	})
	return m
}

// ExpectInitialState checks the state that the container had when New was
// called. That state is not in the queue, so the check is optional.
func (m *Tester[S, E]) ExpectInitialState(want S) {
	m.t.Helper()
	if diff := expect.Diff(want, m.initial, m.opts); diff != "" {
		m.queue.Errorf("the initial state is wrong %s", diff)
	}
}

// State returns a copy of the state that the test claimed or skipped last.
func (m *Tester[S, E]) State() S { return expect.Copy(m.queue.Camera, m.state) }

// ExpectState claims the next item, which must be a state: what edit makes of a copy of State.
func (m *Tester[S, E]) ExpectState(edit func(*S)) {
	m.t.Helper()
	m.expectState(expect.Settling, edit)
}

// AwaitState is ExpectState that lets time run.
func (m *Tester[S, E]) AwaitState(edit func(*S)) {
	m.t.Helper()
	m.expectState(expect.Awaiting, edit)
}

func (m *Tester[S, E]) expectState(wait expect.Wait, edit func(*S)) {
	m.t.Helper()
	m.claim(wait, item[S, E]{state: expect.Edited(m.queue.Camera, m.state, []func(*S){edit})})
}

// ExpectEffect claims the next item, which must be this side effect.
func (m *Tester[S, E]) ExpectEffect(want E) {
	m.t.Helper()
	m.claim(expect.Settling, item[S, E]{isEffect: true, effect: want})
}

// AwaitEffect is ExpectEffect that lets time run.
func (m *Tester[S, E]) AwaitEffect(want E) {
	m.t.Helper()
	m.claim(expect.Awaiting, item[S, E]{isEffect: true, effect: want})
}

func (m *Tester[S, E]) claim(wait expect.Wait, want item[S, E]) {
	m.t.Helper()
	got := m.queue.Next(wait, want.String)
	m.adopt(got)
	if got.Event.isEffect != want.isEffect {
		m.queue.Fatalf("want %v, got %v", want, got)
	}
	what, diff := "state", expect.Diff(want.state, got.Event.state, m.opts)
	if want.isEffect {
		what, diff = "side effect", expect.Diff(want.effect, got.Event.effect, m.opts)
	}
	if diff != "" {
		m.queue.Errorf("the %s that came at %v is wrong %s", what, got.At, diff)
	}
}

func (m *Tester[S, E]) adopt(items ...expect.Item[item[S, E]]) {
	for _, got := range items {
		if !got.Event.isEffect {
			m.state = got.Event.state
		}
	}
}

// ExpectNoItems fails the test if any state or side effect is unclaimed.
func (m *Tester[S, E]) ExpectNoItems() {
	m.t.Helper()
	m.adopt(m.queue.ExpectNone()...)
}

// Skip claims the next n items of either kind, and lets time run for them.
func (m *Tester[S, E]) Skip(n int) {
	m.t.Helper()
	for i := range n {
		m.adopt(m.queue.Next(expect.Awaiting, func() string { return fmt.Sprintf("item %d of %d to skip", i+1, n) }))
	}
}

// CancelAndIgnore closes the container, waits for its intents, and claims all that is left.
func (m *Tester[S, E]) CancelAndIgnore() {
	m.t.Settle()
	m.container.Close()
	m.stop()
	m.adopt(m.queue.PopAll()...)
}
