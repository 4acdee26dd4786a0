package trace

import (
	"cmp"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// A Reordering is the difference in order between a failing run and the nearest passing one.
type Reordering struct {
	// In the failing run Early precedes Late, and in the passing run it follows it.
	// Early is nil if no other goroutine takes part, as when a stall exceeds a deadline.
	Early, Late *Operation
	// Previous, if not nil, is an operation of Late's goroutine that Early must follow
	// for the test to fail. The code assumes that Previous and Late are atomic.
	Previous *Operation
	// Expired, if not nil, is the wait or timer that expired during a stall.
	Expired *Operation
	// Failure, if not nil, is where the test failed or is blocked.
	Failure *Operation
	// IsPolled is true if a stall is needed only to let a test's poll fall between Previous and Late.
	IsPolled bool
	// IsConfirmed is true if a run in the other order was made, and passed.
	IsConfirmed bool
}

// IsConflict reports whether Early and Late use the same channel, lock or variable.
func (r *Reordering) IsConflict() bool {
	return r.Early != nil && !r.Early.After && !r.Late.After && sharesObject(r.Early.Step, r.Late.Step)
}

// IsUnsynchronized reports whether r, which may be nil, is a conflict that no timeout takes part in.
func (r *Reordering) IsUnsynchronized() bool {
	return r != nil && r.IsConflict() && (r.Expired == nil || r.Expired.Step.Kind == wire.StepSleep)
}

// Includes reports whether step is one of the operations of r, which may be nil.
func (r *Reordering) Includes(step wire.Step) bool {
	return r != nil && slices.ContainsFunc([]*Operation{r.Early, r.Late, r.Previous}, func(o *Operation) bool {
		return o != nil && o.Step.Task == step.Task && o.Step.Moment == step.Moment
	})
}

// Estimate returns the reordering that d's own run suggests: Late is where the delayed
// goroutine resumes, and Early the last use of the same object meanwhile.
func (d *Delay) Estimate() *Reordering {
	r := &Reordering{Late: d.locateResumption(d.Delayed, d.start+1), Failure: d.LocateFailure()}
	for _, step := range d.getSteps() {
		isPreferred := r.Early == nil || !r.Early.Goroutine.IsTest || d.Goroutines[step.Goroutine].IsTest
		if step.Event == choose.Did && !r.Late.After && isPreferred && sharesObject(step, r.Late.Step) && !isUnlock(step) {
			r.Early = d.Locate(step)
		}
	}
	switch {
	case r.Early != nil:
	case d.isEndedByFailure():
		r.Early = r.Failure
	case d.Forced.Event != choose.Stalled:
		r.Early = d.locateFirstResumption()
	}
	// A wait cannot matter if the stalled goroutine itself measures the time.
	if o := d.locateExpiredWait(); o != nil && d.Forced.Event == choose.Stalled && (o.Goroutine.IsTest || d.Forced.Kind != wire.StepClockRead) {
		r.Expired = o
	}
	return r
}

func (d *Delay) isEndedByFailure() bool {
	return d.end < len(d.Trace) && d.Trace[d.end].Event == choose.Failed && d.Trace[d.end].Goroutine != d.Delayed
}

// locateFirstResumption returns the first code of the user's that runs during the delay, or nil.
func (d *Delay) locateFirstResumption() *Operation {
	for i, step := range d.getSteps() {
		if step.Goroutine != 0 && !d.Goroutines[step.Goroutine].IsInternal {
			return d.locateResumption(step.Goroutine, d.start+1+i)
		}
	}
	return nil
}

// SetEarly updates r, an estimate for d, given that the delay is harmless if it ends at
// one of the first harmlessCount of [Delay.ListOvertakingPoints], and not if it ends later.
func (d *Delay) SetEarly(r *Reordering, harmlessCount int) {
	points := d.ListOvertakingPoints()
	if harmlessCount == 0 {
		if len(points) > 0 {
			r.Early = d.locateFirstResumption()
		}
		return
	}
	r.Early = d.Locate(points[harmlessCount-1])
	if harmlessCount == len(points) && !r.IsConflict() && d.isEndedByFailure() && r.Failure.Goroutine != r.Early.Goroutine {
		r.Early = r.Failure
	}
}

// SetLate looks for a better r.Late if that does not conflict with r.Early: the delayed
// goroutine may only wake the one that matters, or queue ahead of it. It takes the last use
// of Early's object that precedes Early in other, the run without d, and not in d's run.
func (d *Delay) SetLate(r *Reordering, other Trace) {
	if r.Early == nil || r.Early.After || r.IsConflict() {
		return
	}
	type key struct{ task, moment uint64 }
	early := r.Early.Step
	isEarly := func(step wire.Step) bool {
		return step.Event == choose.Did && step.Task == early.Task && step.Moment == early.Moment && step.Site == early.Site
	}
	position, otherPosition := slices.IndexFunc(d.Trace, isEarly), slices.IndexFunc(other, isEarly)
	if position < 0 || otherPosition < 0 {
		return
	}
	preceding := make(map[key]bool)
	for _, step := range d.Trace[:position] {
		preceding[key{step.Task, step.Moment}] = preceding[key{step.Task, step.Moment}] || step.Event == choose.Did
	}
	for _, step := range slices.Backward(other[:otherPosition]) {
		if step.Event != choose.Did || step.Task == early.Task || isUnlock(step) || preceding[key{step.Task, step.Moment}] || !sharesObject(step, other[otherPosition]) {
			continue
		}
		r.Late = NewIndex(other).Locate(step)
		r.Late.Step.Objects = early.Objects // addresses differ between runs, and so may goroutine numbers
		if i := slices.IndexFunc(d.Trace, func(s wire.Step) bool { return s.Task == step.Task }); i >= 0 {
			r.Late.Goroutine = d.Goroutines[d.Trace[i].Goroutine]
		}
		return
	}
}

// SetPrevious sets r.Previous to step. It moves that and r.Late to the innermost
// function of the module that makes both calls, which is where a lock or a check is missing.
func (d *Delay) SetPrevious(r *Reordering, step wire.Step) {
	r.Previous = d.Locate(step)
	r.IsPolled = d.Forced.Event == choose.Stalled && d.IsObservedAtOnce(step)
	first, second := step.Stack, r.Late.Step.Stack
	for i, j := len(first)-1, len(second)-1; i >= 0 && j >= 0; i, j = i-1, j-1 {
		if first[i].Function != second[j].Function {
			break
		}
		if isInModule(first[i]) && isInModule(second[j]) {
			r.Previous.setFrame(i)
			r.Late.setFrame(j)
		}
		if first[i] != second[j] {
			break
		}
	}
}

// ListOthers returns the steps with which an operation that precedes r.Late may conflict.
func (d *Delay) ListOthers(r *Reordering) Trace {
	switch {
	case d.Forced.Event == choose.Stalled:
		return d.getSteps()
	case r.IsConflict() && r.Late.Goroutine.Number == d.Delayed:
		return Trace{r.Early.Step}
	}
	return nil
}

// Invert returns the reordering for a forced run that passes, whose Early and Late are swapped.
func (r *Reordering) Invert(failure *Operation) *Reordering {
	if r == nil || r.Early == nil {
		return nil
	}
	return &Reordering{Early: r.Late, Late: r.Early, Failure: failure, IsConfirmed: r.IsConfirmed}
}

// ListSites returns the lines in the module that a fix is likely to change, best first.
// Most fixes make the test wait before one of its own calls; the others
// make two calls atomic, or order the goroutines.
func (r *Reordering) ListSites() (sites []string) {
	none := &Operation{Goroutine: new(Goroutine)}
	first, second, failure := cmp.Or(r.Early, none), r.Late, cmp.Or(r.Failure, none)
	switch {
	case r.Expired != nil && !r.IsPolled:
		sites = AppendUnique(sites, r.Expired.Site, second.Site)
	case r.Previous != nil && sharesObject(r.Previous.Step, second.Step):
		sites = AppendUnique(sites, second.Site, r.Previous.Site)
	}
	if second.Goroutine.IsTest && !first.Goroutine.IsTest {
		first, second = second, first
	}
	sites = AppendUnique(sites, first.Site, second.Site)
	if r.Early == nil && r.Late.Goroutine.IsTest {
		return AppendUnique(sites, r.Late.InnermostSite)
	}
	if r.Previous != nil {
		return AppendUnique(sites, r.Previous.Site, first.TestSite, second.TestSite)
	}
	if !first.Goroutine.IsTest && first.Site == second.Site {
		sites = AppendUnique(sites, first.StartSite, second.StartSite)
	}
	sites = AppendUnique(sites, first.TestSite, second.TestSite)
	if !first.Goroutine.IsTest || !r.IsConflict() { // no step shows a plain read, which is often in the assertion
		sites = AppendUnique(sites, failure.Site)
	}
	return AppendUnique(sites, first.InnermostSite, second.InnermostSite, second.StartSite)
}
