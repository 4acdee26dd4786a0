package trial

import (
	"context"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/framework"
)

// maxSubtestTargets is the most subtests of one test that are searched one by one. A
// larger table is searched whole, and a finding still names its subtest.
const maxSubtestTargets = 256

// Select returns t with only the named subtests, which are full names.
func (t Target) Select(names ...string) Target {
	t.Subtests = nil
	for _, name := range names {
		_, pattern, _ := strings.Cut(framework.Pattern(name), "/")
		t.Subtests = append(t.Subtests, pattern)
	}
	return t
}

// Exclude returns t without the named subtests, which are full names.
func (t Target) Exclude(names ...string) Target {
	t.Excluded = slices.Concat(t.Excluded, names)
	return t
}

// FormatSkipPattern returns the -skip pattern of t's runs.
func (t Target) FormatSkipPattern() string {
	var alternatives []string
	if t.Package.Skip != "" {
		alternatives = append(alternatives, t.Package.Skip)
	}
	for _, name := range t.Excluded {
		alternatives = append(alternatives, framework.Pattern(name))
	}
	return strings.Join(alternatives, "|")
}

// HasFailed reports whether the named subtest failed.
func (r *Result) HasFailed(name string) bool {
	return slices.Contains(r.Subtests, Verdict{name, Failed})
}

// ListBranches returns the subtests that were not skipped at the first level that has
// several, in the order that they ended. It returns nil if no level has.
func ListBranches(subtests []Verdict) []string {
	var names []string
	isSubtest := make(map[string]bool)
	for _, v := range subtests {
		if v.Outcome != Skipped && !isSubtest[v.Test] {
			names, isSubtest[v.Test] = append(names, v.Test), true
		}
	}
	// A name may hold slashes of its own, so its level is its number of ancestors.
	levels := make(map[int][]string)
	for _, name := range names {
		level := 0
		for ancestor, _, ok := strings.CutLast(name, "/"); ok; ancestor, _, ok = strings.CutLast(ancestor, "/") {
			if isSubtest[ancestor] {
				level++
			}
		}
		levels[level] = append(levels[level], name)
	}
	level := 0
	for len(levels[level]) == 1 {
		level++
	}
	return levels[level]
}

// SplitSubtests returns a target for each subtest that is worth a search of its own, sorted
// by name: a forced switch is likelier to hit the right step of a short run than of a long one.
func (p Profile) SplitSubtests(ctx context.Context) (targets []Target, err error) {
	const maxCrashes = 20
	if p.IsIndependentOf(choose.Everything) {
		return nil, nil
	}
	subtests := p.Baseline.Subtests
	// A crash or a hang hides the subtests after it.
	rest := Profile{Target: p.Target, FreeDraws: p.FreeDraws}
	for r, crashCount := p.Baseline, 0; !r.Finished && len(r.Subtests) > 0 && crashCount < maxCrashes; crashCount++ {
		for _, v := range r.Subtests {
			rest.Target = rest.Target.Exclude(v.Test)
		}
		if r, err = rest.Run(ctx, Spec{Conditions: p.Conditions()}); err != nil {
			return nil, err
		}
		subtests = slices.Concat(subtests, r.Subtests)
	}
	names := ListBranches(subtests)
	if len(names) > maxSubtestTargets {
		return nil, nil
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if p.Target.Package.Redactor.Redact(name) == name { // a token would hold the secret
			target := p.Target.Select(name)
			target.Name = name
			if slices.Contains(p.Baseline.Subtests, Verdict{name, Passed}) {
				target.passedIn = &p
			}
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// NeedsSiblings reports whether p's subtest runs only as part of the test that parent
// profiles: it has another name in each run, or it fails without the subtests around it.
func (p Profile) NeedsSiblings(parent Profile) bool {
	b := p.Baseline
	return b.Outcome == Missing || b.Outcome == Failed && p.Passing == nil && !parent.Baseline.HasFailed(p.Target.Name) &&
		(parent.Baseline.Finished || slices.Contains(parent.Baseline.Subtests, Verdict{p.Target.Name, Passed}))
}
