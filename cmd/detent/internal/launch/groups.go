package launch

import (
	"context"
	"slices"
	"sync"

	"github.com/detent/detent/cmd/detent/internal/config"
)

// FilterGroups returns those of a package's groups that contain one of tests.
func FilterGroups(groups []config.Group, tests []string) []config.Group {
	return slices.DeleteFunc(slices.Clone(groups), func(g config.Group) bool {
		return !slices.ContainsFunc(tests, g.Tests.Match)
	})
}

// A Limiter keeps the number of processes in each group within the group's Limit.
// It identifies a group by its Name. A process acquires all its groups at once,
// so no two can deadlock. The zero value is ready for use.
type Limiter struct {
	mu           sync.Mutex
	processCount map[string]int
	released     chan struct{} // closed by the next Release; nil if nothing waits
}

// TryAcquire counts a process in each of groups, unless one of them is full.
func (l *Limiter) TryAcquire(groups []config.Group) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tryAcquireLocked(groups)
}

func (l *Limiter) tryAcquireLocked(groups []config.Group) bool {
	if slices.ContainsFunc(groups, func(g config.Group) bool { return l.processCount[g.Name] >= g.Limit }) {
		return false
	}
	if l.processCount == nil {
		l.processCount = make(map[string]int)
	}
	for _, g := range groups {
		l.processCount[g.Name]++
	}
	return true
}

// Acquire is TryAcquire, but waits for capacity until ctx ends.
func (l *Limiter) Acquire(ctx context.Context, groups []config.Group) error {
	for {
		l.mu.Lock()
		if l.tryAcquireLocked(groups) {
			l.mu.Unlock()
			return nil
		}
		if l.released == nil {
			l.released = make(chan struct{})
		}
		released := l.released
		l.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Release undoes one successful acquisition of groups.
func (l *Limiter) Release(groups []config.Group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range groups {
		l.processCount[g.Name]--
	}
	if l.released != nil {
		close(l.released)
		l.released = nil
	}
}
