package diagnose

import (
	"slices"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// parallelNeighbors searches the schedules of a parallel test beside the other parallel tests.
var parallelNeighbors = Experiment{
	Unit: Unit{"schedule beside other parallel tests", "schedules beside other parallel tests"},
	Tier: Thorough, Weight: 2, MaxRuns: 100,
	Applies: func(s *Subject) bool {
		return s.PassesAlone() && canShareProcess(s) && len(s.listParallelNeighbors()) > 0
	},
	Search: func(p *Probe) *Explanation {
		opts := p.NewSearch(choose.Schedule)
		opts.Conditions.Before, opts.Conditions.Steps = p.Subject.listParallelNeighbors(), 0
		if finding := p.findBesideNeighbors(opts); finding != nil {
			return p.explainFinding(finding)
		}
		return nil
	},
}

// listParallelNeighbors returns the tests that may run at the same time as this one.
func (s *Subject) listParallelNeighbors() []string {
	if !s.Thorough || !s.Profile.Baseline.Parallel || !hasOtherTests(s) || s.Mode() != token.Virtual {
		return nil
	}
	return slices.DeleteFunc(s.pkg.omitCrashing(s.pkg.listOthers(s.Profile.Target.Test), token.Virtual), func(test string) bool {
		return !s.pkg.source().findAccesses(test).mentions["Parallel"]
	})
}

// findBesideNeighbors is [Probe.Find], but drops the tests that the failure does not need.
func (p *Probe) findBesideNeighbors(opts explore.SearchOptions) (finding *explore.Finding) {
	result, err := explore.Search(p.ctx, p.Subject.Profile, opts)
	p.recordSearch(result, opts, err)
	p.Count(result.Runs)
	failed := result.Failed
	if failed == nil {
		return nil
	}
	explore.Minimize(opts.Conditions.Before, func(before []string) bool {
		spec := trial.Spec{Conditions: failed.Conditions, Record: true}
		spec.Conditions.Before = before
		r := p.RunSpec(spec)
		if !r.Reproduces(failed.Failure) {
			return false
		}
		failed = r
		return true
	}, func() bool { return p.err != nil })
	if p.err == nil {
		finding, p.err = explore.MinimizeAndConfirm(p.ctx, p.Subject.Profile, failed)
	}
	if finding == nil {
		p.RecordUnexplainedFailure(failed)
	}
	return finding
}
