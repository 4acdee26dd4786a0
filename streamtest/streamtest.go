// Package streamtest checks what a channel, an iterator or a callback delivers.
//
// A [Stream] collects from the moment that it is made, so nothing is lost or
// conflated, and takes a snapshot of each item. An event is an item, the end of
// the stream, or its error. The test must claim every event, in order: any that
// is left when the body returns fails it.
//
// Receive and the Expect methods settle and never move the clock. Their Await
// twins let time run until the next event.
package streamtest

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/google/go-cmp/cmp"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/expect"
	"github.com/detent/detent/internal/stacks"
)

// maxBacklog is where collecting pauses, so that an endless generator does not exhaust memory.
const maxBacklog = 1 << 16

type kind int

const (
	kindItem kind = iota
	kindEnd
	kindError
)

type event[V any] struct {
	kind kind
	item V
	err  error
}

func (e event[V]) String() string {
	switch e.kind {
	case kindEnd:
		return "the end of the stream"
	case kindError:
		return fmt.Sprintf("the error %q", e.err)
	default:
		return "the item " + expect.Format(e.item)
	}
}

// A Stream is the events of one source that a test has yet to claim.
type Stream[V any] struct {
	t      *detent.T
	queue  *expect.Queue[event[V]]
	opts   []cmp.Option
	ctx    context.Context // done once the test has stopped listening
	cancel context.CancelFunc
	ended  atomic.Bool // the source has
}

// New returns a stream to feed by hand, with Add as the callback. Items are
// compared with their unexported fields, and with opts.
func New[V any](t *detent.T, opts ...cmp.Option) *Stream[V] {
	s := &Stream[V]{t: t, queue: expect.NewQueue[event[V]](t, "streamtest", "event"), opts: opts}
	s.ctx, s.cancel = context.WithCancel(t.Context())
	scheduler := s.queue.Scheduler()
	scheduler.AtEnd(func() {
		s.Cancel()
		s.queue.ExpectNoLeftovers("Claim each one, or call CancelAndIgnore.")
	})
	// A stream's error is often why the test stopped somewhere else.
	scheduler.OnFailure(func() {
		for _, item := range s.queue.PopAll() {
			if item.Event.kind == kindError {
				scheduler.LogAt(s.queue.Site(), fmt.Sprintf("%s: unclaimed: %v", s.queue.Name, item))
			}
		}
	})
	return s
}

// Chan returns the stream of what is sent on c. Closing c ends it. The channel
// must have been made inside Run, as a wait on any other channel stops the clock.
func Chan[V any](t *detent.T, c <-chan V, opts ...cmp.Option) *Stream[V] {
	s := New[V](t, opts...)
	if c == nil {
		t.Helper()
		s.queue.Fatalf("the channel is nil, so nothing can ever come from it")
	}
	s.collect(func(yield func(V, error) bool) {
		for {
			select {
			case v, ok := <-c:
				if !ok || !yield(v, nil) {
					return
				}
			case <-s.ctx.Done():
				return
			}
		}
	})
	return s
}

// Seq returns the stream of what seq yields, in a background task. If seq can
// block, it must return once t.Context() is done.
func Seq[V any](t *detent.T, seq iter.Seq[V], opts ...cmp.Option) *Stream[V] {
	return SeqErr(t, func(yield func(V, error) bool) {
		seq(func(v V) bool { return yield(v, nil) })
	}, opts...)
}

// SeqErr is Seq for an iterator whose first error ends it.
func SeqErr[V any](t *detent.T, seq iter.Seq2[V, error], opts ...cmp.Option) *Stream[V] {
	s := New[V](t, opts...)
	s.collect(seq)
	return s
}

func (s *Stream[V]) collect(seq iter.Seq2[V, error]) {
	s.queue.Scheduler().EagerBackground(stacks.Caller(), func() {
		for v, err := range seq {
			if err != nil {
				s.Close(err)
				return
			}
			s.Add(v)
			if s.queue.WaitBelow(s.ctx, maxBacklog); s.ctx.Err() != nil {
				return
			}
		}
		s.Close(nil)
	})
}

// Named gives the stream a name for its messages, and returns it.
func (s *Stream[V]) Named(name string) *Stream[V] {
	s.queue.Name = "streamtest: " + name
	return s
}

// Add delivers an item. It fails the test after Close.
func (s *Stream[V]) Add(item V) {
	s.push(event[V]{item: expect.Copy(s.queue.Camera, item)})
}

// Close ends the stream, with err unless that is nil.
func (s *Stream[V]) Close(err error) {
	if err != nil {
		s.push(event[V]{kind: kindError, err: err})
	} else {
		s.push(event[V]{kind: kindEnd})
	}
}

