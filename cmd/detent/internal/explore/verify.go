package explore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// What a verification gets when its options set no limit.
const (
	defaultVerifyRuns     = 20_000
	defaultVerifyRealRuns = 100 // each is a process, and little differs between them
	defaultVerifyTime     = 15 * time.Second
)

// VerifyOptions bound a verification. The zero value takes a few seconds.
type VerifyOptions struct {
	Runs int
	For  time.Duration
	// Stall, if not 0, replaces the token's bound on stalls.
	Stall time.Duration

	minRuns int
}

// A Verification is what the changed code did under a token's kind of forcing.
type Verification struct {
	// Check is the one that failed, or else the main search.
	Check Check
	// Runs counts the token's own run and those of the main search.
	Runs int
	// Finding is nil if no run failed. Same is true if it is the token's failure.
	Finding *Finding
	Same    bool
	// Incomplete is true if no run failed, but time ran out before [MinRuns] runs.
	Incomplete bool
}

// Bound returns the failure rate under this forcing that the runs rule out with 95% confidence.
func (v *Verification) Bound() float64 { return 1 - math.Pow(0.05, 1/float64(v.Runs)) }

// A Check is one search that a fix must survive.
type Check struct {
	Search SearchOptions
	// For, if not 0, sets the search's deadline when it starts.
	For time.Duration
	// IsMain marks the search whose runs the confidence bound counts.
	IsMain bool
	// ExtraSleep, if not 0, is how much longer the test now sleeps, which this
	// check's stalls outlast. They may exceed a sound margin, so AllowsMargin
	// accepts a failure that stalls only the test's own goroutine.
	ExtraSleep   time.Duration
	AllowsMargin bool
}

// An UncheckedError says that a verification could not run what failed.
type UncheckedError struct {
	Test string
	// Outcome is Skipped, Missing or Unsupported.
	Outcome trial.Outcome
	Detail  string
}

func (e *UncheckedError) Error() string {
	return fmt.Sprintf("%s is %s%s, so the fix cannot be checked", e.Test, e.Outcome, e.Detail)
}

// Verify checks a fix: it runs the token's own schedule, and then many others
// of the same kind. If the test now sleeps longer, it also stalls goroutines for
// longer than that sleep.
func Verify(ctx context.Context, target trial.Target, t token.Token, opts VerifyOptions) (*Verification, error) {
	p, t, err := measureFix(ctx, target, t)
	if err != nil {
		return nil, err
	}
	if opts.Runs == 0 && opts.For == 0 {
		opts.Runs, opts.For, opts.minRuns = defaultVerifyRuns, defaultVerifyTime, MinRuns
		if t.Conditions.Mode == token.Real {
			opts.Runs = defaultVerifyRealRuns
		}
	}
	v := &Verification{Runs: 1}
	for index, check := range PlanChecks(t, p, opts) {
		if check.For > 0 {
			check.Search.Deadline = time.Now().Add(check.For)
		}
		result, finding, err := Find(ctx, p, check.Search)
		if err != nil {
			return nil, err
		}
		if check.IsMain {
			v.Runs += result.Runs
		}
		if finding == nil && result.Unreproduced != nil && check.ExtraSleep == 0 {
			finding = NewUnreproducedFinding(p, result.Unreproduced)
		}
		switch {
		case finding != nil && (!check.AllowsMargin || !finding.Result.Trace.StallsOnlyTest()):
			v.Check, v.Finding, v.Same = check, finding, t.Signature.Matches(finding.Result.Failure)
			return v, nil
		case result.SkippedRuns > 0 && check.ExtraSleep == 0:
			return nil, &UncheckedError{t.Name(), trial.Skipped, " under the forcing that made it fail"}
		case result.Fault != "":
			return nil, &UncheckedError{t.Name(), trial.Unsupported, " (" + result.Fault + ")"}
		case check.IsMain || index == 0:
			v.Check = check
		}
	}
	if p.Baseline.Outcome == trial.Failed {
		v.Finding, v.Same = NewUnreproducedFinding(p, p.Baseline), t.Signature.Matches(p.Baseline.Failure)
	}
	v.Incomplete = v.Finding == nil && v.Runs < min(cmp.Or(opts.Runs, MinRuns), MinRuns)
	return v, nil
}

// measureFix runs the changed test under t's conditions with nothing forced. If
// virtual mode can no longer run the test, it returns t in the mode that can.
func measureFix(ctx context.Context, target trial.Target, t token.Token) (trial.Profile, token.Token, error) {
	p, err := newTokenProfile(ctx, target, t)
	if err != nil {
		return p, t, err
	}
	c := selectOwnConditions(t, 0).Unforced()
	r, err := p.Run(ctx, trial.Spec{Conditions: c, Trace: true, Timeout: t.Timeout})
	if err != nil {
		return p, t, err
	}
	if c.Mode == token.Virtual && (r.Outcome == trial.Unsupported || r.Outcome == trial.Failed && !t.Signature.Matches(r.Failure)) {
		measured, err := trial.Measure(ctx, target, c, 1)
		if err != nil {
			return p, t, err
		}
		if mode := measured.Baseline.Conditions.Mode; mode != token.Virtual && measured.Baseline.Outcome == trial.Passed {
			t.Conditions, t.DependsOnStartTime = selectOwnConditions(t, 0), false
			t.Conditions.Mode, t.Conditions.Load, t.Conditions.Scripted, t.Conditions.Script = mode, mode == token.Real, false, nil
			return measureFix(ctx, target, t)
		}
	}
	p.Baseline = r
	if r.Outcome == trial.NotRun && !r.ExitedZero {
		return p, t, &trial.NotRunError{Test: t.Test, Output: r.Output}
	}
	if r.Outcome == trial.NotRun {
		return p, t, &UncheckedError{t.Test, trial.Skipped, " by TestMain"}
	}
	if status := findUnchecked(r, t); status != trial.Passed {
		return p, t, &UncheckedError{t.Name(), status, ""}
	}
	return p, t, nil
}

