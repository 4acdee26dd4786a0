package trace

import (
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// A Delay is the part of a run during which one decision keeps a goroutine from running.
type Delay struct {
	*Index
	// Forced is the Paused, Stalled or Picked step.
	Forced wire.Step
	// Delayed is the number of the goroutine, and Task its [wire.Step.Task].
	Delayed int
	Task    uint64
	// start is the index of Forced, and end that of the goroutine's next step or the first failure.
	start, end int
}

// ListDelays returns the last limit delays before the failure, latest first. If there are
// stalls, it returns only those.
func (x *Index) ListDelays(limit int) (delays []*Delay) {
	end := slices.IndexFunc(x.Trace, func(step wire.Step) bool { return step.Event == choose.Failed })
	if end < 0 {
		end = len(x.Trace)
	}
	hasStall := slices.ContainsFunc(x.Trace[:end], func(step wire.Step) bool { return step.Event == choose.Stalled })
	for i, step := range slices.Backward(x.Trace[:end]) {
		isDelay := step.Event == choose.Stalled || !hasStall && (step.Event == choose.Paused || step.Event == choose.Picked)
		if isDelay && len(delays) < limit {
			delays = append(delays, x.newDelay(i))
		}
	}
	return delays
}

// FindDelay returns the delay of the given event at moment, or nil.
func (x *Index) FindDelay(event choose.Event, moment uint64) *Delay {
	if i := slices.IndexFunc(x.Trace, func(step wire.Step) bool { return step.Event == event && step.Moment == moment }); i >= 0 {
		return x.newDelay(i)
	}
	return nil
}

func (x *Index) newDelay(start int) *Delay {
	forced := x.Trace[start]
	d := &Delay{Index: x, Forced: forced, Delayed: forced.Goroutine, start: start, end: len(x.Trace)}
	if forced.Event == choose.Picked {
		d.Delayed = int(forced.Value)
	}
	for i, step := range x.Trace {
		if step.Goroutine == d.Delayed && (d.Task == 0 || i <= start) {
			d.Task = step.Task
		}
		if start < i && i < d.end && (step.Goroutine == d.Delayed || step.Event == choose.Failed) {
			d.end = i
		}
	}
	return d
}

// getSteps returns what the other goroutines do during the delay.
func (d *Delay) getSteps() Trace { return d.Trace[d.start+1 : d.end] }

// ListOvertakingPoints returns the switch points at which the delay could have ended.
func (d *Delay) ListOvertakingPoints() Trace { return d.getSteps().listUnlockedPoints() }

// ListLaterPoints returns the switch points that the delayed goroutine passes, up to its
// next wait, in other: the same run without this delay. A stall may also move past a sleep.
func (d *Delay) ListLaterPoints(other Trace) Trace {
	moment := d.Task
	for _, step := range d.Trace[:d.start+1] {
		if step.Task == d.Task && step.Event != choose.Picked {
			moment = step.Moment
		}
	}
	var own Trace
	for _, step := range other {
		if step.Task != d.Task || step.Event == choose.Picked || step.Moment < moment {
			continue
		}
		isStallable := d.Forced.Event == choose.Stalled && step.Kind == wire.StepSleep
		if step.Event == choose.Blocked && step.Moment > moment && !isStallable {
			break
		}
		own = append(own, step)
	}
	return slices.DeleteFunc(own.listUnlockedPoints(), func(step wire.Step) bool { return step.Moment == moment })
}

// ListEarlierPoints returns the switch points that the delayed goroutine passed since it
// last waited for another, and whose objects one of others uses. The latest is first.
func (d *Delay) ListEarlierPoints(others Trace) (points Trace) {
	objects := make(map[uint64]bool)
	for _, step := range others {
		for _, object := range step.Objects {
			objects[object] = true
		}
	}
	var own Trace
	for _, step := range d.Trace[:d.start] {
		switch {
		case step.Goroutine != d.Delayed:
		case step.Event == choose.Blocked && step.Kind != wire.StepSleep && !strings.HasSuffix(step.Op, "Lock"):
			own = nil
		default:
			own = append(own, step)
		}
	}
	for _, step := range slices.Backward(own.listUnlockedPoints()) {
		if step.Moment != d.Forced.Moment && slices.ContainsFunc(step.Objects, func(object uint64) bool { return objects[object] }) {
			points = append(points, step)
		}
	}
	return points
}

// listUnlockedPoints returns the operations whose goroutine holds no lock that it took
// within t. A switch inside a critical section mostly leads straight back.
func (t Trace) listUnlockedPoints() (points Trace) {
	lockCounts := make(map[int]int) // by goroutine
	for _, step := range t {
		if step.Event != choose.Did || step.Goroutine == 0 || step.Kind == wire.StepSeeding || step.Kind == wire.StepIO || step.Op == "runtime.Gosched" {
			continue
		}
		count := lockCounts[step.Goroutine]
		switch {
		case isUnlock(step) || step.Op == "sync.Cond.Wait":
			lockCounts[step.Goroutine] = max(count-1, 0)
			continue
		case strings.HasSuffix(step.Op, "Lock") && !strings.Contains(step.Op, "Try"):
			lockCounts[step.Goroutine]++
		}
		if count == 0 {
			points = append(points, step)
		}
	}
	return points
}

func isUnlock(step wire.Step) bool { return strings.HasSuffix(step.Op, "Unlock") }

// sharesObject reports whether two steps of one run use the same channel, lock or variable.
func sharesObject(a, b wire.Step) bool {
	return slices.ContainsFunc(a.Objects, func(object uint64) bool { return slices.Contains(b.Objects, object) })
}

// locateExpiredWait returns the last wait or timer that expired during a stall, the
// test's own if there is one. It returns nil if none did.
func (d *Delay) locateExpiredWait() (expired *Operation) {
	waits := make(map[int]wire.Step) // by goroutine
	ticked := false
	for i, step := range d.Trace[:min(d.end+1, len(d.Trace))] {
		if step.Event == choose.Ticked {
			ticked = i > d.start
			continue
		}
		wait := waits[step.Goroutine]
		if step.Goroutine == 0 {
			wait = step // the timer of time.AfterFunc starts a goroutine
		}
		if ticked && step.Goroutine != d.Delayed && wait.Site != "" {
			if o := d.Locate(wait); o.Site != "" && (expired == nil || o.Goroutine.IsTest || !expired.Goroutine.IsTest) {
				expired = o
			}
			ticked = false
		}
		delete(waits, step.Goroutine)
		if step.Event == choose.Blocked {
			waits[step.Goroutine] = step
		}
	}
	return expired
}

// IsObservedAtOnce reports whether a test's goroutine uses an object of earlier during
// a stall, and then waits for no timer until the stall ends. The stall then only lets a
// poll fall between two operations, which it can on any machine.
func (d *Delay) IsObservedAtOnce(earlier wire.Step) bool {
	observer, ticked := 0, false
	for _, step := range d.Trace[d.start+1 : min(d.end+1, len(d.Trace))] {
		switch {
		case observer == 0 && d.Goroutines[step.Goroutine].IsTest && sharesObject(step, earlier):
			observer = step.Goroutine
		case observer != 0 && step.Event == choose.Ticked:
			ticked = true
		case ticked && step.Goroutine == observer:
			return false
		}
	}
	return observer != 0 && observer != d.Delayed
}
