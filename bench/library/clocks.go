package main

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coder/quartz"
	"github.com/jonboulle/clockwork"
	k8s "k8s.io/utils/clock/testing"

	"github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/clocktest"
)

// A race is n waits of different lengths, begun in a shuffled order. It is run
// right if they end shortest first.
type race struct {
	waits []time.Duration
	end   time.Duration

	all   sync.WaitGroup
	mu    sync.Mutex
	ended []time.Duration
}

func runRace(n int, do func(*race)) (right bool) {
	r := &race{end: time.Duration(n) * time.Millisecond, ended: make([]time.Duration, 0, n)}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		r.waits = append(r.waits, time.Duration(i+1)*time.Millisecond)
	}
	r.all.Add(n)
	do(r)
	r.all.Wait()
	return slices.IsSorted(r.ended)
}

func (r *race) finish(wait time.Duration) {
	r.mu.Lock()
	r.ended = append(r.ended, wait)
	r.mu.Unlock()
	r.all.Done()
}

func (r *race) finished() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.ended)
}

func timers[Timer any](r *race, afterFunc func(time.Duration, func()) Timer) {
	for _, d := range r.waits {
		afterFunc(d, func() { r.finish(d) })
	}
}

func (r *race) sleepers(sleep func(time.Duration)) {
	for _, d := range r.waits {
		go func() {
			sleep(d)
			r.finish(d)
		}()
	}
}

func (r *race) sleepersOn(c clock.Clock) {
	r.sleepers(func(d time.Duration) { _ = c.Sleep(context.Background(), d) })
}

// announcedSleepers is for the peers, which cannot tell when a sleeper has begun.
func (r *race) announcedSleepers(after func(time.Duration) <-chan time.Time) {
	var asleep sync.WaitGroup
	asleep.Add(len(r.waits))
	r.sleepers(func(d time.Duration) {
		c := after(d)
		asleep.Done()
		<-c
	})
	asleep.Wait()
}

// stepwise waits for each wake-up before it moves on, which is what a clock
// that knows nothing of goroutines needs to get the order right.
func (r *race) stepwise(advance func(time.Duration)) {
	for i := range r.waits {
		for advance(time.Millisecond); r.finished() <= i; {
			runtime.Gosched()
		}
	}
}

func racing(name string, do func(t *testing.T, r *race)) contender {
	return contender{name, func(t *testing.T, n int) bool { return runRace(n, func(r *race) { do(t, r) }) }}
}

func racingInDetent(name string, do func(t *detent.T, r *race)) contender {
	return inDetent(name, func(t *detent.T, n int) bool { return runRace(n, func(r *race) { do(t, r) }) })
}

func racingInSynctest(name string, do func(r *race)) contender {
	return inSynctest(name, func(_ *testing.T, n int) bool { return runRace(n, do) })
}

func newQuartz(t *testing.T) (c *quartz.Mock, advance func(time.Duration)) {
	c = quartz.NewMock(t).WithLogger(quartz.NoOpLogger)
	return c, func(d time.Duration) { c.Advance(d).MustWait(t.Context()) }
}

// expire reports whether n timeouts in a row each ended by their deadline.
func expire(n int, withTimeout func(context.Context, time.Duration) (context.Context, context.CancelFunc)) bool {
	return steps(n, time.Second, func() {
		ctx, cancel := withTimeout(context.Background(), time.Second)
		defer cancel()
		<-ctx.Done()
	})
}

