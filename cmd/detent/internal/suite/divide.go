package suite

import (
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/shard"
)

// Subtests cannot be listed without running them. So shards divide those whose keys the
// source or the timings file shows, and one shard runs all the rest. That is a partition
// of all possible names, even if the list is wrong or incomplete.

// A subtestShare is this shard's part of the subtests of a top-level test.
type subtestShare struct {
	own, others []string // keys, as of framework.SubtestKey
	hasRest     bool
	// frameworkFlag, if not "", has the test's framework select the share instead.
	frameworkFlag string
}

// minDividedDuration is the time below which the timings file does not list a test's subtests.
const minDividedDuration = 100 * time.Millisecond

// hasIndependentSubtests reports whether the configuration or the source says that they can run apart.
func (p *pkg) hasIndependentSubtests(test string) bool {
	_, independent := p.subtestIndex().ListSubtests(test)
	return independent || slices.Contains(p.split, test)
}

// groupSubtestTimings returns the time of each subtest key, by top-level test.
func groupSubtestTimings(timings shard.Timings) map[shard.Unit]map[string]time.Duration {
	grouped := make(map[shard.Unit]map[string]time.Duration)
	for unit, duration := range timings {
		top, subtest, _ := strings.Cut(unit.Test, "/")
		if key := framework.SubtestKey(subtest); key != "" {
			if unit.Test = top; grouped[unit] == nil {
				grouped[unit] = make(map[string]time.Duration)
			}
			grouped[unit][key] += duration
		}
	}
	return grouped
}

// listShardUnits returns the names of the units of each of p's tests: its own name, or
// else one for each listed subtest and one for the rest. It adds their times to costs.
// A test that its framework divides has none, and one that is known to take
// less than minDuration stays whole.
func (p *pkg) listShardUnits(costs shard.Timings, minDuration time.Duration) map[string][]string {
	patternBudget := 24 << 10 // bytes; see planSharedJobs
	if runtime.GOOS == "windows" {
		patternBudget = 6 << 10
	}
	units := make(map[string][]string, len(p.tests))
	for _, test := range p.tests {
		units[test] = []string{test}
		total, isTimed := p.timings[p.getUnit(test)]
		if isTimed && total < minDuration || p.opts.Shard.Total == 1 || p.opts.OnlyQuarantined || p.filter.SubtestPatterns(test) != nil {
			continue
		}
		if p.formatFrameworkFlag(test) != "" {
			units[test] = nil
			continue
		}
		if !p.hasIndependentSubtests(test) {
			continue
		}
		durations := p.subtestTimings[p.getUnit(test)]
		keys, _ := p.subtestIndex().ListSubtests(test)
		keys = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(keys, maps.Keys(durations)))))
		keys = slices.DeleteFunc(keys, func(key string) bool {
			patternBudget -= len(framework.SubtestsPattern("", []string{key})) - len(framework.SubtestsPattern("", nil)) + 1
			return patternBudget < 0 || key == results.OtherSubtests
		})
		if len(keys) < 2 {
			continue
		}
		patternBudget -= len(framework.SubtestsPattern(test, nil))
		units[test] = nil
		rest := total
		for _, key := range keys {
			units[test] = append(units[test], test+"/"+key)
			if len(durations) == 0 && isTimed {
				costs[p.getUnit(test+"/"+key)], rest = total/time.Duration(len(keys)), 0
			} else if duration, ok := durations[key]; ok {
				costs[p.getUnit(test+"/"+key)], rest = duration, rest-duration
			}
		}
		units[test] = append(units[test], test+"/"+results.OtherSubtests)
		if isTimed {
			costs[p.getUnit(test+"/"+results.OtherSubtests)] = max(rest, 0)
		}
	}
	return units
}

func (p *pkg) formatFrameworkFlag(test string) string {
	return framework.FormatShardFlag(p.target, test, p.opts.Shard.Index, p.opts.Shard.Total)
}

// takeFrameworkShare records that every shard has a part of test.
func (p *pkg) takeFrameworkShare(test string) {
	p.shares[test] = &subtestShare{hasRest: true, frameworkFlag: p.formatFrameworkFlag(test)}
	for part := (shard.Shard{Index: 1, Total: p.opts.Shard.Total}); part.Index <= part.Total; part.Index++ {
		if name := test + "/part " + part.String(); part.Index == p.opts.Shard.Index {
			p.result.Share = append(p.result.Share, name)
		} else {
			p.result.Elsewhere = append(p.result.Elsewhere, name)
		}
	}
}

// listShareFlags returns the flags for the test binary that select this shard's share of tests, beside the patterns.
func (p *pkg) listShareFlags(tests []string) []string {
	for _, test := range tests {
		if share := p.shares[test]; share != nil && share.frameworkFlag != "" {
			return []string{share.frameworkFlag} // it is the same for all
		}
	}
	return nil
}

// takeShare records which of a test's units are this shard's, and reports whether any is.
func (p *pkg) takeShare(test string, units []string, assigned map[shard.Unit]int) (isHere bool) {
	if units == nil {
		p.takeFrameworkShare(test)
		return true
	}
	share := new(subtestShare)
	for _, unit := range units {
		key, isSubtest := strings.CutPrefix(unit, test+"/")
		isOwn := assigned[p.getUnit(unit)] == p.opts.Shard.Index
		isHere = isHere || isOwn
		if !isOwn {
			p.result.Elsewhere = append(p.result.Elsewhere, unit)
		} else if isSubtest {
			p.result.Share = append(p.result.Share, unit)
		}
		switch {
		case !isSubtest:
		case key == results.OtherSubtests:
			share.hasRest = isOwn
		case isOwn:
			share.own = append(share.own, key)
		default:
			share.others = append(share.others, key)
		}
	}
	if isHere && len(units) > 1 {
		p.shares[test] = share
	}
	return isHere
}

// formatPatterns returns the -run and -skip that select this shard's share of tests, given
// the -skip that applies besides.
func (p *pkg) formatPatterns(tests []string, skip string) (_, _ string) {
	var whole, runs, skips []string
	for _, test := range tests {
		share := p.shares[test]
		if share != nil && !share.hasRest {
			runs = append(runs, framework.SubtestsPattern(test, share.own))
			continue
		}
		whole = append(whole, test)
		if share != nil && share.others != nil {
			skips = append(skips, framework.SubtestsPattern(test, share.others))
		}
	}
	if whole != nil || runs == nil {
		runs = append(runs, p.filter.NarrowTo(whole))
	}
	if skip != "" {
		skips = append(skips, skip) // last, as package testing obeys the first alternative that matches
	}
	return strings.Join(runs, "|"), strings.Join(skips, "|")
}
