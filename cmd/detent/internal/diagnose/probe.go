package diagnose

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A Probe is one experiment's access to one test. After an error, its methods run
// nothing and find nothing; the driver reports the error.
type Probe struct {
	Subject *Subject
	// No search goes on after Deadline. What one has found may be narrowed until FollowUpDeadline.
	Deadline, FollowUpDeadline time.Time

	ctx        context.Context
	experiment Experiment
	isRetry    bool // the experiment ran out of time before
	log        *testLog
	err        error
}

// A testLog records what the experiments on one test have done.
type testLog struct {
	attempts                    []Attempt
	facts                       []Fact
	timedOut, timedOutEssential []Unit
	// unexplained is a failure that no experiment controls.
	unexplained *trial.Result
	// failsWhenRepeated is set if the test failed in a process in which it had run before.
	failsWhenRepeated bool
	// sawPass is set once a test that fails alone has passed under any conditions.
	sawPass bool
	// createdFiles lists the files that the test looks for and that some run created.
	createdFiles []string
	// repeatDuration is about how long one more run in a process takes.
	repeatDuration time.Duration
	usedSeeds      uint64
	race           raceState
}

func (l *testLog) addFact(f Fact) {
	if !slices.ContainsFunc(l.facts, func(other Fact) bool { return other.Kind == f.Kind && other.Name == f.Name }) {
		l.facts = append(l.facts, f)
	}
}

func (l *testLog) recordTimeout(x Experiment) {
	if !slices.Contains(l.timedOut, x.Unit) {
		l.timedOut = append(l.timedOut, x.Unit)
	}
	if x.Tier == Essential && !slices.Contains(l.timedOutEssential, x.Unit) {
		l.timedOutEssential = append(l.timedOutEssential, x.Unit)
	}
}

// merge adds what a subtest's experiments left undone.
func (l *testLog) merge(subtest testLog) {
	for _, unit := range subtest.timedOut {
		tier := Optional
		if slices.Contains(subtest.timedOutEssential, unit) {
			tier = Essential
		}
		l.recordTimeout(Experiment{Unit: unit, Tier: tier})
	}
	for _, fact := range subtest.facts {
		l.addFact(fact)
	}
}

func (l *testLog) clearTimeout(unit Unit) {
	for _, list := range []*[]Unit{&l.timedOut, &l.timedOutEssential} {
		*list = slices.DeleteFunc(*list, func(other Unit) bool { return other == unit })
		if len(*list) == 0 {
			*list = nil
		}
	}
}

// Count adds to the experiment's units that found nothing.
func (p *Probe) Count(count int) { p.countUnit(p.experiment.Unit, count) }

func (p *Probe) countUnit(unit Unit, count int) {
	if index := slices.IndexFunc(p.log.attempts, func(a Attempt) bool { return a.Unit == unit }); index >= 0 {
		p.log.attempts[index].Count += count
	} else if count > 0 {
		p.log.attempts = append(p.log.attempts, Attempt{unit, count})
	}
}

// HasTime reports whether the experiment may go on. If not, it counts as cut short.
func (p *Probe) HasTime() bool {
	if p.err == nil && time.Now().After(p.Deadline) {
		p.log.recordTimeout(p.experiment)
		return false
	}
	return p.err == nil
}

// followUpDeadline returns the end of a fraction of the remaining time, and at most limit from now.
func (p *Probe) followUpDeadline(divisor, limit time.Duration) time.Time {
	return time.Now().Add(min(time.Until(p.FollowUpDeadline)/divisor, limit))
}

// Run runs the test under c.
func (p *Probe) Run(c token.Conditions) *trial.Result { return p.RunSpec(trial.Spec{Conditions: c}) }

// RunSpec runs the test as spec says.
func (p *Probe) RunSpec(spec trial.Spec) *trial.Result {
	return p.runProfile(p.ctx, p.Subject.Profile, spec)
}

// runProfile counts the end of ctx, if that is not the probe's own, as running out of time.
func (p *Probe) runProfile(ctx context.Context, profile trial.Profile, spec trial.Spec) *trial.Result {
	if p.err == nil {
		r, err := profile.Run(ctx, spec)
		if err == nil {
			p.log.createdFiles = trace.AppendUnique(p.log.createdFiles, r.CreatedFiles...)
			p.log.sawPass = p.log.sawPass || r.Outcome == trial.Passed
			return r
		}
		if errors.Is(err, context.DeadlineExceeded) && p.ctx.Err() == nil {
			p.log.recordTimeout(p.experiment)
		} else {
			p.err = err
		}
	}
	return &trial.Result{Conditions: spec.Conditions, Outcome: trial.NotRun}
}

// IsOpposite reports whether r failed where the baseline passed, or passed where it failed.
func (p *Probe) IsOpposite(r *trial.Result) bool {
	if p.Subject.FailsAlone() {
		return r.Outcome == trial.Passed
	}
	return r.Outcome == trial.Failed
}

// RecordUnexplainedFailure notes a failure that the experiment does not control.
func (p *Probe) RecordUnexplainedFailure(failed *trial.Result) {
	p.log.unexplained = cmp.Or(failed, p.log.unexplained)
}

// NewSearch returns a search that varies the given kinds of choice, through seeds that no other has used.
func (p *Probe) NewSearch(vary choose.Kind) explore.SearchOptions {
	const seedsPerSearch = 100_000
	opts := explore.SearchOptions{Conditions: p.Subject.Profile.Conditions(), MaxRuns: p.experiment.MaxRuns, Deadline: p.Deadline}
	opts.Conditions.Seed, opts.Conditions.Vary = p.log.usedSeeds+1, vary
	if vary&choose.Stall != 0 {
		opts.Conditions.Stall = int64(p.Subject.Options.Stall)
	}
	p.log.usedSeeds += uint64(cmp.Or(opts.MaxRuns, seedsPerSearch))
	return opts
}

// Find is [explore.Find]. It records what the search saw besides the finding.
func (p *Probe) Find(opts explore.SearchOptions) (runs int, _ *explore.Finding) {
	if p.err != nil {
		return 0, nil
	}
	result, finding, err := explore.Find(p.ctx, p.Subject.Profile, opts)
	p.recordSearch(result, opts, err)
	if err != nil {
		return 0, nil
	}
	return result.Runs, finding
}

func (p *Probe) recordSearch(result explore.SearchResult, opts explore.SearchOptions, err error) {
	p.err = err
	p.RecordUnexplainedFailure(result.Unreproduced)
	if result.Fault != "" {
		p.log.addFact(Fact{Kind: NotTried, Name: p.experiment.Unit.Plural, Err: errors.New(result.Fault)})
	}
	if result.SkippedRuns > 0 && opts.Conditions.Instant == 0 { // a test may well skip on some dates
		p.log.addFact(Fact{Kind: SkippedWhenForced})
	}
}

// FindCounted is Find for an experiment whose unit is a run.
func (p *Probe) FindCounted(opts explore.SearchOptions) *explore.Finding {
	const minCompleteRuns = 100
	runs, finding := p.Find(opts)
	p.Count(runs)
	if finding == nil && runs < min(opts.MaxRuns, minCompleteRuns) {
		p.HasTime()
	}
	return finding
}
