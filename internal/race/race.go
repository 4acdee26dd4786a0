// Package race controls which happens-before edges the race detector sees.
//
// The test clocks, the scheduler and the kits run users' goroutines one at a
// time. If the detector saw their locks and channels, it would take all those
// goroutines as ordered, and report no race between them. So they synchronize
// between [Disable] and [Enable], and declare with a [Point] only the edges that
// production has too.
//
// The detector still checks memory accesses between Disable and Enable. Every
// function that writes state under such a lock, or initializes that state, must
// be marked go:norace. The mark covers neither function literals nor maps.
//
// Without -race, all of this compiles to nothing.
package race

import "sync"

// A Point carries happens-before edges: each Release is ordered before every
// later Acquire. Both do nothing between Disable and Enable.
type Point struct {
	_ byte // gives each Point an address of its own
}

// A Mutex is a lock whose critical section runs between Disable and Enable.
type Mutex struct{ mu sync.Mutex }

// Lock locks m. The same goroutine must unlock it.
func (m *Mutex) Lock() {
	Disable()
	m.mu.Lock()
}

// Unlock unlocks m.
func (m *Mutex) Unlock() {
	m.mu.Unlock()
	Enable()
}
