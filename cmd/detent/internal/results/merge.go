package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/shard"
)

// Merge joins the shards of one run. If they do not add up to every test
// exactly once, the result has Problems that say how.
func Merge(shards []*Run) *Run {
	first := shards[0]
	merged := &Run{
		Started: first.Started, GoVersion: first.GoVersion, Platform: first.Platform,
		Seed: first.Seed, Virtual: first.Virtual, Shuffle: first.Shuffle, Part: first.Part,
	}
	parts := make(map[string][]*Package)
	for _, r := range shards {
		if r.Started.Before(merged.Started) {
			merged.Started = r.Started
		}
		merged.Elapsed = max(merged.Elapsed, r.Elapsed)
		merged.Filtered = merged.Filtered || r.Filtered
		merged.Problems = appendNew(merged.Problems, r.Problems)
		merged.Quarantined = appendNew(merged.Quarantined, r.Quarantined)
		if r.Interrupted {
			merged.addProblem("%s was interrupted", r.describe())
		}
		if r.Coverage != nil {
			merged.Coverage = cmp.Or(merged.Coverage, new(Coverage))
			if err := merged.Coverage.Add(r.Coverage); err != nil {
				merged.addProblem("%v", err)
			}
		}
		for _, p := range r.Packages {
			parts[p.Path] = append(parts[p.Path], p)
		}
	}
	merged.checkShards(shards)

	var repeated, omitted []string
	for _, path := range slices.Sorted(maps.Keys(parts)) {
		p, shardCounts := mergePackage(parts[path])
		merged.Packages = append(merged.Packages, p)
		for _, name := range slices.Sorted(maps.Keys(shardCounts)) {
			switch shardCounts[name] {
			case 0:
				omitted = append(omitted, name+" in "+path)
				p.Tests = append(p.Tests, &Test{Name: name, Status: NotRun, Failure: &Failure{Cause: "no shard ran it"}})
			case 1:
			default:
				repeated = append(repeated, name+" in "+path)
			}
		}
	}
	if len(repeated) > 0 {
		merged.addProblem("ran more than once: %s", JoinTruncated(repeated))
	}
	if len(omitted) > 0 {
		merged.addProblem("ran in no shard: %s", JoinTruncated(omitted))
	}
	return merged
}

// appendNew appends those of more that list lacks: every shard reports on the whole quarantine.
func appendNew[E comparable](list, more []E) []E {
	for _, e := range more {
		if !slices.Contains(list, e) {
			list = append(list, e)
		}
	}
	return list
}

func (r *Run) addProblem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

func (r *Run) describe() string {
	if r.Shard.Total == 0 {
		return "a run without -shard"
	}
	return "shard " + r.Shard.String()
}

// checkShards looks for shards that are missing, repeated or from another run.
func (r *Run) checkShards(shards []*Run) {
	first := shards[0]
	given := make(map[int]int)
	for _, s := range shards {
		if s.Shard.Total != first.Shard.Total {
			r.addProblem("%s and %s are not parts of one run", first.describe(), s.describe())
			return
		}
		given[s.Shard.Index]++
	}
	r.checkConflicts(shards)
	var missing []string
	for i := 1; i <= first.Shard.Total; i++ {
		name := shard.Shard{Index: i, Total: first.Shard.Total}.String()
		if given[i] == 0 {
			missing = append(missing, name)
		} else if given[i] > 1 {
			r.addProblem("shard %s was given %d times", name, given[i])
		}
	}
	if len(missing) > 0 {
		r.addProblem("no results from shard %s", JoinTruncated(missing))
	}
}

// checkConflicts reports each shard's first conflict with an earlier one. Comparing
// with the first shard alone would miss the keys that it lacks.
func (r *Run) checkConflicts(shards []*Run) {
	inputs := make(map[string]bool)
	for _, s := range shards {
		for _, p := range s.Packages {
			for _, path := range p.Inputs {
				inputs[path] = true
			}
		}
	}
	for i, s := range shards {
		for _, earlier := range shards[:i] {
			if conflicts := findConflicts(earlier, s, inputs); conflicts != nil {
				r.Problems = append(r.Problems, conflicts...)
				break
			}
		}
	}
}

