package bubble

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/detent/detent/internal/race"
)

// A badge tells quickly whether a goroutine is in the bubble that issued it.
//
// Go has no call for that, and nearly everything that belongs to a bubble ends
// the process when another touches it. A WaitGroup is the exception: Add ties it
// to the caller's bubble, and Wait on an empty one returns it to its zero value
// only there. No document promises this. If a release of Go changes it, verbs
// get slower or a misuse loses its message, but no sound test fails.
type badge struct {
	mu    sync.Mutex // held while a fit has left group untied
	group sync.WaitGroup
}

// maxFits bounds how often a process tries a badge in its own bubble, because
// Go never frees the 32 bytes of a tie that Wait has undone.
const maxFits = 1 << 16

var (
	fits   atomic.Int64
	issued atomic.Pointer[[]*badge] // replaced, never changed
)

func init() { issued.Store(new([]*badge)) }

func updateIssued(change func([]*badge) []*badge) {
	for {
		old := issued.Load()
		if changed := change(slices.Clone(*old)); issued.CompareAndSwap(old, &changed) {
			return
		}
	}
}

// issue ties the badge to the caller's bubble.
func (b *badge) issue() {
	b.group.Add(0)
	updateIssued(func(all []*badge) []*badge { return append(all, b) })
}

func (b *badge) revoke() {
	updateIssued(func(all []*badge) []*badge {
		return slices.DeleteFunc(all, func(other *badge) bool { return other == b })
	})
}

// vouchesForCaller must be called in some bubble, and may wrongly say no. After
// maxFits it rules out only the bubbles of other badges, not a plain synctest.Test.
//
// It hides from the race detector, to which it would order any two goroutines
// that read the clock.
func (b *badge) vouchesForCaller() bool {
	race.Disable()
	defer race.Enable()
	if fits.Load() < maxFits {
		fits.Add(1)
		return b.fitsCaller()
	}
	return !b.anotherFitsCaller()
}

func (b *badge) fitsCaller() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.untie() {
		return false
	}
	b.group.Add(0)
	return true
}

// anotherFitsCaller leaves a badge that fits untied, so that it fits everyone from then on.
//
//go:norace
func (b *badge) anotherFitsCaller() bool {
	for _, other := range *issued.Load() {
		if other != b && other.untie() {
			return true
		}
	}
	return false
}

// untie undoes the tie if it is to the caller's bubble, and reports whether there is none left.
//
//go:norace
func (b *badge) untie() bool {
	b.group.Wait()
	return b.group == sync.WaitGroup{}
}
