package explore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A family is a top-level test and those of its subtests that are searched one by one.
type family struct {
	profile  trial.Profile
	subtests []trial.Target

	// results holds those of each subtest, and last those of the whole test.
	results        [][]*Exploration
	pendingCount   int // of this shard's units
	subtestsActive sync.WaitGroup
}

// A unit is what gets a budget: the subtest at index or, past the last, the whole test.
type unit struct {
	family *family
	index  int
}

// An explorer runs the units of one call of [Explore].
type explorer struct {
	opts     Options
	search   SearchOptions // without its deadline
	progress *trial.Progress
}

// Explore searches each of targets, and each of its subtests, for a schedule that fails, on up
// to workers at once. It calls report for each target, one call at a time, in their order.
func Explore(ctx context.Context, targets []trial.Target, workers int, opts Options, progress *trial.Progress, report func(*Exploration)) error {
	deadline := time.Now().Add(opts.For)
	x := &explorer{opts: opts, progress: progress}
	x.search.Conditions = token.Conditions{Forcing: choose.Forcing{Vary: choose.Everything, Stall: int64(opts.Stall)}, Leaks: opts.Leaks}
	x.search.MaxRuns = opts.Schedules
	families := make([]*family, len(targets))
	err := trial.ForEach(ctx, workers, targets, func(ctx context.Context, index int, target trial.Target) (err error) {
		f := new(family)
		if f.profile, err = x.measure(ctx, target); err == nil {
			f.subtests, err = f.profile.SplitSubtests(ctx)
		}
		f.results, families[index] = make([][]*Exploration, len(f.subtests)+1), f
		return err
	})
	if err != nil {
		return err
	}
	units := x.selectUnits(families)
	progress.Tests.Add(int64(len(units)))
	families = slices.DeleteFunc(families, func(f *family) bool { return f.pendingCount == 0 })

	var mu sync.Mutex
	return trial.ForEach(ctx, workers, units, func(ctx context.Context, index int, u unit) error {
		err := x.exploreUnit(ctx, u, func() time.Time { return trial.SplitDeadline(deadline, workers, len(units)-index) })
		if err != nil {
			return err
		}
		progress.Done.Add(1)
		mu.Lock()
		defer mu.Unlock()
		u.family.pendingCount--
		for ; len(families) > 0 && families[0].pendingCount == 0; families = families[1:] {
			report(families[0].summarize())
		}
		return nil
	})
}

// selectUnits returns the units of this shard, each test after its subtests, and sets
// the seeds. A unit's shard does not depend on the subtests of any other test.
func (x *explorer) selectUnits(families []*family) []unit {
	shardIndex, shardCount := max(x.opts.Shard.Index, 1)-1, max(x.opts.Shard.Total, 1)
	var all, own []unit
	for position, f := range families {
		for index := range f.results {
			all = append(all, unit{f, index})
			// A failure that only this shard's baseline saw must not be left to another.
			if (position+index)%shardCount == shardIndex || index == len(f.subtests) && f.profile.Unreproduced != nil {
				own = append(own, unit{f, index})
			}
		}
	}
	x.search.Conditions.Seed, x.search.Stride = x.opts.Seed, 1
	if len(all) < shardCount {
		var offset uint64
		own, offset, x.search.Stride = selectShard(all, shardIndex, shardCount)
		x.search.Conditions.Seed += offset
	}
	for _, u := range own {
		u.family.pendingCount++
		if u.index < len(u.family.subtests) {
			u.family.subtestsActive.Add(1)
		}
	}
	return own
}

func (x *explorer) measure(ctx context.Context, target trial.Target) (trial.Profile, error) {
	x.progress.SetCurrent(target, "baseline")
	baselineRuns := 1
	if x.opts.For == 0 {
		baselineRuns = x.opts.Schedules
	}
	return trial.Measure(ctx, target, x.search.Conditions, baselineRuns)
}

