package trial

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// A Profile is a target and its behavior alone, with nothing forced. It is a value:
// a variant is a modified copy.
type Profile struct {
	Target Target
	// Baseline is the run in the mode that suits the test. That is Real only if
	// the engine cannot run the test, for the reason in Limitation.
	Baseline   *Result
	Limitation Limitation
	// VirtualFailure is the failure behind the limitation FailsOnVirtualTime.
	VirtualFailure failure.Failure
	// Passing, if Baseline failed, is a run with another seed that passed.
	Passing *Result
	// Unreproduced is a run that failed under conditions under which others passed.
	Unreproduced *Result

	// These apply to every later run; see [Spec] and [token.Conditions].
	FreeDraws, Race bool
	HiddenFiles     []string
}

// A Limitation is the reason that a test runs on real time.
type Limitation int

// The limitations.
const (
	NoLimitation       Limitation = iota
	ConfiguredRealTime            // it is listed under [[realtime]]
	NotATestFunction              // it is an example or a fuzz target
	FailsOnVirtualTime
	StateCollision // see [Profile.DetectStateCollision]
)

// A run is suspected of hanging once it has taken hangFactor times as long as the
// baseline, and at least minHangTimeout.
const (
	hangFactor     = 20
	minHangTimeout = 2 * time.Second
)

// Run runs the target with the profile's settings. The default timeout is [Profile.Timeout].
func (p Profile) Run(ctx context.Context, spec Spec) (*Result, error) {
	spec.Conditions.FreeDraws = spec.Conditions.FreeDraws || p.FreeDraws
	spec.Race, spec.HiddenFiles, spec.AllowedSkips = p.Race, p.HiddenFiles, math.MaxInt32
	if p.Baseline != nil {
		spec.Timeout = cmp.Or(spec.Timeout, p.Timeout())
		if p.Baseline.Outcome == Passed {
			spec.AllowedSkips = p.Baseline.Report.Skips
		}
	}
	return p.Target.Run(ctx, spec)
}

// Conditions returns those of the baseline that every run of the test shares.
func (p Profile) Conditions() token.Conditions {
	return token.Conditions{Mode: p.Baseline.Conditions.Mode, Forcing: choose.Forcing{Steps: p.Baseline.Report.Steps}}
}

// Duration returns the real time of a run that passes, or 0 if that is unknown.
func (p Profile) Duration() time.Duration {
	const raceSlowdown = 5
	switch {
	case p.Baseline.Outcome != Passed:
		return 0
	case p.Race:
		return raceSlowdown * p.Baseline.Duration
	}
	return p.Baseline.Duration
}

// HangTimeout returns the real time after which a search suspects that a run has hung.
func (p Profile) HangTimeout() time.Duration {
	if p.Duration() == 0 {
		return p.Target.Package.MaxTimeout
	}
	return min(max(hangFactor*p.Duration(), minHangTimeout), p.Target.Package.MaxTimeout)
}

// Timeout returns the real time after which a run has hung, even on a busy machine.
func (p Profile) Timeout() time.Duration { return min(4*p.HangTimeout(), p.Target.Package.MaxTimeout) }

// CanDetectHangs reports whether the longest timeout is long beside the test's own duration.
func (p Profile) CanDetectHangs() bool {
	return hangFactor*p.Duration() <= p.Target.Package.MaxTimeout || p.Duration() <= time.Second/2
}

// DrawsAtStartup reports whether the project's code draws random values or ranges over a map before the tests.
func (p Profile) DrawsAtStartup() bool {
	return slices.ContainsFunc(p.Baseline.Report.Startup, func(d wire.Decision) bool {
		return d.Kind&choose.Draws != 0 && trace.IsInProject(d.Site)
	})
}

// IsIndependentOf reports whether no choice of the given kinds, during the test, can change its run.
func (p Profile) IsIndependentOf(kinds choose.Kind) bool {
	b := p.Baseline
	return kinds == 0 || b.Outcome == Passed && b.Conditions.Mode == token.Virtual && b.Report.Offered&kinds == 0
}

// SkipsMore reports whether r skipped something that the baseline ran.
func (p Profile) SkipsMore(r *Result) bool {
	countSkips := func(r *Result) int {
		return len(slices.DeleteFunc(slices.Clone(r.Subtests), func(v Verdict) bool { return v.Outcome != Skipped }))
	}
	if r.Outcome == Failed {
		return false
	}
	return r.Report.Skipped || r.Outcome == Skipped || r.Outcome == Missing || p.Baseline.Outcome == Passed && countSkips(r) > countSkips(p.Baseline)
}