// mergePackage joins the shards' parts of a package, and counts in how many of
// them each selected test ran.
func mergePackage(parts []*Package) (merged *Package, shardCounts map[string]int) {
	merged = &Package{Path: parts[0].Path, Dir: parts[0].Dir, Status: NotRun, Remark: InOtherShards, Cached: true}
	shardCounts = make(map[string]int)
	severity := []Status{NotRun, Skipped, Passed, Failed}
	contributors := 0
	isDivided := func(test string) bool {
		return slices.ContainsFunc(parts, func(p *Package) bool { return p.IsDivided(test) })
	}
	for _, p := range parts {
		for _, name := range p.Elsewhere {
			shardCounts[name] += 0
		}
		if p.Remark == InOtherShards && p.Status == NotRun {
			continue
		}
		for name := range listUnitsThatRan(p, isDivided) {
			shardCounts[name]++
		}
		merged.addTests(p)
		if contributors++; contributors == 1 || slices.Index(severity, p.Status) > slices.Index(severity, merged.Status) {
			merged.Status, merged.Remark, merged.Covered = p.Status, p.Remark, p.Covered
		}
		merged.Elapsed += p.Elapsed
		merged.Code = cmp.Or(merged.Code, p.Code)
		merged.Cached = merged.Cached && p.Cached
		merged.Output += p.Output
		merged.Warnings = appendNew(merged.Warnings, p.Warnings)
		for _, e := range p.Errors {
			// Each shard that has a part of a broken package reports the same error.
			if !slices.ContainsFunc(merged.Errors, func(f *Failure) bool { return f.Cause == e.Cause && f.Output == e.Output }) {
				merged.Errors = append(merged.Errors, e)
			}
		}
	}
	if contributors != 1 {
		merged.Covered = "" // each shard's figure is for its own tests
	}
	return merged, shardCounts
}

// listUnitsThatRan returns the set of p's whole tests and of its share of the divided ones.
// The latter's actual subtests are in it too, in case shards disagree on who has them.
func listUnitsThatRan(p *Package, isDivided func(test string) bool) map[string]bool {
	units := make(map[string]bool)
	for _, t := range p.Tests {
		if !p.IsDivided(t.Name) {
			units[t.Name] = true
		}
		if !isDivided(t.Name) {
			continue
		}
		for _, name := range p.Share {
			if strings.HasPrefix(name, t.Name+"/") {
				units[name] = true
			}
		}
		for _, sub := range t.Subtests {
			if !strings.Contains(sub.Name, "[secret ") { // redaction can make two names equal
				units[sub.Name] = true
			}
		}
	}
	return units
}

// addTests adds a shard's tests to p. The runs of a divided test join, in order, those that p has.
func (p *Package) addTests(shard *Package) {
	earlier := make(map[string][]*Test)
	for _, t := range p.Tests {
		earlier[t.Name] = append(earlier[t.Name], t)
	}
	for _, t := range shard.Tests {
		switch runs := earlier[t.Name]; {
		case !shard.IsDivided(t.Name):
			p.Tests = append(p.Tests, t)
		case len(runs) == 0:
			p.Tests = append(p.Tests, new(*t))
		default:
			earlierRerun := runs[0].Details().Rerun
			runs[0].AddPart(t)
			if rerun := t.Details().Rerun; earlierRerun != "" && rerun != "" && rerun != earlierRerun {
				runs[0].Rerun += "; " + rerun
			}
			earlier[t.Name] = runs[1:]
		}
	}
}

// JoinTruncated lists the first few names, and counts the rest.
func JoinTruncated(names []string) string {
	const shown = 5
	if len(names) <= shown+1 {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:shown], ", ") + " and " + strconv.Itoa(len(names)-shown) + " more"
}

// UpdateTimings records in timings how long the run's tests took. Unless the
// run was filtered, it drops those that its packages no longer have.
func (r *Run) UpdateTimings(timings shard.Timings) {
	listed, complete := make(map[shard.Unit]bool), make(map[string]bool)
	measured := make(shard.Timings)
	for _, p := range r.Packages {
		complete[p.ImportPath()] = !r.Filtered && p.Remark != BuildFailed
		for _, name := range p.Elsewhere {
			top, _, _ := strings.Cut(name, "/")
			listed[shard.Unit{Package: p.ImportPath(), Test: top}] = true
		}
		for _, top := range p.Tests {
			unit := shard.Unit{Package: p.ImportPath(), Test: top.Name}
			listed[unit] = true
			if top.Status == NotRun {
				continue
			}
			if !p.IsDivided(top.Name) {
				measured[unit] = top.Wall.Duration()
			}
			for _, sub := range top.Subtests {
				if levels := strings.SplitN(sub.Name, "/", 3); top.Split && len(levels) > 1 && levels[1] != "" {
					unit.Test = levels[0] + "/" + levels[1]
					measured[unit] = max(measured[unit], sub.Wall.Duration())
				}
			}
		}
	}
	maps.DeleteFunc(timings, func(u shard.Unit, _ time.Duration) bool {
		u.Test, _, _ = strings.Cut(u.Test, "/")
		_, remeasured := measured[u]
		return complete[u.Package] && (remeasured || !listed[u])
	})
	maps.Copy(timings, measured)
}
