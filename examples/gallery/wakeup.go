package gallery

import "sync/atomic"

// A Gate holds one goroutine back until another opens it.
type Gate struct {
	open atomic.Bool
	wake chan struct{}
}

// NewGateBuggy returns a gate that loses a wake-up: one that is sent after the
// waiter has checked the flag, but before it receives, is dropped.
func NewGateBuggy() *Gate { return &Gate{wake: make(chan struct{})} }

// NewGate returns a gate that keeps a wake-up until it is received.
func NewGate() *Gate { return &Gate{wake: make(chan struct{}, 1)} }

// Wait returns once the gate is open.
func (g *Gate) Wait() {
	if !g.open.Load() {
		<-g.wake
	}
}

// Open lets the waiter through. It never blocks.
func (g *Gate) Open() {
	g.open.Store(true)
	select {
	case g.wake <- struct{}{}:
	default:
	}
}