func (s *Stream[V]) push(e event[V]) {
	switch {
	case s.ctx.Err() != nil:
	case s.ended.Load():
		s.queue.ErrorAt(stacks.Caller().Frame(), "%v came after the stream had ended", e)
	default:
		if e.kind != kindItem {
			s.ended.Store(true)
		}
		s.queue.Push(e)
	}
}

// next claims an event, and stops the test unless it is of the given kind.
func (s *Stream[V]) next(wait expect.Wait, kind kind, want func() string) expect.Item[event[V]] {
	s.t.Helper()
	if (s.ended.Load() || s.ctx.Err() != nil) && s.drained() {
		s.queue.Fatalf("want %s, but the stream is over and all its events have been claimed", want())
	}
	got := s.queue.Next(wait, want)
	if got.Event.kind != kind {
		s.queue.Fatalf("want %s, got %v", want(), got)
	}
	return got
}

func (s *Stream[V]) drained() bool {
	s.t.Settle()
	return s.queue.Len() == 0
}

func text(s string) func() string { return func() string { return s } }

// Receive claims the next event, which must be an item, and returns it.
func (s *Stream[V]) Receive() V {
	s.t.Helper()
	return s.next(expect.Settling, kindItem, text("an item")).Event.item
}

// AwaitItem is Receive that lets time run.
func (s *Stream[V]) AwaitItem() V {
	s.t.Helper()
	return s.next(expect.Awaiting, kindItem, text("an item")).Event.item
}

// Expect claims the next events, which must be these items.
func (s *Stream[V]) Expect(items ...V) {
	s.t.Helper()
	s.expect(expect.Settling, items)
}

// Await is Expect that lets time run.
func (s *Stream[V]) Await(items ...V) {
	s.t.Helper()
	s.expect(expect.Awaiting, items)
}

func (s *Stream[V]) expect(wait expect.Wait, items []V) {
	s.t.Helper()
	for _, want := range items {
		got := s.next(wait, kindItem, func() string { return event[V]{item: want}.String() })
		if diff := expect.Diff(want, got.Event.item, s.opts); diff != "" {
			s.queue.Errorf("the item that came at %v is wrong %s", got.At, diff)
		}
	}
}

// ExpectEnd claims the next event, which must be the end of the stream with no error.
func (s *Stream[V]) ExpectEnd() {
	s.t.Helper()
	s.next(expect.Settling, kindEnd, event[V]{kind: kindEnd}.String)
}

// AwaitEnd is ExpectEnd that lets time run.
func (s *Stream[V]) AwaitEnd() {
	s.t.Helper()
	s.next(expect.Awaiting, kindEnd, event[V]{kind: kindEnd}.String)
}

// ExpectError claims the next event, which must be an error, and returns it.
func (s *Stream[V]) ExpectError() error {
	s.t.Helper()
	return s.next(expect.Settling, kindError, text("an error")).Event.err
}

// AwaitError is ExpectError that lets time run.
func (s *Stream[V]) AwaitError() error {
	s.t.Helper()
	return s.next(expect.Awaiting, kindError, text("an error")).Event.err
}

// ExpectNoEvents fails the test if any event is unclaimed, the end included.
func (s *Stream[V]) ExpectNoEvents() {
	s.t.Helper()
	s.queue.ExpectNone()
}

// Skip claims the next n events, which must be items, and lets time run for them.
func (s *Stream[V]) Skip(n int) {
	s.t.Helper()
	for i := range n {
		s.next(expect.Awaiting, kindItem, func() string { return fmt.Sprintf("item %d of %d to skip", i+1, n) })
	}
}

// Latest claims every event so far, and returns the last item. It stops the
// test if there is no item, or an error. It does not move the clock.
func (s *Stream[V]) Latest() V {
	s.t.Helper()
	latest := s.Receive()
	for !s.drained() {
		for _, got := range s.queue.PopAll() {
			switch got.Event.kind {
			case kindItem:
				latest = got.Event.item
			case kindError:
				s.queue.Fatalf("want the latest item, got %v", got)
			case kindEnd:
			}
		}
	}
	return latest
}

// Cancel settles and stops collecting. What has come must still be claimed.
func (s *Stream[V]) Cancel() {
	s.t.Settle()
	s.cancel()
	s.t.Settle()
}

// CancelAndIgnore is Cancel that claims all that has come, and returns the items among it.
func (s *Stream[V]) CancelAndIgnore() []V {
	s.Cancel()
	var items []V
	for _, got := range s.queue.PopAll() {
		if got.Event.kind == kindItem {
			items = append(items, got.Event.item)
		}
	}
	return items
}
