package sync

import (
	"internal/detent/sim"
	"internal/race"
	"unsafe"
)

// The runtime finds an RWMutex's parts from the semaphore that a goroutine waits
// on. These fail to compile if the layout is not what it takes it to be.
var (
	_ [8]byte  = [unsafe.Sizeof(Mutex{})]byte{}
	_ [8]byte  = [unsafe.Offsetof(RWMutex{}.writerSem)]byte{}
	_ [12]byte = [unsafe.Offsetof(RWMutex{}.readerSem)]byte{}
)

func (p *Pool) simPut(x any) (done bool) {
	if p == nil || x == nil || !sim.Inside() { // the caller panics on a nil p
		return false
	}
	sim.SwitchPoint(unsafe.Pointer(p))
	if race.Enabled {
		race.ReleaseMerge(poolRaceAddr(x))
	}
	return sim.PoolPut(unsafe.Pointer(p), x)
}

func (p *Pool) simGet() (x any, done bool) {
	sim.SwitchPoint(unsafe.Pointer(p))
	switch x, done = sim.PoolGet(unsafe.Pointer(p)); {
	case x != nil && race.Enabled:
		race.Acquire(poolRaceAddr(x))
	case x == nil && done && p.New != nil:
		x = p.New()
	}
	return x, done
}

// simRange is Range in an order that the seed picks. It reports false outside a bubble.
func (m *Map) simRange(f func(key, value any) bool) (done bool) {
	if !sim.Inside() {
		return false
	}
	var keys []any
	m.m.Range(func(key, _ any) bool {
		keys = append(keys, key)
		return true
	})
	order := sim.Arrange(keys)
	for _, i := range order {
		if value, ok := m.m.Load(keys[i]); ok && !f(keys[i], value) {
			break
		}
	}
	return order != nil
}
