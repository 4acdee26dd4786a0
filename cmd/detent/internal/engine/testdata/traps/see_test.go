// TestSee*: each prints how many bubbles showed an outcome that real Go allows.
package traps

import (
	"context"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func see(t *testing.T, f func() bool) {
	n, hits := 2000, 0
	fmt.Sscan(os.Getenv("SEE_N"), &n)
	for range n {
		bubble(t, func() {
			if f() {
				hits++
			}
		})
	}
	fmt.Printf("S %s %d/%d\n", t.Name(), hits, n)
}
func both(a, b func()) { var wg sync.WaitGroup; wg.Go(a); wg.Go(b); wg.Wait() }
func twice(f func())   { both(f, f) }

func TestSeeTypedAtomic(t *testing.T) {
	see(t, func() bool { var n atomic.Int32; twice(func() { n.Store(n.Load() + 1) }); return n.Load() == 1 })
}
func TestSeeFuncAtomic(t *testing.T) {
	see(t, func() bool {
		var n int32
		twice(func() { atomic.StoreInt32(&n, atomic.LoadInt32(&n)+1) })
		return n == 1
	})
}
func TestSeeAtomicValue(t *testing.T) {
	see(t, func() bool {
		var v atomic.Value
		v.Store(0)
		twice(func() { v.Store(v.Load().(int) + 1) })
		return v.Load() == 1
	})
}
func TestSeeSyncMap(t *testing.T) {
	see(t, func() bool {
		var m sync.Map
		m.Store(0, 0)
		twice(func() { v, _ := m.Load(0); m.Store(0, v.(int)+1) })
		v, _ := m.Load(0)
		return v == 1
	})
}
func TestSeePlainRace(t *testing.T) {
	see(t, func() bool {
		n := 0
		twice(func() { v := n; _ = fmt.Sprint(v); n = v + 1 })
		return n == 1
	})
}
func TestSeeChanLenAfterSend(t *testing.T) {
	see(t, func() (hit bool) {
		c := make(chan int, 1)
		both(func() { c <- 1; hit = len(c) == 0 }, func() { <-c })
		return
	})
}

// Use after Unlock: the point comes before the operation, none after.
func TestSeeAfterUnlock(t *testing.T) {
	see(t, func() (hit bool) {
		var mu sync.Mutex
		var owner int32
		both(func() { mu.Lock(); atomic.StoreInt32(&owner, 1); mu.Unlock(); hit = atomic.LoadInt32(&owner) != 1 },
			func() { mu.Lock(); atomic.StoreInt32(&owner, 2); mu.Unlock() })
		return
	})
}
func TestSeeFileCheckThenAct(t *testing.T) {
	p := t.TempDir() + "/f"
	see(t, func() bool {
		os.Remove(p)
		var made [2]bool
		f := func(i int) func() {
			return func() {
				if _, err := os.Stat(p); err != nil {
					made[i] = true
					os.WriteFile(p, nil, 0o600)
				}
			}
		}
		both(f(0), f(1))
		return made[0] && made[1]
	})
}
func TestSeeCtxErrTwice(t *testing.T) {
	see(t, func() (hit bool) {
		ctx, cancel := context.WithCancel(context.Background())
		both(func() { hit = ctx.Err() == nil && ctx.Err() != nil }, cancel)
		return
	})
}

// Operations on a standard library object: a Close between two calls.
func TestSeeStdlibObject(t *testing.T) {
	see(t, func() (hit bool) {
		f, _ := os.Open(os.DevNull)
		both(func() {
			_, a := f.Read(make([]byte, 1))
			_, b := f.Read(make([]byte, 1))
			hit = a == io.EOF && b != io.EOF
		}, func() { f.Close() })
		return
	})
}
func TestSeeTimerStopReset(t *testing.T) {
	see(t, func() (hit bool) {
		tm := time.NewTimer(time.Hour)
		both(func() { tm.Reset(time.Hour); hit = !tm.Stop() }, func() { tm.Stop() })
		return
	})
}
func TestSeeReflectChan(t *testing.T) {
	see(t, func() (hit bool) {
		c := reflect.ValueOf(make(chan int, 4))
		send := func(v int) func() { return func() { c.Send(reflect.ValueOf(v)); c.Send(reflect.ValueOf(v)) } }
		both(send(1), send(2))
		a, _ := c.Recv()
		b, _ := c.Recv()
		return a.Int() != b.Int()
	})
}

// Two goroutines wake at one instant; one runs before the other's timer fires.
func TestSeeTimerBatch(t *testing.T) {
	see(t, func() bool {
		tm := time.AfterFunc(time.Second, func() {})
		time.Sleep(time.Second)
		return tm.Stop()
	})
}
func TestSeeRecursiveRLock(t *testing.T) {
	see(t, func() (hit bool) {
		var rw sync.RWMutex
		both(func() {
			rw.RLock()
			if hit = !rw.TryRLock(); !hit {
				rw.RUnlock()
			}
			rw.RUnlock()
		}, func() { rw.Lock(); rw.Unlock() })
		return
	})
}

// One goroutine must be held back for 200 steps of another.
func TestSeeLongDelay(t *testing.T) {
	see(t, func() (hit bool) {
		var n atomic.Int32
		both(func() { hit = n.Load() == 200 }, func() {
			for range 400 {
				n.Add(1)
			}
		})
		return
	})
}