// selectOwnConditions returns the token's conditions without those that its failure
// does not need. maxStall, if not 0, replaces its stalls.
func selectOwnConditions(t token.Token, maxStall time.Duration) token.Conditions {
	c := t.ReplayConditions()
	if !t.DependsOnStartTime {
		c.Instant = 0
	}
	if (c.Scripted || c.Seed == 0) && c.Mode != token.Real && c.SumStalls() == 0 {
		c.Stall = 0
	}
	if t.IsUnconfirmed() {
		c.Salt = 0 // the first failure's random bytes may name a row or file that still exists
	}
	if maxStall > 0 {
		c.Stall, c.Vary, c.Scripted, c.Script = int64(maxStall), c.Vary|choose.Stall, false, nil
	}
	return c
}

// PlanChecks returns the checks of a fix for t, given the profile of the changed test.
func PlanChecks(t token.Token, p trial.Profile, opts VerifyOptions) (checks []Check) {
	own := selectOwnConditions(t, opts.Stall)
	singleRuns := append([]token.Conditions{own}, listRelatedConditions(t, own, p.Target.Package.Tests)...)
	if p.Baseline.Outcome == trial.Failed {
		unforced := own.Unforced()
		unforced.Vary = own.Vary
		singleRuns = slices.Insert(singleRuns, 0, unforced)
	}
	for _, c := range singleRuns {
		checks = append(checks, Check{Search: SearchOptions{Conditions: c, MaxRuns: 1}})
	}
	if opts.Runs == 1 {
		return checks
	}

	search := SearchOptions{Conditions: own, MinRuns: opts.minRuns, MaxRuns: max(opts.Runs-1, 0)}
	c := &search.Conditions
	c.Seed, c.Scripted, c.Script, c.Sparse, c.Steps = 1, false, nil, 0, p.Baseline.Report.Steps
	if c.Vary&choose.Delay != 0 {
		c.IOCallCount = p.Baseline.Report.IOCallCount
		if search.MinRuns > 0 { // the default time limit must not leave a call untried
			search.MinRuns = max(search.MinRuns, 2*c.IOCallCount)
		}
	}
	search, _ = AdjustSearchOptions(p, search)
	if t.DependsOnStartTime && len(t.Conditions.Script) == 0 { // the start time is all there is to vary
		search.Drift = -SecondsDrift
	}
	var extraSleep time.Duration
	if !t.IsUnconfirmed() {
		extraSleep = max(p.Baseline.Trace.SumWaits()-t.Elapsed, p.Baseline.Trace.SumSleeps()-t.Sleeps, 0)
	}
	checks = append(checks, Check{Search: search, For: opts.For, IsMain: true})

	// The remaining checks go beyond the token's forcing, so only its own failure counts.
	search.MatchFailure = func(r *trial.Result) bool { return t.Signature.Matches(r.Failure) }
	if extraSleep > 0 && own.Mode != token.Real && own.Vary&(choose.Switch|choose.Stall|choose.Delay) != 0 {
		checks[len(checks)-1].For /= 2
		check := Check{Search: search, For: opts.For / 2, ExtraSleep: extraSleep, AllowsMargin: own.Stall > 0}
		c := &check.Search.Conditions
		if c.Vary != choose.Delay {
			c.Vary |= choose.Schedule | choose.Stall
		}
		c.Stall, c.StallBubbles = int64(min(2*(t.Conditions.SumStalls()+extraSleep), token.MaxStall)), true
		checks = append(checks, check)
	}
	// A change may only have moved the failure: earlier by the extra sleep, or to another day of the year.
	if t.DependsOnStartTime && (search.Drift != 0 || extraSleep > 0) {
		const days = 366
		search.MaxRuns = min(cmp.Or(opts.Runs, days), days)
		search.Conditions.Instant -= int64(extraSleep)
		if search.Drift != 0 {
			search.Drift = 24 * time.Hour
		}
		checks = append(checks, Check{Search: search, For: opts.For / 3})
	}
	return checks
}

// listRelatedConditions returns the other polluters among tests, and the other values
// of the token's setting, that a fix must cover too.
func listRelatedConditions(t token.Token, own token.Conditions, tests []string) (related []token.Conditions) {
	for _, before := range t.AlsoBefore {
		if c := own; !slices.ContainsFunc(before, func(test string) bool { return !slices.Contains(tests, test) }) {
			c.Before = before
			related = append(related, c)
		}
	}
	if len(own.Settings) == 1 {
		name := own.Settings[0].Name
		for _, value := range token.ListValues(name) {
			c := own
			c.Settings = []token.Setting{{Name: name, Value: value}}
			related = append(related, c)
		}
	}
	return related
}
