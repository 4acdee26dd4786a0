// Package expect is what storetest, mvitest and streamtest share: a queue of
// things that a test has yet to claim, true snapshots, and one way to compare.
package expect

import (
	"context"
	"fmt"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/bubble"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/stacks"
)

// An Item is an event with the time of its arrival.
type Item[E fmt.Stringer] struct {
	Event E
	At    time.Duration
}

func (i Item[E]) String() string { return fmt.Sprintf("%v, which came at %v", i.Event, i.At) }

// A Queue holds events until the test claims them. Any goroutine in the bubble
// may push; one at a time may claim.
type Queue[E fmt.Stringer] struct {
	Name string               // starts each message
	Now  func() time.Duration // stamps the items
	// Camera is for the events' values. It fails the test where that made the queue.
	Camera *Camera

	t       *detent.T
	s       *bubble.Scheduler
	noun    string
	site    stacks.Site
	arrived chan struct{}
	taken   chan struct{}

	pushed race.Point // acquired by the claimant only, so that producers stay unordered

	mu    race.Mutex
	items []Item[E]
}

// NewQueue returns a queue whose messages call an event by noun.
func NewQueue[E fmt.Stringer](t *detent.T, name, noun string) *Queue[E] {
	s := bubble.From(t.Context())
	s.Check(name)
	q := &Queue[E]{
		Name: name, Now: t.Elapsed, t: t, s: s, noun: noun, site: stacks.Caller(),
		arrived: make(chan struct{}, 1), taken: make(chan struct{}, 1),
	}
	q.Camera = &Camera{Errorf: func(format string, args ...any) { q.ErrorAt(q.Site(), format, args...) }}
	return q
}

// Scheduler returns the test's.
func (q *Queue[E]) Scheduler() *bubble.Scheduler { return q.s }

// Errorf fails the test at the first caller that is no helper.
func (q *Queue[E]) Errorf(format string, args ...any) {
	q.t.Helper()
	q.t.Errorf("%s: %s", q.Name, fmt.Sprintf(format, args...))
}

// Fatalf is Errorf that stops the test.
func (q *Queue[E]) Fatalf(format string, args ...any) {
	q.t.Helper()
	q.Errorf(format, args...)
	q.t.FailNow()
}

// Site returns where the test made the queue.
func (q *Queue[E]) Site() stacks.Frame { return q.site.Frame() }

// ErrorAt fails the test at the given place.
func (q *Queue[E]) ErrorAt(at stacks.Frame, format string, args ...any) {
	q.s.FailAt(at, "%s: %s", q.Name, fmt.Sprintf(format, args...))
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Push adds an event.
//
//go:norace
func (q *Queue[E]) Push(event E) {
	q.s.Check(q.Name)
	at := q.Now()
	q.pushed.Release()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, Item[E]{event, at})
	signal(q.arrived)
}

// Len returns the number of unclaimed events.
func (q *Queue[E]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

// WaitBelow blocks until fewer than n events are unclaimed, or ctx is done.
func (q *Queue[E]) WaitBelow(ctx context.Context, n int) {
	for q.Len() >= n && ctx.Err() == nil {
		select {
		case <-q.taken:
		case <-ctx.Done():
		}
	}
}

// Pop claims the oldest event, if there is one.
//
//go:norace
func (q *Queue[E]) Pop() (item Item[E], ok bool) {
	defer q.pushed.Acquire()
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		return item, false
	}
	item, q.items[0] = q.items[0], item
	q.items = q.items[1:]
	signal(q.taken)
	return item, true
}

// PopAll claims every event.
//
//go:norace
func (q *Queue[E]) PopAll() []Item[E] {
	defer q.pushed.Acquire()
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	signal(q.taken)
	return items
}

// A Wait says whether the clock may move while a test waits for an event.
type Wait bool

// The two ways to wait.
const (
	Settling Wait = false
	Awaiting Wait = true
)

// Next settles and claims the oldest event. If none comes, it stops the test,
// and calls want to say what that was waiting for.
func (q *Queue[E]) Next(wait Wait, want func() string) Item[E] {
	q.t.Helper()
	since := q.Now()
	for {
		q.t.Settle()
		if item, ok := q.Pop(); ok {
			return item
		}
		if wait == Settling {
			q.Fatalf("want %s, but no %s has come by %v\n"+
				"The clock did not move. To let time run, advance it or use the Await form.", want(), q.noun, since)
		}
		select {
		case <-q.arrived:
		case <-q.t.Context().Done():
			q.Fatalf("want %s, but no %s ever came; the wait began at %v", want(), q.noun, since)
		}
	}
}

// ExpectNone settles, and fails the test if there are events, which it claims.
func (q *Queue[E]) ExpectNone() []Item[E] {
	q.t.Helper()
	q.t.Settle()
	items := q.PopAll()
	if len(items) > 0 {
		q.Errorf("want nothing at %v, but there %s", q.Now(), q.Describe(items))
	}
	return items
}

// ExpectNoLeftovers is ExpectNone for the end of the test.
func (q *Queue[E]) ExpectNoLeftovers(advice string) {
	q.t.Settle()
	if items := q.PopAll(); len(items) > 0 {
		q.ErrorAt(q.Site(), "the test ended, and there %s\n%s", q.Describe(items), advice)
	}
}

// Describe continues a sentence that ends in "there".
func (q *Queue[E]) Describe(items []Item[E]) string {
	verb := "are"
	if len(items) == 1 {
		verb = "is"
	}
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.String()
	}
	return fmt.Sprintf("%s %s:\n%s", verb, bubble.Count(len(items), "unclaimed "+q.noun), bubble.List(lines))
}

// Ended reports whether a Done channel is closed.
func Ended(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
