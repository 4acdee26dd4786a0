package diagnose

import (
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A Subject is what is known about a test before the experiments. They do not change it.
type Subject struct {
	Profile  trial.Profile
	Options  Options
	Thorough bool

	// Trace is that of the baseline's conditions, unless the test is too slow to trace.
	Trace trace.Trace
	// Concurrent and ReadsClock are false if a trace shows that the test is not, or does not.
	Concurrent, ReadsClock bool
	// SeedingSites lists the clock readings that seem to seed a generator.
	SeedingSites []string
	// Variables lists the environment variables that the test or its package's initialization reads.
	Variables []string

	pkg *packageState
}

// FailsAlone reports whether the baseline failed.
func (s *Subject) FailsAlone() bool { return s.Profile.Baseline.Outcome == trial.Failed }

// PassesAlone reports whether the baseline passed.
func (s *Subject) PassesAlone() bool { return s.Profile.Baseline.Outcome == trial.Passed }

// Mode returns the mode of the baseline.
func (s *Subject) Mode() token.Mode { return s.Profile.Baseline.Conditions.Mode }

// HasVirtualClock reports whether the test reads a clock that experiments can set.
func (s *Subject) HasVirtualClock() bool { return s.Mode() == token.Virtual && s.ReadsClock }

// measure fills in the subject. It returns an explanation if no experiment is needed or possible.
func (p *Probe) measure() *Explanation {
	s := p.Subject
	if s.Profile, p.err = trial.Measure(p.ctx, s.Profile.Target, token.Conditions{}, 1); p.err != nil {
		return nil
	}
	s.Profile = s.Options.goal.maskProfile(s.Profile)
	p.RecordUnexplainedFailure(s.Profile.Unreproduced)
	baseline := s.Profile.Baseline
	p.log.repeatDuration = baseline.Duration
	s.Variables = trace.AppendUnique(slices.Clone(baseline.Variables), s.pkg.startupVariables()...)
	switch {
	case baseline.Outcome == trial.NotRun && !baseline.ExitedZero:
		return &Explanation{Cause: Broken}
	case !s.FailsAlone() && !s.PassesAlone() && s.Profile.Unreproduced == nil:
		return &Explanation{Cause: None}
	case baseline.Failure.Kind == failure.DataRace:
		baseline.Conditions.Vary = choose.Schedule // for verify
		return explainDataRace(baseline.Failure)
	case s.FailsAlone() && baseline.Failure.Kind != failure.Hang:
		p.retryBaseline()
	}
	p.hideAbsentFiles()
	p.traceBaseline()
	return nil
}

// retryBaseline replaces a failed baseline by a run that passes under the same conditions, if one does.
func (p *Probe) retryBaseline() {
	const maxTries, maxTime = 12, time.Second
	profile := &p.Subject.Profile
	for try, deadline := 0, time.Now().Add(maxTime); try < maxTries && time.Now().Before(deadline); try++ {
		r := p.RunSpec(trial.Spec{Conditions: profile.Conditions(), ListInputs: true})
		p.countUnit(Unit{"run alone", "runs alone"}, 1)
		if r.Outcome == trial.Passed {
			p.RecordUnexplainedFailure(profile.Baseline)
			profile.Baseline = r
			return
		}
	}
}

func (p *Probe) traceBaseline() {
	const maxTracedDuration = time.Second
	s, baseline := p.Subject, p.Subject.Profile.Baseline
	s.Concurrent, s.ReadsClock = true, true
	if s.Mode() != token.Virtual || baseline.Duration > maxTracedDuration {
		s.Concurrent, s.ReadsClock = !s.Profile.IsIndependentOf(choose.Schedule), !s.Profile.IsIndependentOf(choose.Start)
		return
	}
	spec := trial.Spec{Conditions: s.Profile.Conditions(), Trace: true}
	traced := p.retryFailure(func() *trial.Result { return p.RunSpec(spec) })
	s.Trace = traced.Trace
	if len(s.Trace) > 0 || baseline.Report.Steps == 0 {
		s.Concurrent, s.SeedingSites = s.Trace.IsConcurrent(), findSeedingSites(s.Trace)
		s.ReadsClock = traced.Report.Offered&choose.Start != 0 || len(s.Trace.ListSites(wire.StepClockRead))+len(s.SeedingSites) > 0
	}
}

// retryFailure returns the result of run, which prepares for experiments, and repeats it if it
// fails where the baseline passed. A failure that recurs comes of the preparation, such as
// tracing. One that does not is recorded, since no later run may show it again.
func (p *Probe) retryFailure(run func() *trial.Result) *trial.Result {
	first := run()
	if !p.Subject.PassesAlone() || first.Outcome != trial.Failed || first.Failure.Kind == failure.Hang {
		return first
	}
	second := run()
	if second.Outcome == trial.Passed {
		p.RecordUnexplainedFailure(first)
	}
	return second
}
