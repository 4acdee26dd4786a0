package suite

import (
	"maps"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/shard"
)

// A splitTest is a top-level test whose subtests run in processes of their own.
// Subtests cannot be listed without running them, so their names come from the
// timings file, and one more process runs all that are not named there.
type splitTest struct {
	name           string
	subtests       []string // keys, as of framework.SubtestKey; other shards' too
	remainingParts int
	merged         *results.Test // nil until one has
	started        bool          // its start is in the stream
}

// A splitPart is one process's share of a splitTest.
type splitPart struct {
	*splitTest
	subtest string // a key; "" for all the others
}

// planSplitJobs returns the parts of a job with one test, or nil if it stays whole.
func (p *pkg) planSplitJobs(whole job) []*job {
	name := whole.tests[0]
	if !slices.Contains(p.split, name) || p.filter.NarrowsSubtests() || whole.count*p.countRunsPerRepetition(name) > 1 {
		return nil
	}
	durations, share := p.subtestTimings[p.getUnit(name)], p.shares[name]
	if len(durations) == 0 {
		p.printNotice("%s runs whole until %s names its subtests: run once with -update-timings", name, shard.TimingsFile)
		return nil
	}
	if share == nil || share.frameworkFlag != "" {
		share = &subtestShare{own: slices.Sorted(maps.Keys(durations)), hasRest: true}
	}
	keys := slices.Clip(share.own)
	if share.hasRest {
		keys = append(keys, "")
	}
	s := &splitTest{name: name, subtests: slices.Concat(share.own, share.others), remainingParts: len(keys)}
	p.splits = append(p.splits, s)
	var jobs []*job
	for _, key := range keys {
		j := whole
		j.part, j.expectedDuration = &splitPart{s, key}, durations[key]
		jobs = append(jobs, &j)
	}
	return jobs
}

// getPatterns returns the part's -run and -skip, given the user's -skip.
func (s *splitPart) getPatterns(userSkip string) (run, skip string) {
	if s.subtest != "" {
		return framework.SubtestsPattern(s.name, []string{s.subtest}), userSkip
	}
	// The user's -skip has no level for subtests and did not match this test.
	return framework.Pattern(s.name), framework.SubtestsPattern(s.name, s.subtests)
}

// addResult merges one part's result, and after the last adds the whole test's to p.
func (s *splitTest) addResult(p *pkg, part *results.Test) {
	if m := s.merged; m == nil {
		s.merged = part
	} else {
		m.AddPart(part)
	}
	s.remainingParts--
	switch {
	case s.remainingParts > 0:
	case s.started:
		p.addResult(s.merged)
	default:
		p.markNotRun([]string{s.name}, nil, s.merged.Cause)
	}
}

// finishIncomplete ends a test of which some parts never started.
func (s *splitTest) finishIncomplete(p *pkg) {
	if s.remainingParts > 0 && s.merged != nil {
		s.remainingParts = 1
		s.addResult(p, &results.Test{Status: results.NotRun, Failure: &results.Failure{Cause: "some of its subtests did not run"}})
	}
}