var clockJobs = []job{
	{"timers", smallAndLarge, []contender{
		racingInDetent("t.Clock", func(t *detent.T, r *race) {
			timers(r, t.Clock().AfterFunc)
			t.Advance(r.end)
		}),
		racingInDetent("t.Clock, t.Threshold", func(t *detent.T, r *race) {
			timers(r, t.Clock().AfterFunc)
			t.Threshold(r.end, func() bool { return r.finished() == len(r.waits) })
		}),
		racingInDetent("clocktest.Manual", func(t *detent.T, r *race) {
			c := clocktest.NewManual(t)
			timers(r, c.AfterFunc)
			c.Advance(r.end)
		}),
		racingInDetent("time in detent.Run", func(_ *detent.T, r *race) { timers(r, time.AfterFunc) }),
		racingInSynctest("time", func(r *race) { timers(r, time.AfterFunc) }),
		racing("clockwork, stepwise", func(_ *testing.T, r *race) {
			c := clockwork.NewFakeClock()
			timers(r, c.AfterFunc)
			r.stepwise(c.Advance)
		}),
		racing("quartz, stepwise", func(t *testing.T, r *race) {
			c, advance := newQuartz(t)
			timers(r, func(d time.Duration, f func()) *quartz.Timer { return c.AfterFunc(d, f) })
			r.stepwise(advance)
		}),
		racing("k8s, stepwise", func(_ *testing.T, r *race) {
			c := k8s.NewFakeClock(time.Time{})
			timers(r, c.AfterFunc)
			r.stepwise(c.Step)
		}),
		racing("k8s, one step", func(_ *testing.T, r *race) {
			c := k8s.NewFakeClock(time.Time{})
			timers(r, c.AfterFunc)
			c.Step(r.end)
		}),
	}},
	{"sleepers", []int{10, 10_000, 100_000}, []contender{
		racingInDetent("t.Clock", func(t *detent.T, r *race) {
			r.sleepersOn(t.Clock())
			t.Advance(r.end)
		}),
		racingInDetent("clocktest.Manual", func(t *detent.T, r *race) {
			c := clocktest.NewManual(t)
			r.sleepersOn(c)
			c.Run()
		}),
		racingInDetent("time in detent.Run", func(_ *detent.T, r *race) { r.sleepers(time.Sleep) }),
		racingInSynctest("time", func(r *race) { r.sleepers(time.Sleep) }),
		racing("clockwork, stepwise", func(_ *testing.T, r *race) {
			c := clockwork.NewFakeClock()
			r.announcedSleepers(c.After)
			r.stepwise(c.Advance)
		}),
		racing("quartz, stepwise", func(t *testing.T, r *race) {
			c, advance := newQuartz(t)
			r.announcedSleepers(func(d time.Duration) <-chan time.Time { return c.NewTimer(d).C })
			r.stepwise(advance)
		}),
		racing("k8s, stepwise", func(_ *testing.T, r *race) {
			c := k8s.NewFakeClock(time.Time{})
			r.announcedSleepers(c.After)
			r.stepwise(c.Step)
		}),
		racing("k8s, one step", func(_ *testing.T, r *race) {
			c := k8s.NewFakeClock(time.Time{})
			r.announcedSleepers(c.After)
			c.Step(r.end)
		}),
	}},
	{"ticks", smallAndLarge, []contender{
		inDetent("t.Clock", func(t *detent.T, n int) bool {
			ticker := t.Clock().NewTicker(time.Second)
			defer ticker.Stop()
			return steps(n, time.Second, func() { <-ticker.C })
		}),
		inSynctest("time", func(_ *testing.T, n int) bool {
			ticks := time.Tick(time.Second)
			return steps(n, time.Second, func() { <-ticks })
		}),
	}},
	{"timeouts", smallAndLarge, []contender{
		inDetent("t.Clock", func(t *detent.T, n int) bool { return expire(n, t.Clock().WithTimeout) }),
		inSynctest("context", func(_ *testing.T, n int) bool { return expire(n, context.WithTimeout) }),
	}},
	{"immediate", smallAndLarge, []contender{
		{"clocktest.Immediate", func(t *testing.T, n int) bool {
			c := clocktest.NewImmediate()
			for range n {
				_ = c.Sleep(t.Context(), time.Second)
			}
			return c.Elapsed() == time.Duration(n)*time.Second
		}},
		{"k8s", func(_ *testing.T, n int) bool {
			c := k8s.NewFakeClock(time.Time{})
			for range n {
				c.Sleep(time.Second)
			}
			return c.Since(time.Time{}) == time.Duration(n)*time.Second
		}},
	}},
}
