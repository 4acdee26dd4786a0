package explore

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// Limits on locating one failure.
const (
	locateTimeout    = 20 * time.Second
	maxLocatedDelays = 3
	maxEarlierPoints = 16
)

// A locator finds the two operations whose order decides a run's outcome. It moves
// the start and the end of a delay, by bisection, until a further step changes the outcome.
type locator struct {
	ctx      context.Context
	profile  trial.Profile
	forced   *trial.Result
	timeout  time.Duration // of one run
	deadline time.Time
	err      error
}

// Locate sets f.Reordering, with a few more runs.
func (f *Finding) Locate(ctx context.Context, p trial.Profile) (err error) {
	if f != nil && f.Reproduced && f.Reordering == nil {
		f.Reordering, err = Locate(ctx, p, f.Result)
	}
	return err
}

// Locate returns the reordering by which the traced run forced has its outcome, be that
// a failure or a pass. It returns nil if no decision of that run delays a goroutine.
func Locate(ctx context.Context, p trial.Profile, forced *trial.Result) (best *trace.Reordering, _ error) {
	l := &locator{ctx: ctx, profile: p, forced: forced, deadline: time.Now().Add(locateTimeout)}
	if forced.Failure.Kind == failure.Hang {
		l.timeout = forced.Duration
	} else {
		l.timeout = min(max(10*forced.Duration, locateTimeout), p.Target.Package.MaxTimeout)
	}
	rank := func(r *trace.Reordering) int {
		return slices.Index([]bool{r.IsConfirmed && r.IsConflict(), r.IsConfirmed, true}, true)
	}
	for _, delay := range trace.NewIndex(forced.Trace).ListDelays(maxLocatedDelays) {
		if r := l.narrowDelay(delay); best == nil || rank(r) < rank(best) {
			best = r
		}
		if rank(best) == 0 {
			break
		}
	}
	return best, l.err
}

// run runs script. After an error or the deadline, its result is NotRun.
func (l *locator) run(script ...choose.Decision) *trial.Result {
	if l.err == nil && time.Now().Before(l.deadline) {
		spec := newScriptSpec(l.forced, script)
		spec.Trace, spec.Timeout = true, l.timeout
		var r *trial.Result
		if r, l.err = l.profile.Run(l.ctx, spec); l.err == nil {
			return r
		}
	}
	return &trial.Result{Outcome: trial.NotRun}
}

func (l *locator) isSame(r *trial.Result) bool {
	return r.Reproduces(l.forced.Failure) || r.Outcome == trial.Passed && l.forced.Outcome == trial.Passed
}

func (l *locator) isOpposite(r *trial.Result) bool {
	return r.Outcome != l.forced.Outcome && (r.Outcome == trial.Passed || r.Outcome == trial.Failed)
}

func (l *locator) narrowDelay(delay *trace.Delay) *trace.Reordering {
	kinds := map[choose.Event]choose.Kind{choose.Paused: choose.Switch, choose.Picked: choose.Pick, choose.Stalled: choose.Stall}
	rest := listDecisions(l.forced)
	index := slices.IndexFunc(rest, func(d choose.Decision) bool {
		return d.Kind == kinds[delay.Forced.Event] && d.At == delay.Forced.Moment
	})
	if index < 0 {
		return delay.Estimate()
	}
	decision := rest[index]
	rest = slices.Clip(slices.Delete(rest, index, index+1))
	nearest := l.run(rest...)
	if !l.isOpposite(nearest) {
		return delay.Estimate()
	}

	delay, decision = l.postponeStart(delay, decision, rest, nearest.Trace)
	r := delay.Estimate()
	r.IsConfirmed = true
	if decision.Kind != choose.Stall { // shrinking has bisected a stall's length
		l.advanceEnd(r, delay, slices.Clip(append(rest, decision)))
		delay.SetLate(r, nearest.Trace)
	}
	if previous, ok := l.findPrevious(delay.ListEarlierPoints(delay.ListOthers(r)), decision, rest); ok {
		delay.SetPrevious(r, previous)
	}
	return r
}

// moveDecision returns the decision that starts the same delay at point.
func moveDecision(d choose.Decision, point wire.Step) choose.Decision {
	if d.Kind == choose.Pick {
		d.Kind = choose.Switch
	}
	d.At = point.Moment
	return d
}

// postponeStart returns the delay that starts latest and keeps the outcome, and its decision.
func (l *locator) postponeStart(delay *trace.Delay, decision choose.Decision, rest []choose.Decision, nearest trace.Trace) (*trace.Delay, choose.Decision) {
	event := choose.Paused
	if decision.Kind == choose.Stall {
		event = choose.Stalled
	}
	points := delay.ListLaterPoints(nearest)
	sort.Search(len(points), func(i int) bool {
		moved := moveDecision(decision, points[i])
		r := l.run(append(rest, moved)...)
		later := trace.NewIndex(r.Trace).FindDelay(event, moved.At)
		if later == nil || !l.isSame(r) {
			return true
		}
		delay, decision = later, moved
		return false
	})
	return delay, decision
}

// advanceEnd sets r.Early to the operation after which it is too late to switch back.
func (l *locator) advanceEnd(r *trace.Reordering, delay *trace.Delay, script []choose.Decision) {
	points, isComplete := delay.ListOvertakingPoints(), true
	harmlessCount := sort.Search(len(points), func(i int) bool {
		result := l.run(append(script, choose.Decision{Kind: choose.Switch, At: points[i].Moment, Choice: choose.TaskChoice(delay.Task)})...)
		isComplete = isComplete && result.Outcome != trial.NotRun
		return l.isSame(result)
	})
	if isComplete {
		delay.SetEarly(r, harmlessCount)
	}
}

// findPrevious returns the first of points at which the delay is harmless.
func (l *locator) findPrevious(points trace.Trace, decision choose.Decision, rest []choose.Decision) (_ wire.Step, ok bool) {
	if decision.Kind == choose.Stall {
		decision.Choice *= 4 // the shortest stall may end in the middle of what it must let complete
	}
	isHarmless := func(i int) bool { return l.isOpposite(l.run(append(rest, moveDecision(decision, points[i]))...)) }
	count := min(len(points), maxEarlierPoints)
	for low := 0; low < count; low = 2*low + 1 {
		if high := min(2*low, count-1); isHarmless(high) {
			return points[low+sort.Search(high-low, func(i int) bool { return isHarmless(low + i) })], true
		}
	}
	return wire.Step{}, false
}
