// Package explore searches a test's schedules for one that fails, shrinks it to
// a token, replays tokens, and verifies fixes. It reaches tests only through a
// [trial.Runner].
package explore

import (
	"cmp"
	"context"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/shard"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// What each test gets when the options set no limit.
const (
	DefaultSchedules = 1000
	DefaultTime      = 10 * time.Second
)

// MinRuns is the fewest runs after which a search that ran out of time has checked
// a test. A default time limit does not stop a search before them.
const MinRuns = 10

// Options say how far to explore.
type Options struct {
	// Schedules is the most runs of each test, and For the time for all tests
	// together. Zero is no limit, unless both are. Every test runs at least once,
	// and without Schedules only once if no seed could change it.
	Schedules int
	For       time.Duration
	// Seed is that of the first run.
	Seed uint64
	// Shard divides the tests, or if there are fewer tests than shards, their seeds too.
	Shard shard.Shard
	Leaks bool
	// Stall bounds the sum of each run's stalls.
	Stall time.Duration
}

// An Exploration is the result of exploring one test.
type Exploration struct {
	Profile trial.Profile
	Outcome trial.Outcome // not NotRun
	// Search.Runs includes the baseline.
	Search SearchResult
	// Exhaustive is true if the test passed and gives a seed nothing to choose,
	// so that all its runs are the same.
	Exhaustive bool
	// Incomplete is true if time ran out before [MinRuns] runs.
	Incomplete bool
	// A test that failed has a Finding, or else NotRun.
	Finding  *Finding
	NotRun   *trial.NotRunError
	Duration time.Duration
	// Parts, for a top-level test, holds the searches of its subtests, and those that went on after a finding.
	Parts []*Exploration
}

// selectShard returns the tests of shard index, from 0, and which of their seeds it runs.
func selectShard[T any](tests []T, index, total int) (own []T, offset, stride uint64) {
	if len(tests) > 0 && len(tests) < total {
		test := index % len(tests)
		return tests[test : test+1], uint64(index / len(tests)), uint64((total - test + len(tests) - 1) / len(tests))
	}
	for ; index < len(tests); index += total {
		own = append(own, tests[index])
	}
	return own, 0, 1
}

// run fills in e from its Profile. Unless makeAllRuns is set, it leaves out runs that could only repeat the first.
func (e *Exploration) run(ctx context.Context, opts SearchOptions, makeAllRuns bool) (err error) {
	p, baseline := e.Profile, e.Profile.Baseline
	e.Outcome, e.Search.Runs = baseline.Outcome, 1
	unreproduced := p.Unreproduced
	switch {
	case baseline.Outcome == trial.NotRun && baseline.ExitedZero:
		e.Outcome = trial.Skipped
	case baseline.Outcome == trial.NotRun:
		e.Search.Runs = 0
		return &trial.NotRunError{Test: p.Target.Test, Output: baseline.Output}
	case baseline.Outcome == trial.Failed:
		baseline.Conditions.Vary = opts.Conditions.Vary // for verify
		if e.Finding, err = Confirm(ctx, p, baseline); e.Finding != nil || err != nil {
			return err
		}
		e.Outcome, unreproduced = trial.Passed, baseline
	}
	if e.Outcome == trial.Passed && baseline.Conditions.Mode == token.Real {
		e.Outcome = trial.Unsupported
	}
	if e.Outcome == trial.Passed {
		err = e.searchSchedules(ctx, opts, makeAllRuns)
	}
	if unreproduced != nil {
		e.Search.UnreproducedCount++
	}
	if unreproduced = cmp.Or(unreproduced, e.Search.Unreproduced); e.Finding == nil && unreproduced != nil {
		e.Finding = NewUnreproducedFinding(p, unreproduced)
	}
	switch {
	case e.Finding != nil:
		e.Outcome, e.Exhaustive, e.Incomplete = trial.Failed, false, false
	case e.Search.Fault != "":
		e.Outcome = trial.Unsupported
	case e.Search.SkippedRuns > 0:
		e.Outcome, e.Exhaustive = trial.Skipped, false
	}
	return err
}

func (e *Exploration) searchSchedules(ctx context.Context, opts SearchOptions, makeAllRuns bool) (err error) {
	p, report := e.Profile, e.Profile.Baseline.Report
	minRuns := min(cmp.Or(opts.MaxRuns, MinRuns), MinRuns)
	opts.Conditions.Mode, opts.Conditions.Steps = p.Baseline.Conditions.Mode, report.Steps
	if c := &opts.Conditions; c.Stall > 0 && report.IOCallCount > 0 {
		c.Vary, c.IOCallCount = c.Vary|choose.Delay, report.IOCallCount
	}
	opts, isConstant := AdjustSearchOptions(p, opts)
	e.Exhaustive = isConstant && len(report.Startup) == 0
	switch {
	case isConstant && opts.FreshProcessRuns == 0 && (!makeAllRuns || report.Runs == opts.MaxRuns):
		e.Search.Runs = report.Runs
		return nil
	case isConstant && !makeAllRuns:
		opts.MaxRuns = opts.FreshProcessRuns
	}
	baselineRuns := 0
	if opts.Conditions.Seed == 0 { // the baseline was the first of the runs
		baselineRuns, opts.Conditions.Seed = 1, opts.Stride
		if opts.MaxRuns == 1 || opts.isExpired() && opts.MinRuns == 0 {
			e.Incomplete = minRuns > 1 && !e.Exhaustive
			return nil
		}
		opts.MaxRuns = max(opts.MaxRuns-1, 0)
	}
	e.Search, e.Finding, err = Find(ctx, p, opts)
	e.Search.Runs += baselineRuns
	e.Incomplete = e.Search.Runs < minRuns && !e.Exhaustive
	if err != nil {
		return err
	}
	return e.Finding.Locate(ctx, p)
}
