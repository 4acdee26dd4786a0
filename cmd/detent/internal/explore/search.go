package explore

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// SearchOptions describe a search through seeds for a run that fails.
type SearchOptions struct {
	// Conditions are those of the first run. Each later one adds Stride, or 1, to the seed.
	Conditions token.Conditions
	Stride     uint64
	// Drift, if not 0, is added to the Instant of each later run, which then
	// takes a process of its own.
	Drift time.Duration
	// FreshProcessRuns is how many of the first runs take a process of their own,
	// so that their seeds also decide what is drawn before the tests begin.
	FreshProcessRuns int
	// MaxRuns is the most runs to make. No run but the first MinRuns, or the first,
	// starts after Deadline. Zero is no limit.
	MinRuns, MaxRuns int
	Deadline         time.Time
	// MatchFailure, if not nil, says which failures count.
	MatchFailure func(*trial.Result) bool
}

// SecondsDrift gives each run of a search another second, and another fraction of it.
const SecondsDrift = 1_013_070_001 * time.Nanosecond

// AdjustSearchOptions sets opts.FreshProcessRuns if package initialization draws
// random values. isConstant is true if no later run can differ from p's baseline.
func AdjustSearchOptions(p trial.Profile, opts SearchOptions) (_ SearchOptions, isConstant bool) {
	const minFresh, maxFresh, runsPerFresh = 24, 500, 40
	varied := opts.Conditions.Vary
	if p.DrawsAtStartup() && varied&choose.Draws != 0 {
		opts.FreshProcessRuns = min(max(cmp.Or(opts.MaxRuns, math.MaxInt)/runsPerFresh, minFresh), maxFresh)
	}
	if opts.Conditions.Stall == 0 {
		varied &^= choose.Stall
	}
	return opts, p.IsIndependentOf(varied)
}

// skip returns the options for the rest of a search after some runs, its limits apart.
func (o SearchOptions) skip(runs int) SearchOptions {
	o.Conditions.Seed += uint64(runs) * max(o.Stride, 1)
	o.Conditions.Instant += int64(runs) * int64(o.Drift)
	o.FreshProcessRuns -= runs
	return o
}

func (o SearchOptions) isExpired() bool { return !o.Deadline.IsZero() && time.Now().After(o.Deadline) }

// A SearchResult is what a search saw.
type SearchResult struct {
	// Runs counts the runs up to and including the failure, or all of them.
	Runs int
	// Failed is the failure with the lowest seed, as repeated in a fresh process
	// with its decisions recorded. It is nil if there was none.
	Failed *trial.Result
	// Unreproduced is one of UnreproducedCount failures that did not happen again.
	Unreproduced      *trial.Result
	UnreproducedCount int
	// SkippedRuns counts the runs that skipped something that the baseline ran, and
	// SlowRuns those that were stopped as hung but passed with a longer timeout.
	SkippedRuns, SlowRuns int
	// Fault, if not empty, says why detent could not judge some run.
	Fault string
	// Unrepeatable is true if the test failed only after earlier runs in the
	// same process, so that each run was given a process of its own.
	Unrepeatable bool
}

const (
	firstBatchSize = 32
	// batchTime is long beside the start of most processes, and keeps a search responsive.
	batchTime = trial.MaxBatchTime / 4
	// overtime lets a run that is under way at the deadline end, or be seen to hang.
	overtime = 4 * time.Second
	// maxSkippedRuns ends a search, as each skip ends a process.
	maxSkippedRuns = 20
)

// A search hands out runs, numbered from 0, in batches.
type search struct {
	profile trial.Profile
	opts    SearchOptions

	mu        sync.Mutex
	next      int // the first run that no worker has taken
	end       int // the first run that is not needed
	batchSize int
	unbatched bool // each run gets a process
	timeout   time.Duration
	result    SearchResult
}

// Search runs p's test on all free cores until it fails. The result does not depend
// on how many there are, unless time runs out.
func Search(ctx context.Context, p trial.Profile, opts SearchOptions) (SearchResult, error) {
	c := opts.Conditions
	opts.Stride = max(opts.Stride, 1)
	s := &search{
		profile: p, opts: opts, end: cmp.Or(opts.MaxRuns, math.MaxInt), batchSize: firstBatchSize, timeout: p.HangTimeout(),
		unbatched: c.Mode == token.Real || c.Unplanned || c.Count > 1 || len(c.Before)+len(c.After) > 0 || opts.Drift != 0 || opts.MaxRuns == 1,
	}
	if p.Duration() > batchTime/4 {
		s.batchSize = 1 // even a few runs of a slow test are worth spreading
	}
	group, ctx := errgroup.WithContext(ctx)
	for range p.Target.Package.Workers {
		group.Go(func() error { return s.work(ctx) })
	}
	err := group.Wait()
	if s.result.Failed != nil {
		s.result.Runs = s.end + 1
	}
	return s.result, err
}

func (s *search) work(ctx context.Context) error {
	for from, to := s.take(); from < to; from, to = s.take() {
		for from < to && s.mayStart(from) {
			count, err := s.runProcess(ctx, from, to-from)
			if err != nil {
				return err
			}
			from += count
		}
	}
	return nil
}

func (s *search) take() (from, to int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from = s.next; s.mayStartLocked(from) {
		remaining := s.end - from
		s.next += min(s.batchSize, remaining, max(remaining/s.profile.Target.Package.Workers, firstBatchSize))
	}
	return from, s.next
}

func (s *search) mayStart(run int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mayStartLocked(run)
}

func (s *search) mayStartLocked(run int) bool {
	return run < s.end && s.result.SkippedRuns < maxSkippedRuns && (run < max(s.opts.MinRuns, 1) || !s.opts.isExpired())
}

