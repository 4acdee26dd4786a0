// Waits for mutexes. One is durable only if the holder is in the same bubble.

package runtime

import "unsafe"

// A simLock is what a simulation knows of a mutex, keyed by the address of its
// semaphore. An RWMutex has two: its writers' mutex, and the semaphore on which a
// writer waits for the readers, which hold it.
type simLock struct {
	holders int
	waiters int // until they run again, since a woken waiter may have been handed the lock
}

// The layout of sync.RWMutex, which package sync asserts.
const (
	simReaderSemToMutex = 8
	simWriterSemToMutex = 4
)

// changeLock adjusts the lock at key and the counts that follow from it.
func (s *simulation) changeLock(key uint64, holders, waiters int) {
	l := s.locks.Add(key)
	if l.holders == 0 {
		s.externalLockWaits -= l.waiters
	}
	l.holders = max(0, l.holders+holders) // it may have been locked outside
	l.waiters += waiters
	s.lockWaiters += waiters
	if l.holders == 0 {
		if s.externalLockWaits += l.waiters; l.waiters == 0 {
			s.locks.Delete(key)
		}
	}
}

// simHolds notes a lock or an unlock. Most locks are let go before anybody else
// runs, so a task keeps its latest to itself until it stops.
//
//go:linkname simHolds
func simHolds(sema unsafe.Pointer, delta int) {
	t, key := getg().task, uint64(uintptr(sema))
	switch {
	case t == nil:
	case delta > 0 && t.fresh < len(t.freshLocks):
		t.freshLocks[t.fresh] = key
		t.fresh++
	case delta < 0 && t.fresh > 0 && t.freshLocks[t.fresh-1] == key:
		t.fresh--
	default:
		lock(&t.sim.mu)
		t.publishLocks()
		t.sim.changeLock(key, delta, 0)
		unlock(&t.sim.mu)
	}
}

// publishLocks is called on t's own thread.
func (t *simTask) publishLocks() {
	for ; t.fresh > 0; t.fresh-- {
		t.sim.changeLock(t.freshLocks[t.fresh-1], 1, 0)
	}
}

// simWillAwait notes the semaphore that the caller is about to wait on.
func simWillAwait(sema *uint32, profile semaProfileFlags) {
	if t := getg().task; t != nil && profile&semaBlockProfile != 0 {
		t.sema = uintptr(unsafe.Pointer(sema))
	}
}

// awaitLock counts t among its lock's waiters, or reports false if t had better
// keep the run token: a holder outside, such as another test that logs, lets go soon
// and need not change this bubble's order.
func (s *simulation) awaitLock(t *simTask) bool {
	key := uint64(t.sema)
	ours := s.locks.Find(key) != nil
	switch t.g.waitreason {
	case waitReasonSyncRWMutexRLock:
		key -= simReaderSemToMutex
		ours = s.locks.Find(key) != nil
	case waitReasonSyncRWMutexLock:
		// Readers that were woken hold the lock before they can say so.
		if readers := s.locks.Find(key - simWriterSemToMutex); readers != nil && readers.waiters > 0 {
			ours = true
		}
	}
	if !ours && !t.scope.outcome.UsesRealTime && s.current == t {
		return false
	}
	t.awaiting, s.lockSite = key, t.site
	s.changeLock(key, 0, 1)
	return true
}

func (s *simulation) lockAwaited(t *simTask) {
	if t.awaiting != 0 {
		s.changeLock(t.awaiting, 0, -1)
		t.awaiting = 0
	}
}

// simLockTime is the time by which sync.Mutex tells that a waiter is starving.
func simLockTime(s *simulation) int64 {
	const perStep = 250
	return s.bubble.now + int64(s.turns)*perStep
}

// simPoolItems is a sync.Pool as one bubble sees it. A shared pool would carry
// timers and channels from one bubble into the next, and lose items at the
// collector's whim.
type simPoolItems struct {
	pool  unsafe.Pointer // so that its address is not used again
	items []any
}

// simPoolPut gives x to the bubble's pool, and reports false outside a bubble.
//
//go:linkname simPoolPut
func simPoolPut(pool unsafe.Pointer, x any) bool {
	byUser := true
	if raceenabled {
		_, _, byUser = simUserCall(unsafe.Pointer(getfp()), 1)
	}
	t := simEnter()
	if t == nil {
		return false
	}
	found := t.sim.pools.Add(uint64(uintptr(pool)))
	if *found == nil {
		*found = &simPoolItems{pool: pool}
	}
	if p := *found; len(p.items) < simPoolLimit && !t.dropsPoolItem(byUser) {
		p.items = append(p.items, x)
	}
	unlock(&t.sim.mu)
	return true
}

//go:linkname simPoolGet
func simPoolGet(pool unsafe.Pointer) (x any, inBubble bool) {
	t := simEnter()
	if t == nil {
		return nil, false
	}
	if found := t.sim.pools.Find(uint64(uintptr(pool))); found != nil && len((*found).items) > 0 {
		items, last := (*found).items, len((*found).items)-1
		x, items[last], (*found).items = items[last], nil, items[:last]
	}
	unlock(&t.sim.mu)
	return x, true
}

// simPoolLimit bounds what one pool keeps, since the collector does not empty it.
const simPoolLimit = 1024
