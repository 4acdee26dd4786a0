// Package trialtest provides a fake [trial.Runner] for the tests of searches.
// It starts no process and spends its time in sleeps, so use it in a synctest bubble.
package trialtest

import (
	"cmp"
	"context"
	"slices"
	"time"
	_ "time/tzdata" // results must not depend on the machine's zone files

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// TestName is the name of the fake test.
const TestName = "TestFake"

// Failure is the failure of every run that fails.
var Failure = failure.Failure{Kind: failure.Assertion, Sites: []string{"fake_test.go:20"}, Message: "assertion failed"}

// A Runner simulates a package with one test. It is safe for concurrent use if Test is.
type Runner struct {
	// Test returns the outcome of one run.
	Test func(Run) trial.Outcome
	// RunDuration is the time that one run takes. The default is 10ms.
	RunDuration time.Duration
	// Env is the environment that the test inherits. TZ defaults to UTC.
	Env map[string]string

	// The remaining fields are copied to each result.

	Offered   choose.Kind
	Trace     trace.Trace
	Subtests  []trial.Verdict
	Variables []string
	Files     []string
}

// A Run is what the fake test can observe in one run.
type Run struct {
	// Conditions are the spec's, with the seed of this run of a batch.
	token.Conditions
	// Start is the time at which the test starts, in its time zone.
	Start time.Time
}

// NewTarget returns the fake test, in a package whose directory is dir and that has one worker.
func (r *Runner) NewTarget(dir string) trial.Target {
	return trial.Target{Test: TestName, Package: &trial.Package{
		Runner: r, ImportPath: "example.com/fake", Dir: dir, Root: dir, Tests: []string{TestName},
		MaxTimeout: time.Hour, Workers: 1, LookupEnv: r.lookUpEnv,
	}}
}

func (r *Runner) lookUpEnv(name string) (string, bool) {
	value, isSet := r.Env[name]
	if name == "TZ" && !isSet {
		return "UTC", true
	}
	return value, isSet
}

// BuildWithRace implements [trial.Runner].
func (r *Runner) BuildWithRace(context.Context) error { return nil }

// Run implements [trial.Runner]. The process ends at the first run that does not pass.
func (r *Runner) Run(ctx context.Context, spec trial.Spec) (*trial.Result, error) {
	zone, err := r.loadZone(spec.Conditions.Settings)
	if err != nil {
		return nil, err
	}
	result := &trial.Result{
		Conditions: spec.Conditions, Outcome: trial.Passed, Finished: true, Subtests: r.Subtests, Variables: r.Variables, Files: r.Files,
		Report: wire.Report{Began: true, Done: true, Hash: 1, Steps: 1, Offered: r.Offered},
	}
	batch := cmp.Or(spec.Batch, &trial.Batch{MaxRuns: max(spec.Conditions.Count, 1)})
	run := Run{Conditions: spec.Conditions}
	for result.Outcome == trial.Passed && result.Report.Runs < batch.MaxRuns {
		run.Start = time.Now().In(zone)
		if run.Mode == token.Virtual {
			result.Report.Instant = cmp.Or(run.Instant, run.Start.UnixNano())
			run.Start = time.Unix(0, result.Report.Instant).In(zone)
		}
		duration := cmp.Or(r.RunDuration, 10*time.Millisecond)
		select {
		case <-time.After(duration):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		result.Outcome, result.Report.Seed = r.Test(run), run.Seed
		result.Duration += duration
		result.Report.Runs++
		run.Seed += batch.Stride
		if batch.For > 0 && result.Duration >= batch.For || batch.WhileSeedIndependent && r.Offered != 0 {
			break
		}
	}
	result.ExitedZero = result.Outcome != trial.Failed
	if result.Outcome == trial.Failed {
		result.Failure, result.Report.Failures = Failure, 1
	}
	if spec.Trace {
		result.Trace = r.Trace
	}
	return result, nil
}

func (r *Runner) loadZone(settings []token.Setting) (*time.Location, error) {
	name, _ := r.lookUpEnv("TZ")
	if index := slices.IndexFunc(settings, func(s token.Setting) bool { return s.Name == "TZ" }); index >= 0 {
		name = settings[index].Value
	}
	return time.LoadLocation(name)
}

// FailIf returns Failed if condition is true, and otherwise Passed.
func FailIf(condition bool) trial.Outcome {
	if condition {
		return trial.Failed
	}
	return trial.Passed
}

// Pass is a test that always passes.
func Pass(Run) trial.Outcome { return trial.Passed }

// FailOnce returns a test that fails only in the run with the given index, from 0.
func FailOnce(index int) func(Run) trial.Outcome {
	runCount := 0
	return func(Run) trial.Outcome {
		runCount++
		return FailIf(runCount == index+1)
	}
}