func (s *search) withLock(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// runProcess makes up to maxRuns runs in one process, and returns how many are done.
func (s *search) runProcess(ctx context.Context, from, maxRuns int) (int, error) {
	spec := trial.Spec{Conditions: s.opts.skip(from).Conditions}
	s.withLock(func() {
		spec.Timeout = s.timeout
		if !s.unbatched && from >= s.opts.FreshProcessRuns {
			spec.Batch = &trial.Batch{MaxRuns: maxRuns, Stride: s.opts.Stride, For: trial.MaxBatchTime}
		}
	})
	limited := ctx
	if remaining := time.Until(s.opts.Deadline); !s.opts.Deadline.IsZero() {
		if spec.Batch != nil {
			spec.Batch.For = max(min(spec.Batch.For, remaining), 1)
		}
		if from >= s.opts.MinRuns {
			var cancel context.CancelFunc
			limited, cancel = context.WithTimeout(ctx, max(remaining, 0)+overtime)
			defer cancel()
		}
	}
	r, err := s.profile.Run(limited, spec)
	switch {
	case err != nil && limited.Err() != nil:
		return maxRuns, context.Cause(ctx)
	case err != nil:
		return 0, err
	case spec.Batch != nil && !r.Report.Done && !r.Report.Crashed: // killed, and not known in which run
		s.withLock(func() { s.unbatched = true })
		return 0, nil
	case r.Outcome == trial.NotRun:
		return 0, &trial.NotRunError{Test: s.profile.Target.Test, Output: r.Output}
	}

	count, needed := 1, false
	s.withLock(func() {
		s.batchSize = 1
		if spec.Batch != nil {
			count = max(r.Report.Runs, 1)
			s.batchSize = max(1, min(16*count, int(int64(count)*int64(max(batchTime, r.Duration/2))/int64(r.Duration+1))))
		}
		s.result.Runs += count
		if r.Outcome == trial.Unsupported {
			s.result.Fault = r.Failure.Message
		} else if s.profile.SkipsMore(r) {
			s.result.SkippedRuns++
		}
		needed = from+count <= s.end
	})
	if r.Outcome == trial.Failed && needed {
		err = s.examineFailure(ctx, from+count-1, spec, r)
	}
	return count, err
}

// examineFailure repeats run number index, which failed in the process that original describes.
func (s *search) examineFailure(ctx context.Context, index int, original trial.Spec, failed *trial.Result) error {
	p := s.profile
	spec := trial.Spec{Conditions: s.opts.skip(index).Conditions, Record: true, Exclusive: true}
	spec.Conditions.Instant = cmp.Or(failed.Report.Instant, spec.Conditions.Instant) // a crash reports none
	hung := failed.Report.Hung || failed.Failure.Kind == failure.Hang
	if hung && !p.CanDetectHangs() {
		s.withLock(func() {
			s.result.Runs--
			s.result.Fault = "a schedule exceeded -timeout-each, which is too short to tell this slow test from a hung one"
		})
		return nil
	}
	const maxTries = 5 // the failure may depend on something that no seed controls
	for try := range maxTries {
		r, err := p.Run(ctx, spec)
		if err != nil {
			return err
		}
		if r.Outcome == trial.Failed {
			s.withLock(func() {
				if index < s.end && s.matches(r) {
					s.end, s.result.Failed = index, r
				}
			})
			return nil
		}
		if hung && (original.Timeout < p.Timeout() || r.Duration > original.Timeout/2) {
			// The schedule is slow, or the machine busy. If it is neither, it will exceed the longer timeout too.
			s.withLock(func() { s.timeout = p.Timeout(); s.result.SlowRuns++ })
			return nil
		}
		if try == 0 && original.Batch != nil {
			if unrepeatable, err := p.FailsWhenRepeated(ctx, original, failed); unrepeatable || err != nil {
				s.withLock(func() { s.unbatched, s.result.Unrepeatable = true, true })
				return err
			}
		}
	}
	s.withLock(func() {
		if s.matches(failed) {
			failed.Conditions.Seed = spec.Conditions.Seed
			s.result.Unreproduced = failed
			s.result.UnreproducedCount++
		}
	})
	return nil
}

func (s *search) matches(r *trial.Result) bool {
	return s.opts.MatchFailure == nil || s.opts.MatchFailure(r)
}

// Find is [Search] and then [MinimizeAndConfirm]. It searches on past a failure
// that cannot be confirmed.
func Find(ctx context.Context, p trial.Profile, opts SearchOptions) (total SearchResult, _ *Finding, _ error) {
	for {
		part, err := Search(ctx, p, opts)
		total.Runs += part.Runs
		total.UnreproducedCount += part.UnreproducedCount
		total.SkippedRuns += part.SkippedRuns
		total.SlowRuns += part.SlowRuns
		total.Unreproduced, total.Fault = cmp.Or(part.Unreproduced, total.Unreproduced), cmp.Or(part.Fault, total.Fault)
		total.Unrepeatable = total.Unrepeatable || part.Unrepeatable
		if err != nil || part.Failed == nil {
			return total, nil, err
		}
		if finding, err := MinimizeAndConfirm(ctx, p, part.Failed); finding != nil || err != nil {
			return total, finding, err
		}
		total.Unreproduced = part.Failed
		total.UnreproducedCount++
		if part.Runs == opts.MaxRuns || opts.isExpired() {
			return total, nil, nil
		}
		opts = opts.skip(part.Runs)
		opts.MaxRuns = max(opts.MaxRuns-part.Runs, 0)
	}
}
