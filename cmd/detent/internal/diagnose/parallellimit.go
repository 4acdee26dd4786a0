package diagnose

import "fmt"

// parallelLimit varies -parallel, whose default under go test is the number of cores.
var parallelLimit = Experiment{
	Unit: Unit{"value of -parallel", "values of -parallel"}, Tier: Optional, Weight: 1,
	Applies: func(s *Subject) bool {
		return s.PassesAlone() && (s.Profile.Baseline.Parallel || len(s.Profile.Baseline.Subtests) > 0)
	},
	Search: searchParallelLimits,
}

func searchParallelLimits(p *Probe) *Explanation {
	unchanged := Side{Conditions: p.Subject.Profile.Conditions()}
	for _, limit := range []int{1, 64} {
		if !p.HasTime() {
			break
		}
		changed := unchanged
		changed.Conditions.Parallel = limit
		r := p.Run(changed.Conditions)
		p.Count(1)
		if !p.IsOpposite(r) {
			continue
		}
		if comparison := p.Compare(changed, unchanged, r); comparison != nil {
			culprits := newCulprits(CulpritSetting, fmt.Sprint("-parallel=", limit))
			return &Explanation{Cause: Environment, Culprits: culprits, Comparisons: []*Comparison{comparison}}
		}
	}
	return nil
}
