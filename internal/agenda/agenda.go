// Package agenda orders what is due on a simulated clock.
//
// Its callers hold a lock that the race detector does not see (see package race),
// so the functions that write are marked go:norace.
package agenda

import (
	"slices"
	"time"
)

// A Key is a place in an agenda: by time, then by Order.
type Key struct {
	At    time.Duration
	Order int64
}

func (k Key) before(o Key) bool {
	return k.At < o.At || k.At == o.At && k.Order < o.Order
}

// An Entry is a value that can be in one agenda at a time. It is meant to be
// embedded, so that scheduling allocates nothing.
type Entry[T any] struct {
	Value T
	slot  int // one more than the index in the heap; 0 when not in it
}

// Pending reports whether e is in an agenda.
func (e *Entry[T]) Pending() bool { return e.slot != 0 }

// An Item is an entry with its place.
type Item[T any] struct {
	Key
	*Entry[T]
}

// An Agenda is a priority queue whose entries can be withdrawn. The zero value
// is empty. It is not safe for concurrent use.
//
// It is a 4-ary heap with the keys inline: with 100,000 timers, container/heap
// spends most of its time on cache misses.
type Agenda[T any] struct {
	heap []Item[T]
}

const arity = 4

// Add puts e, which must not be pending, at k.
//
//go:norace
func (a *Agenda[T]) Add(e *Entry[T], k Key) {
	a.heap = append(a.heap, Item[T]{})
	a.up(len(a.heap)-1, Item[T]{k, e})
}

// First returns the earliest item, and leaves it in place.
func (a *Agenda[T]) First() (first Item[T], ok bool) {
	if len(a.heap) == 0 {
		return first, false
	}
	return a.heap[0], true
}

// Remove withdraws e, and reports whether it was pending.
//
//go:norace
func (a *Agenda[T]) Remove(e *Entry[T]) bool {
	if !e.Pending() {
		return false
	}
	i, end := e.slot-1, len(a.heap)-1
	e.slot = 0
	last := a.heap[end]
	a.heap[end] = Item[T]{}
	a.heap = a.heap[:end]
	switch {
	case i == end:
	case i > 0 && last.before(a.heap[(i-1)/arity].Key):
		a.up(i, last)
	default:
		a.down(i, last)
	}
	return true
}

// Sorted returns every item, earliest first.
func (a *Agenda[T]) Sorted() []Item[T] {
	return slices.SortedFunc(slices.Values(a.heap), func(x, y Item[T]) int {
		if x.before(y.Key) {
			return -1
		}
		return 1
	})
}

//go:norace
func (a *Agenda[T]) place(i int, item Item[T]) {
	a.heap[i] = item
	item.slot = i + 1
}

func (a *Agenda[T]) up(i int, item Item[T]) {
	for i > 0 {
		parent := (i - 1) / arity
		if !item.before(a.heap[parent].Key) {
			break
		}
		a.place(i, a.heap[parent])
		i = parent
	}
	a.place(i, item)
}

func (a *Agenda[T]) down(i int, item Item[T]) {
	for first := i*arity + 1; first < len(a.heap); first = i*arity + 1 {
		least := first
		for c := first + 1; c < min(first+arity, len(a.heap)); c++ {
			if a.heap[c].before(a.heap[least].Key) {
				least = c
			}
		}
		if !a.heap[least].before(item.Key) {
			break
		}
		a.place(i, a.heap[least])
		i = least
	}
	a.place(i, item)
}
