package diagnose

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// attributeDecisions is [attributeReordering] for a run on which no further run is spent.
func attributeDecisions(r *trial.Result) *Explanation {
	if delays := trace.NewIndex(r.Trace).ListDelays(1); delays != nil {
		return attributeReordering(r, delays[0].Estimate())
	}
	return attributeReordering(r, nil)
}

// attributeReordering names the cause and the lines that a shrunk run's decisions, and
// reordering if it is not nil, point to. It names none if they decide only when the clock starts.
func attributeReordering(r *trial.Result, reordering *trace.Reordering) *Explanation {
	decisions, index := r.Report.Decisions, trace.NewIndex(r.Trace)
	has := func(kinds choose.Kind) bool { return trace.CountDecisions(decisions, kinds) > 0 }
	e := new(Explanation)
	var sites []string
	if reordering != nil {
		sites = reordering.ListSites()
	}
	switch {
	case has(choose.Stall):
		// A long stall is a timing margin, even if it falls between two polled operations.
		e.Cause = Time
		if reordering != nil && reordering.IsPolled && r.Conditions.SumStalls() <= DefaultStall {
			e.Cause = Race
		}
	case has(choose.Schedule):
		e.Cause = Race
		sites = trace.AppendUnique(sites, index.ListChoiceSites(decisions, choose.Select|choose.Tie)...)
		if failed := index.LocateFailure(); failed != nil && reordering == nil {
			sites = trace.AppendUnique(sites, failed.Site)
		}
	case has(choose.Draws):
		e.Cause, sites = Random, index.ListChoiceSites(decisions, choose.Draws)
	}
	if len(r.Trace) == 0 && e.Cause != Random { // the run is too long to trace
		sites = index.ListChoiceSites(decisions[max(len(decisions)-maxCulprits, 0):], choose.Switch|choose.Stall|choose.Select|choose.Tie)
	}
	if inModule := slices.DeleteFunc(slices.Clone(sites), func(site string) bool { return !trace.IsInProject(site) }); len(inModule) > 0 || e.Cause != Random {
		sites = inModule
	}
	e.Culprits = newCulprits(CulpritSite, sites...)
	return e
}

// completeExplanation adds a finding and its comparison to e. It returns nil if comparison is nil.
func (p *Probe) completeExplanation(e *Explanation, finding *explore.Finding, comparison *Comparison) *Explanation {
	if comparison == nil {
		return nil
	}
	if finding.Result.Failure.Kind == failure.DataRace {
		e = explainDataRace(finding.Result.Failure)
	}
	if len(e.Culprits) == 0 {
		e.Culprits = p.listFailureSites(finding.Result.Failure)
	}
	e.Stall = finding.Token.Conditions.SumStalls()
	e.Finding, e.Comparisons = finding, []*Comparison{comparison}
	return e
}

// listFailureSites returns the sites of f, with the package's directory for a file that is there.
func (p *Probe) listFailureSites(f failure.Failure) (culprits []Culprit) {
	dir := p.Subject.Profile.Target.Package.Dir
	for _, site := range f.Sites {
		file, _ := trace.SplitSite(site)
		if _, err := os.Stat(filepath.Join(dir, file)); err == nil {
			site = filepath.Join(dir, site)
		}
		culprits = append(culprits, Culprit{CulpritSite, site})
	}
	return culprits
}
