package diagnose

import (
	"math"
	"path"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// This file has the experiments that stall one goroutine at one point of the baseline's
// run, working back from the line at which the logged failure happened.

var (
	targetedStallUnit = Unit{"stall on the way to the logged line", "stalls on the way to the logged line"}

	targetedStalls = Experiment{
		Unit: targetedStallUnit, Weight: 6, MaxRuns: 300, Applies: canTargetStalls,
		Search: func(p *Probe) *Explanation { return searchTargetedStalls(p, p.Subject.Options.Stall) },
	}
	// longTargetedStalls comes later, since a long enough stall makes any wait time out,
	// even one that timed out in the log because of a race.
	longTargetedStalls = Experiment{
		Unit: Unit{"run with long stalls", "runs with long stalls"}, Weight: 6, MaxRuns: 300,
		Applies: func(s *Subject) bool { return canTargetStalls(s) && s.Options.ExtendStall },
		Search:  searchLongStalls,
	}
)

func canTargetStalls(s *Subject) bool {
	return s.Options.goal != nil && s.PassesAlone() && s.Mode() == token.Virtual && s.Options.Stall > 0
}

// computeStallBound returns a stall that outlasts the logged test, and all waits in the baseline's trace.
func (g *logGoal) computeStallBound(steps trace.Trace) time.Duration {
	const minBound, boundWithoutDuration = time.Second, time.Minute
	elapsed := g.test.Failure.Elapsed
	if elapsed < 0 {
		elapsed = boundWithoutDuration
	}
	return min(max(2*min(elapsed, token.MaxStall), 2*steps.SumWaits(), minBound), token.MaxStall)
}

func searchLongStalls(p *Probe) *Explanation {
	bound := p.Subject.Options.goal.computeStallBound(p.Subject.Trace)
	if e := searchTargetedStalls(p, bound); e != nil || !p.HasTime() {
		return e
	}
	opts := p.NewSearch(choose.Stall | choose.Schedule)
	opts.Conditions.Stall = int64(bound)
	if finding := p.FindCounted(opts); finding != nil {
		return p.explainTargetedFinding(finding)
	}
	return nil
}

// A stallSearch looks for one stall that causes the logged failure.
type stallSearch struct {
	probe *Probe
	runs  int
	// unmaskedLengths holds, for each other failure, the longest stall found that avoids it.
	unmaskedLengths map[failure.Signature]time.Duration
}

func searchTargetedStalls(p *Probe, bound time.Duration) *Explanation {
	steps := p.Subject.Trace
	if steps == nil {
		steps = p.RunSpec(trial.Spec{Conditions: p.Subject.Profile.Conditions(), Trace: true}).Trace
	}
	goal := p.Subject.Options.goal
	end := findEndOfApproach(steps, goal.source, goal.messages[0])
	s := &stallSearch{probe: p, unmaskedLengths: make(map[failure.Signature]time.Duration)}
	moments := listStallMoments(steps, end)
	for _, length := range slices.Concat([]time.Duration{bound}, listWaitLengths(steps[:end], bound)) {
		for _, moment := range moments {
			if s.runs >= p.experiment.MaxRuns || s.runs > 0 && !p.HasTime() {
				return nil
			}
			if e := s.explain(s.stallAt(moment, length)); e != nil {
				return e
			}
		}
	}
	return nil
}

// findEndOfApproach returns the number of steps before the run passes the logged line for the last time.
func findEndOfApproach(steps trace.Trace, source *siteMatcher, message cilog.Message) int {
	file, firstLine, lastLine := source.findLeadingLines(message)
	isLeading := func(frame wire.Frame) bool {
		frameFile, line := trace.SplitSite(frame.Site)
		return path.Base(frameFile) == file && firstLine <= line && line <= lastLine
	}
	for index, step := range slices.Backward(steps) {
		if !slices.ContainsFunc(step.Stack, isLeading) {
			continue
		}
		// If the step is a wait, what the others do until it ends leads to the line too.
		next := slices.IndexFunc(steps[index+1:], func(later wire.Step) bool { return later.Goroutine == step.Goroutine && later.Event != choose.Blocked })
		if next >= 0 {
			return index + 1 + next
		}
		break
	}
	return len(steps)
}

// listStallMoments returns the switch points of a run, the likeliest to matter first: the latest
// visit before end to each line, then the earliest, then the others, and last those after end.
func listStallMoments(steps trace.Trace, end int) (moments []uint64) {
	type point struct {
		site  string
		after bool
	}
	const latestVisit, earliestVisit, otherVisit, afterEnd = 0, 1, 2, 3
	var byRank [afterEnd + 1][]uint64
	isPoint := func(step wire.Step) bool { return step.Event == choose.Did && step.Goroutine != 0 && !step.BeforeTests }
	earliest, isVisited := make(map[point]int), make(map[point]bool)
	for index, step := range slices.Backward(steps[:end]) {
		if isPoint(step) {
			earliest[point{step.Site, step.After}] = index
		}
	}
	for index, step := range slices.Backward(steps) {
		key, rank := point{step.Site, step.After}, otherVisit
		switch {
		case !isPoint(step):
			continue
		case index >= end:
			rank = afterEnd
		case !isVisited[key]:
			rank, isVisited[key] = latestVisit, true
		case earliest[key] == index:
			rank = earliestVisit
		}
		byRank[rank] = append(byRank[rank], step.Moment)
	}
	slices.Reverse(byRank[afterEnd])
	return slices.Concat(byRank[:]...)
}

// listWaitLengths returns stalls below bound that just outlast the latest waits in steps. They
// find a failure that needs a goroutine to resume within a window.
func listWaitLengths(steps trace.Trace, bound time.Duration) (lengths []time.Duration) {
	const maxLengths = 3
	for _, step := range slices.Backward(steps) {
		length := time.Duration(step.Value + step.Value/10)
		if step.Event == choose.Ticked && length < bound && len(lengths) < maxLengths && !slices.Contains(lengths, length) {
			lengths = append(lengths, length)
		}
	}
	return lengths
}

// stallAt returns a run with the logged failure and one stall at moment, of at most length, or nil.
// If a stall causes another failure, such as an earlier timeout, it bisects for a shorter one that does not.
func (s *stallSearch) stallAt(moment uint64, length time.Duration) *trial.Result {
	const minLength, maxBisections = 100 * time.Microsecond, 7
	r := s.run(moment, length)
	if r.Masked == nil {
		return r
	}
	other := r.Masked.Signature()
	if known, ok := s.unmaskedLengths[other]; ok {
		return s.run(moment, known)
	}
	low, high := minLength, length
	for range maxBisections {
		middle := time.Duration(math.Sqrt(float64(low) * float64(high)))
		switch r = s.run(moment, middle); {
		case r.Outcome == trial.Failed:
			return r
		case r.Masked != nil:
			high = middle
		default:
			low = middle
		}
	}
	s.unmaskedLengths[other] = low
	return r
}

func (s *stallSearch) run(moment uint64, length time.Duration) *trial.Result {
	p := s.probe
	c := p.Subject.Profile.Conditions()
	c.Vary, c.Stall = choose.Stall, int64(length)
	c.Scripted, c.Script = true, []choose.Decision{{Kind: choose.Stall, At: moment, Choice: uint64(length)}}
	s.runs++
	p.Count(1)
	return p.RunSpec(trial.Spec{Conditions: c, Record: true, Timeout: p.Subject.Profile.HangTimeout()})
}

func (s *stallSearch) explain(r *trial.Result) *Explanation {
	if r.Outcome != trial.Failed {
		return nil
	}
	p := s.probe
	var finding *explore.Finding
	if finding, p.err = explore.MinimizeAndConfirm(p.ctx, p.Subject.Profile, r); finding == nil {
		p.RecordUnexplainedFailure(r)
		return nil
	}
	return p.explainTargetedFinding(finding)
}

// explainTargetedFinding lowers the token's bound on stalls, under which a fix is verified, to what the failure needs.
func (p *Probe) explainTargetedFinding(finding *explore.Finding) *Explanation {
	finding = p.removeStall(finding)
	if c := &finding.Token.Conditions; c.Scripted && c.Stall > 0 {
		c.Stall = int64(max(p.Subject.Options.Stall, min(c.SumStalls()*3/2, time.Duration(c.Stall))))
	}
	return p.explainFinding(finding)
}
