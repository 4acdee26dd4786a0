package trial

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/detent/detent/cmd/detent/internal/failure"
)

// An exclusionRunner decides which processes of a package may run at the same
// time. Go test never runs two, so a test with a fixed port or file is not at
// fault if they conflict: its run is repeated alone, as are all its later ones.
type exclusionRunner struct {
	Runner
	// gate is held for reading by each process, and for writing by an exclusive one.
	gate sync.RWMutex

	mu             sync.Mutex
	running        map[*overlaps]Spec
	exclusiveTests map[string]bool
	// failsInIsolation holds the failures that have also happened with no other process running.
	failsInIsolation map[testFailure]bool
}

// overlaps holds, by test, the processes that ran at the same time as one process.
type overlaps map[string]Spec

type testFailure struct {
	test      string
	signature failure.Signature
}

func newExclusionRunner(runner Runner) *exclusionRunner {
	return &exclusionRunner{
		Runner: runner, running: make(map[*overlaps]Spec),
		exclusiveTests: make(map[string]bool), failsInIsolation: make(map[testFailure]bool),
	}
}

func (x *exclusionRunner) Run(ctx context.Context, spec Spec) (*Result, error) {
	r, others, err := x.runTracked(ctx, spec)
	if err != nil {
		return nil, err
	}
	r.Concurrent = len(others) > 0
	if !r.Concurrent || !r.mayBeConflict() || spec.Conditions.Load {
		return r, nil
	}
	conflict, err := x.hasResourceConflict(ctx, spec, r, others)
	switch {
	case conflict:
		return x.Run(ctx, spec)
	case ctx.Err() != nil:
		return r, nil // the failure stands, though there was no time to examine it
	}
	return r, err
}

// runTracked runs a process, and returns the others that ran at the same time.
func (x *exclusionRunner) runTracked(ctx context.Context, spec Spec) (*Result, overlaps, error) {
	x.mu.Lock()
	exclusive := spec.Exclusive || x.exclusiveTests[spec.Test]
	x.mu.Unlock()
	lock := x.gate.RLocker()
	if exclusive {
		lock = &x.gate
	}
	lock.Lock()
	defer lock.Unlock()

	own := &overlaps{}
	x.mu.Lock()
	for other, otherSpec := range x.running {
		(*other)[spec.Test], (*own)[otherSpec.Test] = spec, otherSpec
	}
	x.running[own] = spec
	x.mu.Unlock()
	r, err := x.Runner.Run(ctx, spec)
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.running, own)
	return r, *own, err
}

// mayBeConflict reports whether the test, or TestMain before it, failed as it would for a port or file in use.
func (r *Result) mayBeConflict() bool {
	if r.Outcome == Failed {
		return r.Failure.Kind != failure.Hang && r.Failure.Kind != failure.DataRace
	}
	return !r.ExitedZero && !r.Report.Began && len(r.Verdicts) == 0
}

// hasResourceConflict reports whether a failure disappears when its run is repeated
// alone, and returns beside a copy of itself or one of others. The test is then exclusive.
func (x *exclusionRunner) hasResourceConflict(ctx context.Context, spec Spec, failed *Result, others overlaps) (bool, error) {
	const maxPartners = 4
	key := testFailure{spec.Test, failed.Failure.Signature()}
	lookUp := func() (conflict, known bool) {
		x.mu.Lock()
		defer x.mu.Unlock()
		return x.exclusiveTests[spec.Test], x.exclusiveTests[spec.Test] || x.failsInIsolation[key]
	}
	if conflict, known := lookUp(); known {
		return conflict, nil
	}
	x.gate.Lock()
	defer x.gate.Unlock()
	if conflict, known := lookUp(); known {
		return conflict, nil
	}

	spec = repeatBriefly(spec)
	spec.Conditions.Seed = max(failed.Report.Seed, spec.Conditions.Seed)
	spec.Conditions.Instant = cmp.Or(failed.Report.Instant, spec.Conditions.Instant)
	alone, err := x.Runner.Run(ctx, spec)
	if err != nil {
		return false, err
	}
	delete(others, spec.Test)
	partners := append([]Spec{spec}, slices.Collect(maps.Values(others))...)
	conflict := false
	for _, partner := range partners[:min(len(partners), maxPartners)] {
		if !conflict && !alone.mayBeConflict() && err == nil {
			conflict, err = x.failsBeside(ctx, spec, repeatBriefly(partner))
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.exclusiveTests[spec.Test], x.failsInIsolation[key] = conflict, alone.mayBeConflict()
	return conflict, err
}

// repeatBriefly returns a spec that repeats the run for long enough to overlap with another process.
func repeatBriefly(spec Spec) Spec {
	spec.Record, spec.Trace, spec.ListInputs = false, false, false
	spec.Batch = &Batch{MaxRuns: math.MaxInt32, For: 100 * time.Millisecond}
	return spec
}

// failsBeside reports whether spec fails beside partner more often than a rare
// failure would. A frequent one that is mistaken for a conflict will be seen again.
func (x *exclusionRunner) failsBeside(ctx context.Context, spec, partner Spec) (bool, error) {
	const minFailures, maxPasses = 2, 3
	failureCount, passCount := 0, 0
	for failureCount < minFailures && passCount < maxPasses {
		var pair errgroup.Group
		var results [2]*Result
		for i, spec := range []Spec{spec, partner} {
			pair.Go(func() (err error) {
				results[i], err = x.Runner.Run(ctx, spec)
				return err
			})
		}
		if err := pair.Wait(); err != nil {
			return false, err
		}
		if results[0].mayBeConflict() || results[1].mayBeConflict() && partner.Test == spec.Test {
			failureCount++
		} else {
			passCount++
		}
	}
	return failureCount == minFailures, nil
}
