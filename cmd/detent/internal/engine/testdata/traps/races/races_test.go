// Under -race, the True tests must be reported and the Clean ones must not. This
// package imports little, so that building it with -race is quick.
package races

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func bubble(t *testing.T, f func()) { synctest.Test(t, func(*testing.T) { f() }) }
func twice(f func())                { var wg sync.WaitGroup; wg.Go(f); wg.Go(f); wg.Wait() }

func TestRaceTrue(t *testing.T) { bubble(t, func() { n := 0; twice(func() { n++ }) }) }
func TestRaceTrueAcrossSwitch(t *testing.T) {
	bubble(t, func() { n := 0; twice(func() { var mu sync.Mutex; mu.Lock(); n++; mu.Unlock() }) })
}
func TestRaceClean(t *testing.T) {
	bubble(t, func() {
		n := 0
		go func() { n++ }()
		synctest.Wait()
		n++
		var mu sync.Mutex
		twice(func() { mu.Lock(); n++; mu.Unlock() })
	})
}

func TestCleanThroughEachKindOfEdge(t *testing.T) {
	n := 0
	edges := func() {
		var flag int32
		go func() { n++; atomic.StoreInt32(&flag, 1) }()
		for atomic.LoadInt32(&flag) == 0 {
		}
		fired := make(chan int)
		time.AfterFunc(time.Millisecond, func() { n++; close(fired) })
		<-fired
		next, stop := iter.Pull(func(yield func(int) bool) { n++; yield(0) })
		next()
		stop()
		pool := sync.Pool{New: func() any { return new(int) }}
		twice(func() { p := pool.Get().(*int); *p++; pool.Put(p) })
		n++
	}
	edges()
	bubble(t, edges)
	bubble(t, func() { go func() { n++ }() })
	n++
}

// The race build has atomic functions of its own.
func TestSeeFuncAtomic(t *testing.T) {
	hits := 0
	for range 100 {
		bubble(t, func() {
			var n int32
			if twice(func() { atomic.StoreInt32(&n, atomic.LoadInt32(&n)+1) }); n == 1 {
				hits++
			}
		})
	}
	fmt.Printf("S %s %d/100\n", t.Name(), hits)
}

// raceAround has one goroutine write and then call f, and another call f and then write.
func raceAround(f func()) {
	f() // first calls set things up under locks
	n := 0
	go func() { n++; f() }()
	time.Sleep(time.Minute)
	f()
	n++
}

func TestHiddenByAfter(*testing.T) { raceAround(func() { <-time.After(time.Millisecond) }) }
func TestHiddenByManyTimers(*testing.T) {
	n := 0
	go func() { n++; <-time.After(time.Microsecond) }()
	for range 1000 {
		<-time.After(time.Microsecond)
	}
	n++
}

func TestHiddenByTicker(*testing.T) {
	raceAround(func() {
		ticker := time.NewTicker(time.Millisecond)
		defer ticker.Stop()
		<-ticker.C
		time.Sleep(2 * time.Millisecond)
		<-ticker.C
	})
}

func TestHiddenByAfterFunc(*testing.T) {
	raceAround(func() {
		fired := make(chan int)
		time.AfterFunc(time.Millisecond, func() { close(fired) })
		<-fired
	})
}

func TestHiddenByContext(*testing.T) {
	raceAround(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		defer cancel()
		<-ctx.Done()
	})
}

func TestHiddenByPool(*testing.T) { raceAround(func() { _ = fmt.Sprint(1) }) }

func TestHiddenInBubble(t *testing.T) {
	bubble(t, func() { raceAround(func() { <-time.After(time.Millisecond) }) })
}

func TestHiddenByParallel(t *testing.T) {
	n := 0
	for range 2 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			bubble(t, func() { n++ })
		})
	}
}

func TestCleanFromTimerSetter(t *testing.T) {
	n := 0
	timer, done := time.NewTimer(time.Hour), make(chan int)
	go func() { <-timer.C; n++; close(done) }()
	time.Sleep(time.Millisecond)
	n++
	timer.Reset(time.Millisecond)
	<-done
}

func TestCleanParallel(t *testing.T) {
	n := 1
	for range 6 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			t.Deadline()
			overwriteStack(20)
			bubble(t, func() { t.Log(n) })
		})
	}
	n++
	t.Cleanup(func() { n++ })
}

func TestDeadlock(t *testing.T) {
	state := "initial"
	t.Cleanup(func() { fmt.Println("cleanup: parent", t.Failed()) })
	t.Run("paused", func(t *testing.T) {
		t.Cleanup(func() { fmt.Println("cleanup: paused") })
		t.Parallel()
	})
	t.Run("blocked", func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Second); fmt.Println("cleanup:", state) })
		t.Cleanup(func() { select {} })
		t.Cleanup(func() { panic("boom") })
		t.Cleanup(func() { t.FailNow() })
		state = "blocked"
		<-t.Context().Done()
	})
}

// overwriteStack makes writes to its frames that the race detector sees.
func overwriteStack(depth int) {
	var frame [32]int
	fill(frame[:])
	if depth > 0 {
		overwriteStack(depth - 1)
	}
}

//go:noinline
func fill(values []int) {
	for i := range values {
		values[i] = i
	}
}
