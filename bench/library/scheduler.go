package main

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
)

func inDetent(name string, do func(t *detent.T, n int) bool) contender {
	return contender{name, func(t *testing.T, n int) (right bool) {
		detent.Run(t, func(t *detent.T) { right = do(t, n) })
		return right
	}}
}

func inSynctest(name string, do func(t *testing.T, n int) bool) contender {
	return contender{"synctest: " + name, func(t *testing.T, n int) (right bool) {
		synctest.Test(t, func(t *testing.T) { right = do(t, n) })
		return right
	}}
}

// besideAnother holds a second Run open meanwhile, as a parallel test would.
func besideAnother(c contender) contender {
	return contender{c.name + ", in parallel", func(t *testing.T, n int) bool {
		var other sync.WaitGroup
		defer other.Wait()
		open, done := make(chan bool), make(chan bool)
		defer close(done)
		other.Go(func() { detent.Run(t, func(*detent.T) { close(open); <-done }) })
		<-open
		return c.do(t, n)
	}}
}

// counts starts n tasks, and reports whether all had run by the end of wait.
func counts(n int, start func(task func()), wait func()) bool {
	var ran atomic.Int64
	for range n {
		start(func() { ran.Add(1) })
	}
	wait()
	return ran.Load() == int64(n)
}

func dispatching(name string, d func(*detent.T) dispatch.Dispatcher) contender {
	return inDetent(name, func(t *detent.T, n int) bool { return counts(n, d(t).Go, t.Drain) })
}

// steps calls step n times, and reports whether each moved the clock by d.
func steps(n int, d time.Duration, step func()) bool {
	start := time.Now()
	for range n {
		step()
	}
	return time.Since(start) == time.Duration(n)*d
}

func sleepAndWait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

var settle = inDetent("t.Settle", func(t *detent.T, n int) bool { return steps(n, 0, t.Settle) })

var schedulerJobs = []job{
	{"Run", []int{1}, []contender{
		{"detent.Run", func(t *testing.T, _ int) bool { detent.Run(t, func(*detent.T) {}); return true }},
		{"synctest.Test", func(t *testing.T, _ int) bool { synctest.Test(t, func(*testing.T) {}); return true }},
		{"goleak.VerifyNone", func(t *testing.T, _ int) bool { goleak.VerifyNone(t); return true }},
	}},
	{"tasks", smallAndLarge, []contender{
		inDetent("t.Go, t.Drain", func(t *detent.T, n int) bool {
			return counts(n, func(task func()) { t.Go(func(context.Context) { task() }) }, t.Drain)
		}),
		dispatching("t.Dispatcher", (*detent.T).Dispatcher),
		dispatching("t.EagerDispatcher", (*detent.T).EagerDispatcher),
		dispatching("t.Dispatchers().Main", func(t *detent.T) dispatch.Dispatcher { return t.Dispatchers().Main }),
		inSynctest("go, Wait for each", func(_ *testing.T, n int) bool {
			return counts(n, func(task func()) { go task(); synctest.Wait() }, func() {})
		}),
	}},
	{"background", smallAndLarge, []contender{
		inDetent("t.Background", func(t *detent.T, n int) bool {
			return counts(n, func(task func()) { t.Background(func(ctx context.Context) { task(); <-ctx.Done() }) }, t.Settle)
		}),
		inSynctest("go, Wait for each", func(t *testing.T, n int) bool {
			return counts(n, func(task func()) { go func() { task(); <-t.Context().Done() }(); synctest.Wait() }, func() {})
		}),
	}},
	{"Settle", smallAndLarge, []contender{
		settle,
		besideAnother(settle),
		inSynctest("Wait", func(_ *testing.T, n int) bool { return steps(n, 0, synctest.Wait) }),
	}},
	{"Advance", smallAndLarge, []contender{
		inDetent("t.Advance", func(t *detent.T, n int) bool {
			return steps(n, time.Second, func() { t.Advance(time.Second) })
		}),
		inDetent("t.AdvanceTo, t.Elapsed", func(t *detent.T, n int) bool {
			return steps(n, time.Second, func() { t.AdvanceTo(t.Elapsed() + time.Second) })
		}),
		inDetent("t.AdvanceBefore", func(t *detent.T, n int) bool {
			return steps(n, time.Second-1, func() { t.AdvanceBefore(time.Second) })
		}),
		inSynctest("Sleep, Wait", func(_ *testing.T, n int) bool {
			return steps(n, time.Second, func() { sleepAndWait(time.Second) })
		}),
	}},
}