// Measure runs target under c with nothing forced, and finds the mode that suits it.
// If no seed can change the test, it runs up to maxRuns times in its first process.
func Measure(ctx context.Context, target Target, c token.Conditions, maxRuns int) (Profile, error) {
	c.Forcing, c.Instant = choose.Forcing{}, 0
	p := Profile{Target: target}
	if err := p.measureBaseline(ctx, c, maxRuns); err != nil {
		return p, err
	}
	p, err := p.DetectStateCollision(ctx)
	if err == nil && p.FreeDraws && !p.Baseline.Conditions.FreeDraws {
		p = Profile{Target: target, FreeDraws: true, Unreproduced: p.Unreproduced}
		err = p.measureBaseline(ctx, c, maxRuns)
	}
	return p, err
}

func (p *Profile) measureBaseline(ctx context.Context, c token.Conditions, maxRuns int) (err error) {
	unmeasured, parent := *p, p.Target.passedIn
	run := func(mode token.Mode, spec Spec) *Result {
		spec.Conditions, spec.ListInputs = c, true
		spec.Conditions.Mode = mode
		if parent != nil {
			spec.Timeout = parent.Timeout()
		}
		var r *Result
		if err == nil {
			r, err = unmeasured.Run(ctx, spec)
		}
		return cmp.Or(r, &Result{Outcome: NotRun})
	}
	// useRealTime makes plain the baseline, in which the engine controls only the test's own bubbles.
	useRealTime := func(plain *Result, reason Limitation) {
		p.Baseline = plain
		if plain.Report.Bubbles == 0 && plain.Outcome != NotRun {
			plain.Conditions.Mode, p.Limitation = token.Real, reason
		}
	}
	if p.Target.RealTime {
		useRealTime(run(token.Bubbles, Spec{}), ConfiguredRealTime)
		return err
	}

	var first Spec
	if maxRuns > 1 {
		first.Batch = &Batch{MaxRuns: maxRuns, For: MaxBatchTime, WhileSeedIndependent: true}
	}
	virtual := run(token.Virtual, first)
	if failed := virtual; failed.Outcome == Failed && failed.Failure.Kind != failure.Hang {
		virtual = run(token.Virtual, Spec{Exclusive: true})
		if virtual.Outcome != Failed && err == nil {
			var unrepeatable bool
			first.Conditions = failed.Conditions
			if unrepeatable, err = unmeasured.FailsWhenRepeated(ctx, first, failed); !unrepeatable {
				p.Unreproduced = failed
			}
		}
	}
	p.Baseline = virtual
	if virtual.Report.Began && virtual.Outcome != Failed && virtual.Outcome != Unsupported || err != nil {
		return err
	}
	if virtual.Report.Began && virtual.Outcome == Failed {
		p.Passing, err = unmeasured.findPassingSeed(ctx, virtual)
		// These are the test's own faults, even if a run on real time does not show them.
		kind := virtual.Failure.Kind
		if err != nil || p.Passing != nil || kind == failure.DataRace || c.Leaks && (kind == failure.Leak || kind == failure.Deadlock) {
			return err
		}
		if parent != nil && parent.Baseline.Conditions.Mode == token.Virtual {
			return nil // it needs its siblings, and on real time it might wait long for them
		}
	}
	switch plain := run(token.Bubbles, Spec{Exclusive: true}); {
	case !virtual.Report.Began:
		useRealTime(plain, NotATestFunction)
	case plain.Outcome != Failed || !virtual.Reproduces(plain.Failure):
		p.VirtualFailure = virtual.Failure
		useRealTime(plain, FailsOnVirtualTime)
	}
	return err
}

// FailsWhenRepeated reports whether a batch that failed after its first run fails at
// the same run again. The failure then comes from the earlier runs in its process.
func (p Profile) FailsWhenRepeated(ctx context.Context, spec Spec, failed *Result) (bool, error) {
	if failed.Report.Runs <= 1 {
		return false, nil
	}
	spec.Exclusive, spec.Batch = true, &Batch{MaxRuns: failed.Report.Runs, Stride: spec.Batch.Stride, For: 10 * MaxBatchTime}
	again, err := p.Run(ctx, spec)
	return err == nil && again.Outcome == Failed && again.Report.Runs == failed.Report.Runs, err
}

// findPassingSeed returns a recorded run, under another seed, of a test that failed. It may find none.
func (p Profile) findPassingSeed(ctx context.Context, failed *Result) (*Result, error) {
	const minSeeds, maxSeeds, timeout = 8, 48, 3 * time.Second
	if failed.Failure.Kind == failure.Hang {
		return nil, nil // each try would take the whole timeout
	}
	c := failed.Conditions
	c.Vary, c.Steps = choose.Everything, failed.Report.Steps
	deadline := time.Now().Add(timeout)
	for c.Seed < maxSeeds && (time.Now().Before(deadline) || c.Seed < minSeeds && failed.Duration < timeout) {
		c.Seed++
		r, err := p.Run(ctx, Spec{Conditions: c, Record: true})
		if err != nil {
			return nil, err
		}
		if r.Outcome == Passed {
			r.Conditions.Instant = r.Report.Instant
			return r, nil
		}
	}
	return nil, nil
}
