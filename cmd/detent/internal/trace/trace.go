// Package trace analyzes the steps and decisions that the engine records for a run.
package trace

import (
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// A Trace is the steps of one run, in order.
type Trace []wire.Step

// New returns the steps that are the test's own. It drops the waits by which the
// engine carries out stalls, and the clock readings of dependencies' initialization.
func New(steps []wire.Step) Trace {
	var previous wire.Step
	return slices.DeleteFunc(steps, func(step wire.Step) bool {
		isStallWait := previous.Event == choose.Stalled && step.Event == choose.Blocked && step.Goroutine == previous.Goroutine
		previous = step
		return isStallWait || step.Event == choose.Did && step.BeforeTests && !IsInProject(step.Site)
	})
}

// IsForced reports whether step departs from the default schedule.
func IsForced(step wire.Step) bool {
	return step.Event == choose.Paused || step.Event == choose.Stalled || step.Event == choose.Chose || step.Event == choose.Picked
}

// IsConcurrent reports whether the test started a goroutine.
func (t Trace) IsConcurrent() bool {
	return slices.ContainsFunc(t, func(step wire.Step) bool { return step.Goroutine > 1 })
}

// StallsOnlyTest reports whether no goroutine but the test's own was stalled.
func (t Trace) StallsOnlyTest() bool {
	return !slices.ContainsFunc(t, func(step wire.Step) bool { return step.Event == choose.Stalled && step.Goroutine != 1 })
}

// SumWaits returns the virtual time during which every goroutine waited.
// While the clock follows real time, it counts only receives that no other goroutine ends,
// as from time.After.
func (t Trace) SumWaits() (total time.Duration) {
	const realTimeResolution = 50 * time.Millisecond
	receiving := make(map[int]bool) // by goroutine
	for i, step := range t {
		if step.Event == choose.Ticked {
			total += time.Duration(step.Value)
		} else if receiving[step.Goroutine] {
			total += max(step.Elapsed-t[i-1].Elapsed, 0).Truncate(realTimeResolution)
		}
		receiving[step.Goroutine] = step.Event == choose.Blocked && step.Op == "chan receive" && step.Site != "" && IsInProject(step.Site)
	}
	return total
}

// SumSleeps returns the total length of the calls of time.Sleep. Unlike
// [Trace.SumWaits], it grows with a sleep that overlaps a longer wait.
func (t Trace) SumSleeps() (total time.Duration) {
	const realTimeResolution = 10 * time.Millisecond
	sleeping := make(map[int]time.Duration) // by goroutine: its start, plus the jumps of the clock since
	for _, step := range t {
		switch {
		case step.Event == choose.Ticked:
			for goroutine := range sleeping {
				total += time.Duration(step.Value)
				sleeping[goroutine] += time.Duration(step.Value)
			}
		case step.Event == choose.Blocked && step.Kind == wire.StepSleep:
			sleeping[step.Goroutine] = step.Elapsed
		default:
			if start, ok := sleeping[step.Goroutine]; ok { // the rest passed while the clock followed real time
				total += max(step.Elapsed-start, 0).Truncate(realTimeResolution)
			}
			delete(sleeping, step.Goroutine)
		}
	}
	return total
}

// ListSites returns the distinct sites of the steps of one kind.
func (t Trace) ListSites(kind wire.StepKind) (sites []string) {
	for _, step := range t {
		if step.Kind == kind {
			sites = AppendUnique(sites, step.Site)
		}
	}
	return sites
}

// FindLongestWait returns the length of the longest wait, of at most limit, that a timer ended.
func (t Trace) FindLongestWait(limit time.Duration) (longest time.Duration) {
	for i := 1; i < len(t); i++ {
		if t[i-1].Event != choose.Ticked || t[i].Goroutine == 0 {
			continue
		}
		for _, wait := range slices.Backward(t[:i]) {
			if length := t[i].Elapsed - wait.Elapsed; length > limit {
				break
			} else if wait.Goroutine == t[i].Goroutine {
				longest = max(longest, length)
				break
			}
		}
	}
	return longest
}

// FindEndlessWait returns the wait of the test's goroutine if the run ends in it, after
// the clock has moved on many times. Otherwise it returns nil.
func (t Trace) FindEndlessWait() *Operation {
	const minTicks = 100
	index, tickCount := NewIndex(t), 0
	for _, step := range slices.Backward(t) {
		if step.Event == choose.Ticked {
			tickCount++
		}
		if !index.Goroutines[step.Goroutine].IsTest {
			continue
		}
		if step.Event == choose.Blocked && step.Kind != wire.StepSleep && tickCount >= minTicks {
			return index.Locate(step)
		}
		break
	}
	return nil
}

// A ForcedStep is a step that departs from the default schedule.
type ForcedStep struct {
	Step wire.Step
	// Other is the last operation, before Step's goroutine resumes, of the
	// goroutine that ran first. Its Goroutine is 0 if there is none.
	Other wire.Step
}

// ForcedSteps yields the forced steps, in order.
func (t Trace) ForcedSteps(yield func(ForcedStep) bool) {
	for i, step := range t {
		if !IsForced(step) {
			continue
		}
		forced := ForcedStep{Step: step}
		for _, other := range t[i+1:] {
			if other.Goroutine == step.Goroutine || step.Event == choose.Chose || step.Event == choose.Picked {
				break
			}
			isFirst := forced.Other.Goroutine == 0 || forced.Other.Goroutine == other.Goroutine
			if isFirst && other.Site != "" && other.Goroutine != 0 && other.Op != "" {
				forced.Other = other
			}
		}
		if step.Kind == wire.StepIO {
			delay, _ := t[i:].FindIODelay()
			forced.Other = delay.Overtaking // a driver's own steps say little
		}
		if !yield(forced) {
			return
		}
	}
}

// Dedupe drops the steps that repeat their neighbor: the engine may switch both
// before and after an operation.
func (t Trace) Dedupe() (kept Trace) {
	for _, step := range t {
		last := len(kept) - 1
		switch {
		case step.Event == choose.Did && step.After:
		case step.Event == choose.Blocked && step.Goroutine == 0: // package testing, waiting for the test
		case last < 0 || step.Event == choose.Picked || kept[last].Goroutine != step.Goroutine || kept[last].Site != step.Site:
			kept = append(kept, step)
		case step.Event == choose.Blocked && kept[last].Event == choose.Did:
			kept[last].Event = choose.Blocked
		case step.Event == choose.Did && kept[last].Event == choose.Spawned:
		default:
			kept = append(kept, step)
		}
	}
	return kept
}

// CountDecisions returns how many of decisions are of the given kinds.
func CountDecisions(decisions []wire.Decision, kinds choose.Kind) (count int) {
	for _, d := range decisions {
		if d.Kind&kinds != 0 {
			count++
		}
	}
	return count
}
