package diagnose

import (
	"slices"

	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// refineSpecOrder revises e, which may be nil, if it blames the draw with which a
// framework shuffles its specs. The culprits are then the earlier specs that
// change the outcome of the one that failed.
func (p *Probe) refineSpecOrder(e *Explanation) {
	isShim := func(c Culprit) bool { return trace.IsInShim(c.Value) }
	if e == nil || e.Cause != Random || !slices.ContainsFunc(e.Culprits, isShim) {
		return
	}
	comparison := e.Comparisons[0]
	e.Culprits = slices.DeleteFunc(e.Culprits, isShim)
	if len(e.Culprits) > 0 {
		return
	}
	e.Culprits = p.listFailureSites(comparison.failed.Failure) // unless order matters, the spec uses the seed itself
	victim := comparison.failed.FindSubtest(trial.Failed)
	if victim == "" {
		return
	}
	failsAfter := func(c token.Conditions, earlier []string) bool {
		profile := p.Subject.Profile
		profile.Target = profile.Target.Select(append(slices.Clip(earlier), victim)...)
		return p.runProfile(p.ctx, profile, trial.Spec{Conditions: c}).HasFailed(victim)
	}
	c := comparison.Failing.Conditions
	failsAlone := failsAfter(c, nil)
	if failsAlone { // it may need the specs that precede it in the order that passes
		if c = comparison.Control.Conditions; !failsAfter(c, nil) {
			return
		}
	}
	var earlier []string
	for _, v := range p.Run(c).Subtests {
		if v.Test == victim {
			break
		}
		earlier = append(earlier, v.Test)
	}
	if len(earlier) == 0 {
		return
	}
	e.Cause = Order
	if group := findSmallestGroup(earlier, func(specs []string) bool { return failsAfter(c, specs) != failsAlone }); group != nil {
		e.Culprits = newCulprits(CulpritTest, group...)
	}
}
