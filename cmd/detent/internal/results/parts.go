package results

import (
	"cmp"
	"slices"
	"strings"
)

// MergeParts is [Merge] for results that may come from the several parts of an event or a matrix.
// It merges the shards of each part, and joins the parts.
func MergeParts(runs []*Run) *Run {
	byPart := make(map[string][]*Run)
	var names []string
	for _, r := range runs {
		byPart[r.Part] = append(byPart[r.Part], r)
		for _, name := range append(slices.Clip(r.Parts), r.Part) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 1 {
		return Merge(runs)
	}
	var merged []*Run
	for _, name := range names {
		part := &Run{Problems: []string{"there are no results"}}
		if shards := byPart[name]; shards != nil {
			part = Merge(shards)
		}
		part.Part = name
		merged = append(merged, part)
	}
	joined := Join(merged)
	for i, r := range runs {
		for _, earlier := range runs[:i] {
			if earlier.Part != r.Part {
				joined.Problems = appendNew(joined.Problems, findPartConflicts(earlier, r))
			}
		}
	}
	return joined
}

// Join makes one run of several parts. Each package's path is followed by its part, in brackets.
func Join(parts []*Run) *Run {
	joined := new(Run)
	for _, r := range parts {
		if joined.Started.IsZero() {
			joined.Started, joined.GoVersion, joined.Platform = r.Started, r.GoVersion, r.Platform
		}
		joined.Elapsed += r.Elapsed
		joined.Filtered, joined.Interrupted = joined.Filtered || r.Filtered, joined.Interrupted || r.Interrupted
		joined.Quarantined = appendNew(joined.Quarantined, r.Quarantined)
		joined.Flaky = appendNew(joined.Flaky, r.Flaky)
		name := cmp.Or(r.Part, "no environment")
		for _, problem := range r.Problems {
			joined.addProblem("%s: %s", name, problem)
		}
		for _, p := range r.Packages {
			renamed := *p
			renamed.Path += " [" + name + "]"
			joined.Packages = append(joined.Packages, &renamed)
		}
		if r.Coverage != nil {
			joined.Coverage = cmp.Or(joined.Coverage, new(Coverage))
			if err := joined.Coverage.Add(r.Coverage); err != nil {
				joined.addProblem("%s: %v", name, err)
			}
		}
	}
	return joined
}

// ImportPath is the package's Path without what [Join] adds.
func (p *Package) ImportPath() string {
	path, _, _ := strings.Cut(p.Path, " [")
	return path
}