// exploreUnit fills in the results of u. splitDeadline returns the end of its share of -for.
func (x *explorer) exploreUnit(ctx context.Context, u unit, splitDeadline func() time.Time) (err error) {
	f, p := u.family, u.family.profile
	var failed []string
	isSubtest := u.index < len(f.subtests)
	if isSubtest {
		defer f.subtestsActive.Done()
	} else {
		f.subtestsActive.Wait() // they started earlier
		for _, e := range slices.Concat(f.results...) {
			if e.Finding != nil {
				failed = append(failed, e.Profile.Target.Name)
			}
		}
	}
	opts := x.search
	if x.opts.For > 0 {
		opts.Deadline = splitDeadline()
	} else if x.opts.Schedules == 0 {
		opts.MaxRuns, opts.Deadline = DefaultSchedules, time.Now().Add(DefaultTime)
		if isSubtest || f.isWholeSearchNeeded() {
			opts.MinRuns = MinRuns
		}
	}
	if isSubtest {
		if p, err = x.measure(ctx, f.subtests[u.index]); err != nil {
			return err
		}
		if p.NeedsSiblings(f.profile) {
			f.results[u.index] = []*Exploration{{Profile: p, Outcome: trial.Missing}}
			return nil
		}
	}
	f.results[u.index], err = x.exploreExcluding(ctx, p, slices.Compact(failed), opts)
	return err
}

// exploreExcluding searches original's test without the subtests in failed. After a finding
// in a subtest it goes on without that one too, so that no failure hides another.
func (x *explorer) exploreExcluding(ctx context.Context, original trial.Profile, failed []string, opts SearchOptions) (results []*Exploration, err error) {
	const maxFindings = 10
	for p := original; len(results) < maxFindings; {
		start := time.Now()
		if len(failed) > 0 {
			if p, err = x.measure(ctx, original.Target.Exclude(failed...)); err != nil {
				return nil, err
			}
			// A new failure of the baseline comes from the exclusion.
			if b := p.Baseline; b.Outcome != trial.Passed && !original.Baseline.HasFailed(b.FindSubtest(trial.Failed)) {
				break
			}
		}
		x.progress.SetCurrent(p.Target, "schedules")
		e := &Exploration{Profile: p}
		err := e.run(ctx, opts, x.opts.Schedules > 0)
		if notRun, ok := errors.AsType[*trial.NotRunError](err); ok {
			e.Outcome, e.NotRun = trial.Failed, notRun
		} else if err != nil {
			return nil, err
		}
		e.Duration = time.Since(start) + p.Baseline.Duration
		results = append(results, e)
		if e.Finding == nil || !e.Finding.Reproduced || e.Name() == p.Target.ID().Name || opts.isExpired() {
			break
		}
		failed = append(failed, e.Name())
	}
	return results, nil
}

// isWholeSearchNeeded reports whether the searches of the subtests leave some part of the test out.
func (f *family) isWholeSearchNeeded() bool {
	return len(f.subtests) == 0 || slices.ContainsFunc(slices.Concat(f.results...), func(e *Exploration) bool { return e.Outcome == trial.Missing })
}

// summarize returns the exploration of the whole test, with all the others as its Parts.
func (f *family) summarize() *Exploration {
	whole, last := &Exploration{Profile: f.profile, Outcome: trial.Passed}, len(f.subtests)
	needed := f.isWholeSearchNeeded()
	if own := f.results[last]; len(own) > 0 {
		whole, f.results[last] = own[0], own[1:]
	}
	whole.Incomplete = whole.Incomplete && needed
	sawParentFailure := whole.Finding != nil && whole.Finding.Token.FailedTest == ""
	for _, e := range slices.Concat(f.results...) {
		// The search of every subtest also runs the parent's own code.
		if e.Finding != nil && e.Finding.Reproduced && e.Finding.Result.FindSubtest(trial.Failed) == "" {
			if sawParentFailure {
				continue
			}
			sawParentFailure = true
		}
		if e.Outcome != trial.Missing {
			whole.Parts = append(whole.Parts, e)
		}
	}
	return whole
}

// Name returns the full name of the subtest that failed, or else of the test or subtest that was searched.
func (e *Exploration) Name() string {
	name := e.Profile.Target.ID().Name
	if e.Finding != nil {
		return cmp.Or(e.Finding.Token.FailedTest, name)
	}
	return name
}
