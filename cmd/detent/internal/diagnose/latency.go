package diagnose

import (
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// latency delays one call to a real service or child process in each run.
var latency = Experiment{
	Unit:    Unit{"run with delayed I/O", "runs with delayed I/O"},
	Applies: func(s *Subject) bool { return canStall(s) && s.Profile.Baseline.Report.IOCallCount > 0 },
	Weight:  12, // every run takes real time
	Search:  searchDelays,
}

func searchDelays(p *Probe) *Explanation {
	const roundCount = 2 // each call's first occurrence, then its second
	opts := p.NewSearch(choose.Delay)
	c := &opts.Conditions
	c.Seed, c.Stall, c.IOCallCount = 1, int64(p.Subject.Options.Stall), p.Subject.Profile.Baseline.Report.IOCallCount
	opts.MaxRuns = roundCount * c.IOCallCount
	finding := p.FindCounted(opts)
	if finding == nil {
		return nil
	}
	if trace.CountDecisions(finding.Result.Report.Decisions, choose.Delay) == 0 {
		p.RecordUnexplainedFailure(finding.Result)
		return nil
	}
	forced := Side{Conditions: finding.Token.Conditions, Decisions: finding.Result.Report.Decisions}
	comparison := p.Compare(forced, Side{Conditions: forced.Conditions.Unforced()}, finding.Result)
	e := p.completeExplanation(&Explanation{Cause: Time}, finding, comparison)
	if delay, found := finding.Result.Trace.FindIODelay(); found && e != nil && e.Cause == Time {
		attributeDelay(e, delay)
	}
	return e
}

// attributeDelay sets e from what happened during a run's one delay. The cause is Race
// if another goroutine went ahead and no timer fired, and otherwise Time: the trace does
// not show a deadline that is set on a socket or inside a dependency.
func attributeDelay(e *Explanation, d trace.IODelay) {
	sites := []string{d.Expiry.Site, d.Delayed.Site}
	switch {
	case d.Expiry.Site != "":
		e.Stall = min(e.Stall, max(d.Expiry.Elapsed-d.Delayed.Elapsed, time.Millisecond))
		if d.Overtaking.Kind == wire.StepIO {
			sites = append(sites, d.Overtaking.Site)
		}
	case d.Overtaking.Site != "":
		e.Cause, e.Stall, sites[0] = Race, 0, d.Overtaking.Site
	}
	e.Culprits = newCulprits(CulpritSite, trace.AppendUnique(nil, sites...)...)
}
