package main

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/mvi"
	"github.com/detent/detent/mvitest"
	"github.com/detent/detent/store"
	"github.com/detent/detent/storetest"
	"github.com/detent/detent/streamtest"
)

// Go has no peer of the three kits, so theirs is what one would write by hand:
// a channel, synctest.Wait and cmp.Diff, with no snapshots. A kit that gets it
// wrong fails its test.

type counter struct {
	Count int
	Tags  []string
}

func newCounter(count int) counter { return counter{count, []string{"a", "b"}} }

func increment(c *counter) { c.Count++ }

type action int

const (
	add action = iota
	tick
	listen
)

func reduce(c *counter, a action) store.Effect[action] {
	c.Count++
	switch a {
	case tick:
		return store.Every(time.Second, add)
	case listen:
		return store.Run(func(ctx context.Context, _ func(action)) error { <-ctx.Done(); return nil })
	default:
		return store.None[action]()
	}
}

// byHand checks n values, each of which a call of produce must make ready.
func byHand(produce func(t *testing.T, values chan<- counter, v counter)) contender {
	return inSynctest("cmp.Diff", func(t *testing.T, n int) bool {
		values := make(chan counter, 1)
		for i := range n {
			produce(t, values, newCounter(i))
			if synctest.Wait(); cmp.Diff(newCounter(i), <-values) != "" {
				return false
			}
		}
		return true
	})
}

func sending(a action) contender {
	return inDetent("storetest.Send", func(t *detent.T, n int) bool {
		s := storetest.New(t, newCounter(0), reduce)
		for range n {
			s.Send(a, increment)
		}
		s.SetMode(storetest.Partial) // lets the effects end with the test
		return true
	})
}

// distinct reports whether next gives a new string each time.
func distinct(n int, next func() string) bool {
	last := ""
	for range n {
		s := next()
		if s == last {
			return false
		}
		last = s
	}
	return true
}

func trueAfter(tries int) func() bool { return func() bool { tries--; return tries == 0 } }

var kitJobs = []job{
	{"values", smallAndLarge, []contender{
		sending(add),
		inDetent("mvitest.ExpectState", func(t *detent.T, n int) bool {
			c := mvi.New[counter, string](t.Context(), newCounter(0), t.Dispatcher())
			m := mvitest.New(t, c)
			for range n {
				c.Reduce(t.Context(), func(c counter) counter { c.Count++; return c })
				m.ExpectState(increment)
			}
			return true
		}),
		inDetent("streamtest.Expect", func(t *detent.T, n int) bool {
			s := streamtest.Seq(t, slices.Values(slices.Repeat([]counter{newCounter(0)}, n)))
			for range n {
				s.Expect(newCounter(0))
			}
			s.ExpectEnd()
			return true
		}),
		byHand(func(_ *testing.T, values chan<- counter, v counter) { values <- v }),
	}},
	{"actions", smallAndLarge, []contender{
		inDetent("storetest.ReceiveAfter", func(t *detent.T, n int) bool {
			s := storetest.New(t, newCounter(0), reduce)
			defer s.Send(tick, increment).Cancel()
			for range n {
				s.ReceiveAfter(time.Second, add, increment)
			}
			return true
		}),
		byHand(func(_ *testing.T, values chan<- counter, v counter) {
			time.AfterFunc(time.Second, func() { values <- v })
			time.Sleep(time.Second)
		}),
	}},
	{"effects", smallAndLarge, []contender{
		sending(listen),
		byHand(func(t *testing.T, values chan<- counter, v counter) {
			go func() { values <- v; <-t.Context().Done() }()
		}),
	}},
	{"pool", smallAndLarge, []contender{
		{"dispatch.Pool", func(_ *testing.T, n int) bool {
			p := dispatch.NewPool(runtime.GOMAXPROCS(0))
			return counts(n, p.Go, p.Wait)
		}},
		{"errgroup", func(_ *testing.T, n int) bool {
			var g errgroup.Group
			g.SetLimit(runtime.GOMAXPROCS(0))
			return counts(n, func(task func()) { g.Go(func() error { task(); return nil }) }, func() { _ = g.Wait() })
		}},
	}},
	{"identifiers", smallAndLarge, []contender{
		inDetent("t.IDs", func(t *detent.T, n int) bool { return distinct(n, t.IDs().Next) }),
		{"detent.Unique", func(_ *testing.T, n int) bool { return distinct(n, func() string { return detent.Unique("a") }) }},
		inSynctest("google/uuid", func(_ *testing.T, n int) bool { return distinct(n, uuid.NewString) }),
	}},
	{"polls", []int{1, 5}, []contender{
		{"detent.Eventually", func(t *testing.T, n int) bool { detent.Eventually(t, trueAfter(n)); return true }},
		{"testify, every 1 ms", func(t *testing.T, n int) bool {
			return assert.Eventually(t, trueAfter(n), time.Minute, time.Millisecond)
		}},
	}},
}
