package gallery

import "sync"

// A Registry is a set of names that is read often and written seldom.
type Registry struct {
	mu    sync.RWMutex
	names []string
}

// Add registers a name.
func (r *Registry) Add(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = append(r.names, name)
}

// Len returns the number of names.
func (r *Registry) Len() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.names)
}

// LastBuggy takes the read lock twice. A writer that arrives in between waits
// for the first, and the second waits for the writer.
func (r *Registry) LastBuggy() string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.names[r.Len()-1]
}

// Last takes the read lock once.
func (r *Registry) Last() string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.names[len(r.names)-1]
}
