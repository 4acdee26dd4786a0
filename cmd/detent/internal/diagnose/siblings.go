package diagnose

import (
	"context"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// siblingOrder looks for the subtests that pollute another, or that another needs first.
// Their order is fixed, so it selects some of them, and repeats them to put a later one first.
var siblingOrder = Experiment{
	Unit: Unit{"selection of subtests", "selections of subtests"},
	Tier: Optional, Weight: 2,
	Applies: func(s *Subject) bool { return len(s.Profile.Baseline.Subtests) > 0 && s.Profile.Target.Name == "" },
	Search:  searchSiblingOrder,
}

func searchSiblingOrder(p *Probe) *Explanation {
	s, target := p.Subject, p.Subject.Profile.Target
	ctx, cancel := context.WithDeadline(p.ctx, p.Deadline)
	defer cancel()
	c := token.Conditions{Mode: s.Mode(), Unplanned: true}
	run := func(ctx context.Context, names ...string) *trial.Result {
		profile := s.Profile
		profile.Target = target.Select(names...)
		p.Count(1)
		return p.runProfile(ctx, profile, trial.Spec{Conditions: c, Timeout: target.Package.MaxTimeout})
	}
	all := run(ctx)
	if !s.FailsAlone() && all.Outcome == trial.Passed && target.IsRepeatable() && !s.Profile.NeedsReset() {
		c.Count = 2
		all = run(ctx)
	}
	siblings := trial.ListBranches(all.Subtests)
	index := slices.IndexFunc(siblings, func(name string) bool {
		isSelected := slices.ContainsFunc(s.Profile.Baseline.Subtests, func(v trial.Verdict) bool { return v.Test == name })
		return isSelected && (all.HasFailed(name) || s.Profile.Baseline.HasFailed(name))
	})
	if index < 0 {
		return nil
	}
	victim := siblings[index]
	alone := run(p.ctx, victim)
	if siblings = slices.Delete(siblings, index, index+1); alone.HasFailed(victim) == all.HasFailed(victim) {
		return nil
	}
	last := all
	group := findSmallestGroup(siblings, func(names []string) bool {
		r := run(p.ctx, append(slices.Clip(names), victim)...)
		if r.HasFailed(victim) == alone.HasFailed(victim) {
			return false
		}
		last = r
		return true
	})
	if group == nil {
		return nil
	}
	c.Mode = token.Real
	failing := Side{Conditions: c, Siblings: group, subtests: append(slices.Clip(group), victim)}
	control := Side{Conditions: c, subtests: []string{victim}}
	if alone.HasFailed(victim) {
		failing, control, last = control, failing, alone
	}
	last.Conditions.Mode = token.Real // a failure that does not come back is then reported as it is
	comparison := p.Compare(failing, control, last)
	if comparison == nil {
		return nil
	}
	return &Explanation{Cause: Order, Culprits: newCulprits(CulpritTest, group...), Comparisons: []*Comparison{comparison}}
}
