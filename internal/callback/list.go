package callback

import (
	"slices"
	"sync"
)

// A List holds listeners, and calls none after its removal has returned. The
// zero value is empty. Calls of Each must not overlap.
type List[L any] struct {
	mu      sync.Mutex
	entries []*entry[L] // never changed in place, so that Each can range over it unlocked
}

// The list's mu guards the flags and idle.
type entry[L any] struct {
	listener         L
	scope            Scope
	running, removed bool
	// idle is closed when the running call returns; nil unless a removal waits.
	// It is a channel because a wait for a mutex would stop the clock of a test's bubble.
	idle chan struct{}
}

// Add appends listener. remove waits for a call of it that is running, unless
// that call is its own caller.
func (l *List[L]) Add(listener L) (remove func()) {
	e := &entry[L]{listener: listener}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, e)
	return func() {
		if idle := l.remove(e); idle != nil && !e.scope.ContainsCaller() {
			<-idle
		}
	}
}

// remove returns a channel to wait on if e is running, and otherwise nil.
func (l *List[L]) remove(e *entry[L]) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.removed = true
	l.entries = slices.DeleteFunc(slices.Clone(l.entries), func(other *entry[L]) bool { return other == e })
	if e.running && e.idle == nil {
		e.idle = make(chan struct{})
	}
	return e.idle
}

// Each passes every listener to call, in the order in which they were added.
func (l *List[L]) Each(call func(L)) {
	l.mu.Lock()
	entries := l.entries
	l.mu.Unlock()
	for _, e := range entries {
		l.callEntry(e, call)
	}
}

func (l *List[L]) callEntry(e *entry[L], call func(L)) {
	if l.beginCall(e) {
		defer l.endCall(e)
		e.scope.Run(func() { call(e.listener) })
	}
}

func (l *List[L]) beginCall(e *entry[L]) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.running = !e.removed
	return e.running
}

func (l *List[L]) endCall(e *entry[L]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.running = false
	if e.idle != nil {
		close(e.idle)
	}
}
