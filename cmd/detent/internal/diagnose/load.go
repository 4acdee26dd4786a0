package diagnose

import (
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

var (
	// realTime runs the test as go test would, on a quiet machine and on a busy one.
	realTime = Experiment{
		Unit: Unit{"run under load", "runs under load"}, Tier: Optional, Weight: 3, MaxRuns: 30,
		Applies: func(s *Subject) bool { return s.PassesAlone() && (s.Thorough || s.Mode() != token.Virtual) },
		Search:  searchUnderLoad,
	}
	// slowRealTime comes early, for a test of which the engine can make few runs.
	slowRealTime = Experiment{
		Unit: realTime.Unit, Tier: Thorough, Weight: 16, MaxRuns: realTime.MaxRuns,
		Applies: func(s *Subject) bool { return s.Profile.Duration() >= time.Second/4 },
		Search:  searchUnderLoad,
	}
)

func searchUnderLoad(p *Probe) *Explanation {
	quiet := token.Conditions{Mode: token.Real}
	loaded := token.Conditions{Mode: token.Real, Load: true, Forcing: choose.Forcing{Stall: int64(p.Subject.Options.Stall)}}
	p.RecordUnexplainedFailure(p.runUntilFailure(quiet, Unit{"run on real time", "runs on real time"}, time.Now().Add(time.Until(p.Deadline)/3)))
	failed := p.runUntilFailure(loaded, p.experiment.Unit, p.Deadline)
	if failed == nil {
		return nil
	}
	p.Deadline = p.FollowUpDeadline
	comparison := p.Compare(Side{Conditions: loaded}, Side{Conditions: quiet}, failed)
	if comparison == nil {
		p.RecordUnexplainedFailure(failed)
		return nil
	}
	return &Explanation{Cause: Time, Culprits: p.listFailureSites(failed.Failure), Comparisons: []*Comparison{comparison}}
}

func (p *Probe) runUntilFailure(c token.Conditions, unit Unit, deadline time.Time) *trial.Result {
	spec := trial.Spec{Conditions: c, Exclusive: true, Timeout: p.Subject.Profile.Target.Package.MaxTimeout}
	for run := 0; run < p.experiment.MaxRuns && time.Now().Before(deadline); run++ {
		r := p.RunSpec(spec)
		p.countUnit(unit, 1)
		if r.Outcome == trial.Failed {
			return r
		}
	}
	return nil
}
