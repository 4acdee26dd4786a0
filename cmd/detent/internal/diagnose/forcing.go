package diagnose

import (
	"cmp"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// This file has the experiments in which a seed decides some kinds of choice.

var (
	draws = Experiment{
		Unit:    Unit{"run with other map orders and random values", "runs with other map orders and random values"},
		Applies: canForce, Weight: 2, MaxRuns: 200,
		Search: func(p *Probe) *Explanation {
			if len(p.Subject.SeedingSites) > 0 {
				return searchChoices(p, choose.Draws|choose.Start)
			}
			return searchChoices(p, choose.Draws)
		},
	}
	schedules = Experiment{
		Unit:    Unit{"schedule", "schedules"},
		Applies: canForce, Weight: 3, MaxRuns: 500,
		Search: func(p *Probe) *Explanation { return searchChoices(p, choose.Schedule) },
	}
	stalls = Experiment{
		Unit:    Unit{"run with stalls", "runs with stalls"},
		Applies: canStall, Weight: 3, MaxRuns: 500,
		Search: func(p *Probe) *Explanation { return searchChoices(p, choose.Stall) },
	}
	// longStalls outlasts the intervals that the test itself waits for, such as that of a poll.
	longStalls = Experiment{
		Unit: Unit{"run with a long stall", "runs with long stalls"},
		Applies: func(s *Subject) bool {
			return canStall(s) && s.Concurrent && s.computeLongStall() > s.Options.Stall
		},
		Tier: Thorough, Weight: 2, MaxRuns: 300,
		Search: func(p *Probe) *Explanation {
			subject := *p.Subject
			subject.Options.Stall = subject.computeLongStall()
			p.Subject = &subject
			return searchChoices(p, choose.Stall)
		},
	}
	// allChoices looks for failures that need several kinds of bad luck at once.
	allChoices = Experiment{
		Unit: Unit{"run with every kind of choice varied", "runs with every kind of choice varied"},
		Tier: Thorough, Applies: canForce, Weight: 2, MaxRuns: 10_000,
		Search: func(p *Probe) *Explanation { return searchChoices(p, choose.Everything) },
	}
	// passingSeed explains a test that fails by default and passes under some seed.
	passingSeed = Experiment{
		Unit:    Unit{"seed that passes", "seeds that pass"},
		Applies: func(s *Subject) bool { return s.FailsAlone() && s.Profile.Passing != nil },
		Weight:  1, Search: func(p *Probe) *Explanation { return p.explainPassingSeed(p.Subject.Profile.Passing) },
	}
	// rarePasses tries many more seeds on a test that has failed under the first few.
	rarePasses = Experiment{
		Unit: Unit{"other seed", "other seeds"},
		Applies: func(s *Subject) bool {
			baseline := s.Profile.Baseline
			isVariable := baseline.Report.Offered&(choose.Schedule|choose.Draws) != 0 || baseline.Report.Crashed && len(s.Trace) > 0
			return s.FailsAlone() && s.Profile.Passing == nil && baseline.Failure.Kind != failure.Hang && isVariable
		},
		Tier: Optional, Weight: 8, MaxRuns: 500, Search: searchRarePasses,
	}
)

// computeLongStall returns a stall that outlasts the baseline's longest wait, or 0 if the options allow none.
func (s *Subject) computeLongStall() time.Duration {
	const maxInterval = 3 * time.Second // no machine stalls for the longer ones
	if !s.Options.ExtendStall {
		return 0
	}
	return (s.Trace.FindLongestWait(maxInterval) * 5 / 4).Round(time.Millisecond)
}

// searchRarePasses gives each seed a process, since a batch of runs ends at a failure.
func searchRarePasses(p *Probe) *Explanation {
	c := p.NewSearch(choose.Schedule | choose.Draws).Conditions
	for range p.experiment.MaxRuns {
		if !p.HasTime() {
			break
		}
		r := p.RunSpec(trial.Spec{Conditions: c, Record: true})
		p.Count(1)
		if r.Outcome == trial.Passed {
			r.Conditions.Instant = r.Report.Instant
			return p.explainPassingSeed(r)
		}
		c.Seed++
	}
	return nil
}

func canForce(s *Subject) bool { return s.PassesAlone() && s.Mode() != token.Real }

func canStall(s *Subject) bool {
	return s.PassesAlone() && s.Mode() == token.Virtual && s.Options.Stall > 0
}

func searchChoices(p *Probe, vary choose.Kind) *Explanation {
	const constantRuns = 20 // a few runs may still show what no seed controls
	opts, isConstant := explore.AdjustSearchOptions(p.Subject.Profile, p.NewSearch(vary))
	var finding *explore.Finding
	if isConstant {
		opts.MaxRuns = max(opts.FreshProcessRuns, constantRuns)
		var runs int
		runs, finding = p.Find(opts)
		p.Count(runs)
	} else {
		finding = p.FindCounted(opts)
	}
	if finding == nil {
		return nil
	}
	if e := p.explainExposedRace(finding); e != nil {
		return e
	}
	return p.explainFinding(p.shortenStall(p.removeStall(finding)))
}

// findSameFailure looks for finding's failure with only the given kinds of choice varied. It may return nil.
func (p *Probe) findSameFailure(finding *explore.Finding, vary choose.Kind, maxRuns int) *explore.Finding {
	opts := p.NewSearch(vary)
	opts.MinRuns, opts.MaxRuns, opts.Deadline = explore.MinRuns, maxRuns, p.followUpDeadline(4, 2*time.Second)
	opts.MatchFailure = func(r *trial.Result) bool { return r.Reproduces(finding.Result.Failure) }
	_, same := p.Find(opts)
	return same
}

// explainExposedRace returns nil unless finding's random values or map orders merely
// reorder goroutines, as a shuffle or jitter does. The failure then happens without them: under
// another schedule, or with a stall that reorders two uses of one object.
func (p *Probe) explainExposedRace(finding *explore.Finding) *Explanation {
	const maxRuns = 1000
	if !p.Subject.Concurrent || attributeDecisions(finding.Result).Cause != Random {
		return nil
	}
	same := p.findSameFailure(finding, choose.Schedule, maxRuns)
	if same == nil && canStall(p.Subject) {
		same = p.findSameFailure(finding, choose.Stall, maxRuns)
		p.locate(same)
		if same == nil || !same.Reordering.IsUnsynchronized() {
			return nil
		}
		same.Reordering.Expired = nil
	}
	if same == nil {
		return nil
	}
	e := p.explainFinding(same)
	if e != nil {
		e.Cause, e.Stall = Race, 0
	}
	return e
}

func (p *Probe) locate(finding *explore.Finding) {
	if p.err == nil {
		p.err = finding.Locate(p.ctx, p.Subject.Profile)
	}
}

// removeStall looks for the same failure with no stall. A stall also reorders
// goroutines, and if that alone is enough, time is not the cause.
func (p *Probe) removeStall(finding *explore.Finding) *explore.Finding {
	if trace.CountDecisions(finding.Result.Report.Decisions, choose.Stall) == 0 || !p.Subject.Concurrent {
		return finding
	}
	return cmp.Or(p.findSameFailure(finding, choose.Schedule, 10_000), finding)
}

// shortenStall looks for a failure that takes a much shorter stall than finding
// does. On a real machine, that is the one that happens first.
func (p *Probe) shortenStall(finding *explore.Finding) *explore.Finding {
	const shortEnough, runs = 2 * time.Millisecond, 500
	for finding.Token.Conditions.SumStalls() > shortEnough {
		opts := p.NewSearch(choose.Stall)
		opts.MinRuns, opts.MaxRuns, opts.Deadline = explore.MinRuns, runs, p.followUpDeadline(8, 2*time.Second)
		opts.Conditions.Stall = int64(finding.Token.Conditions.SumStalls() / 2)
		_, shorter := p.Find(opts)
		if shorter == nil || shorter.Token.Conditions.SumStalls() == 0 {
			break
		}
		finding = shorter
		finding.Token.Conditions.Stall = int64(p.Subject.Options.Stall) // for verify; a script's own stalls do not depend on it
	}
	return finding
}

// explainFinding explains a forced failure, if it disappears when the forcing does.
func (p *Probe) explainFinding(finding *explore.Finding) *Explanation {
	p.locate(finding)
	e := attributeReordering(finding.Result, finding.Reordering)
	if e.Cause == "" && finding.Token.Conditions.Instant != 0 {
		return p.explainStartTime(finding)
	}
	forced := Side{Conditions: finding.Token.Conditions, Decisions: finding.Result.Report.Decisions}
	return p.completeExplanation(e, finding, p.Compare(forced, Side{Conditions: forced.Conditions.Unforced()}, finding.Result))
}

// explainPassingSeed explains a test that fails by default, given a recorded run that passed.
func (p *Probe) explainPassingSeed(passed *trial.Result) *Explanation {
	profile := p.Subject.Profile
	passing, err := explore.Shrink(p.ctx, profile, passed, func(r *trial.Result) bool { return r.Outcome == trial.Passed })
	if p.err = err; err != nil {
		return nil
	}
	if attributeDecisions(passing).Cause == "" {
		return nil // only the start time differs, which is for the calendar
	}
	unforced := profile.Conditions()
	unforced.Instant, unforced.Vary = passing.Conditions.Instant, choose.Everything&^choose.Stall
	comparison := p.Compare(Side{Conditions: unforced}, Side{Conditions: passing.Conditions, Decisions: passing.Report.Decisions}, profile.Baseline)
	if comparison == nil {
		return nil
	}
	traced := p.RunSpec(trial.Spec{Conditions: passing.Conditions, Trace: true})
	if traced.Outcome != trial.Passed {
		traced = passing
	}
	reordering, err := explore.Locate(p.ctx, profile, traced)
	reordering = reordering.Invert(trace.NewIndex(p.Subject.Trace).LocateFailure())
	e := attributeReordering(traced, reordering)
	e.Comparisons = []*Comparison{comparison}
	if p.err = cmp.Or(p.err, err, addFinding(p.ctx, profile, e)); p.err != nil {
		return nil
	}
	e.Finding.Reordering = reordering
	return e
}
