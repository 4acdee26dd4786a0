package explore

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
	"github.com/detent/detent/cmd/detent/internal/trial/trialtest"
)

const tokenSeed = 5000

// newRaceToken returns the token of a failure that needs the schedule of tokenSeed.
func newRaceToken() token.Token {
	return token.Token{
		Test: trialtest.TestName, Setup: token.Setup{EngineVersion: token.EngineVersion}, Hash: 1, Signature: trialtest.Failure.Signature(),
		Conditions: token.Conditions{Forcing: choose.Forcing{Seed: tokenSeed, Vary: choose.Schedule}},
	}
}

// newSleepTrace returns the trace of a test that sleeps for duration.
func newSleepTrace(duration time.Duration) trace.Trace {
	return trace.Trace{{Event: choose.Blocked, Kind: wire.StepSleep, Goroutine: 1}, {Event: choose.Ticked, Value: uint64(duration)}}
}

// newSeedTest returns a test that has outcome under seed, and otherwise passes.
func newSeedTest(seed uint64, outcome trial.Outcome) func(trialtest.Run) trial.Outcome {
	return func(r trialtest.Run) trial.Outcome {
		if r.Seed == seed {
			return outcome
		}
		return trial.Passed
	}
}

func verifyInBubble(t *testing.T, runner trialtest.Runner, failed token.Token, opts VerifyOptions) (v *Verification, err error) {
	t.Helper()
	runner.Offered = choose.Schedule
	synctest.Test(t, func(t *testing.T) { v, err = Verify(t.Context(), runner.NewTarget(t.TempDir()), failed, opts) })
	return v, err
}

func TestVerifyVerdict(t *testing.T) {
	type verdict struct {
		runs                           int
		isFailed, isSame, isIncomplete bool
		extraSleep                     time.Duration
	}
	failAfterStall := func(r trialtest.Run) trial.Outcome { return trialtest.FailIf(r.Stall > int64(time.Second)) }
	limited := VerifyOptions{Runs: 100}
	for _, test := range []struct {
		name     string
		runner   trialtest.Runner
		opts     VerifyOptions
		expected verdict
	}{
		{"fix holds", trialtest.Runner{Test: trialtest.Pass}, limited, verdict{runs: 100}},
		{"token's seed fails", trialtest.Runner{Test: newSeedTest(tokenSeed, trial.Failed)}, limited, verdict{runs: 1, isFailed: true, isSame: true}},
		{"other seed fails", trialtest.Runner{Test: newSeedTest(40, trial.Failed)}, limited, verdict{runs: 41, isFailed: true, isSame: true}},
		{"unforced run fails once", trialtest.Runner{Test: trialtest.FailOnce(0)}, limited, verdict{runs: 100, isFailed: true, isSame: true}},
		{"forced run fails once", trialtest.Runner{Test: trialtest.FailOnce(2)}, limited, verdict{runs: 100, isFailed: true, isSame: true}},
		{"time runs out", trialtest.Runner{Test: trialtest.Pass, RunDuration: time.Second}, VerifyOptions{For: 2500 * time.Millisecond}, verdict{runs: 4, isIncomplete: true}},
		{"default time limit allows MinRuns", trialtest.Runner{Test: trialtest.Pass, RunDuration: time.Minute}, VerifyOptions{}, verdict{runs: 1 + MinRuns}},
		{"harmless sleep", trialtest.Runner{Test: trialtest.Pass, Trace: newSleepTrace(time.Second)}, limited, verdict{runs: 100}},
		{
			"sleep hides the race", trialtest.Runner{Test: failAfterStall, Trace: newSleepTrace(time.Second)}, limited,
			verdict{runs: 100, isFailed: true, isSame: true, extraSleep: time.Second},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			v, err := verifyInBubble(t, test.runner, newRaceToken(), test.opts)
			if err != nil {
				t.Fatal(err)
			}
			if got := (verdict{v.Runs, v.Finding != nil, v.Same, v.Incomplete, v.Check.ExtraSleep}); got != test.expected {
				t.Errorf("got %+v, expected %+v", got, test.expected)
			}
		})
	}
}

func TestVerifyRejectsUncheckedTest(t *testing.T) {
	const subtest = trialtest.TestName + "/racy"
	withSubtest := func(name string, outcome trial.Outcome) trialtest.Runner {
		return trialtest.Runner{Test: trialtest.Pass, Subtests: []trial.Verdict{{Test: name, Outcome: outcome}}}
	}
	for _, test := range []struct {
		name, failedTest string
		runner           trialtest.Runner
		expected         trial.Outcome
	}{
		{"skips unforced", "", trialtest.Runner{Test: newSeedTest(0, trial.Skipped)}, trial.Skipped},
		{"skips under the token's seed", "", trialtest.Runner{Test: newSeedTest(tokenSeed, trial.Skipped)}, trial.Skipped},
		{"skips under another seed", "", trialtest.Runner{Test: newSeedTest(40, trial.Skipped)}, trial.Skipped},
		{"subtest skips", subtest, withSubtest(subtest, trial.Skipped), trial.Skipped},
		{"subtest is renamed", subtest, withSubtest(subtest+"2", trial.Passed), trial.Missing},
	} {
		t.Run(test.name, func(t *testing.T) {
			failed := newRaceToken()
			failed.FailedTest = test.failedTest
			_, err := verifyInBubble(t, test.runner, failed, VerifyOptions{Runs: 100})
			if unchecked, ok := errors.AsType[*UncheckedError](err); !ok || unchecked.Outcome != test.expected || unchecked.Test != failed.Name() {
				t.Errorf("got error %v, expected that %s is %s", err, failed.Name(), test.expected)
			}
		})
	}
}

// formatCheck writes the fields of check that are not zero.
func formatCheck(check Check) string {
	c := check.Search.Conditions
	text := fmt.Sprintf("seed=%d runs=%d", c.Seed, check.Search.MaxRuns)
	addIf := func(isSet bool, format string, value any) {
		if isSet {
			text += " " + fmt.Sprintf(format, value)
		}
	}
	addIf(check.IsMain, "%s", "main")
	addIf(c.Before != nil, "before=%v", c.Before)
	addIf(c.Settings != nil, "%v", c.Settings)
	addIf(c.Stall != 0, "stall=%v", time.Duration(c.Stall))
	addIf(check.Search.Drift != 0, "drift=%v", check.Search.Drift)
	return text
}

func TestPlanChecks(t *testing.T) {
	const own, main = "seed=5000 runs=1", "seed=1 runs=999 main"
	for _, test := range []struct {
		name     string
		edit     func(*token.Token, *trial.Result, *VerifyOptions)
		expected []string
	}{
		{"schedule", func(*token.Token, *trial.Result, *VerifyOptions) {}, []string{own, main}},
		{"one run", func(_ *token.Token, _ *trial.Result, opts *VerifyOptions) { opts.Runs = 1 }, []string{own}},
		{
			"failing baseline", func(_ *token.Token, baseline *trial.Result, _ *VerifyOptions) { baseline.Outcome = trial.Failed },
			[]string{"seed=0 runs=1", own, main},
		},
		{
			"extra sleep", func(_ *token.Token, baseline *trial.Result, _ *VerifyOptions) {
				baseline.Trace = newSleepTrace(time.Second)
			},
			[]string{own, main, "seed=1 runs=999 stall=2s"},
		},
		{
			"other polluters, one deleted", func(t *token.Token, _ *trial.Result, _ *VerifyOptions) {
				t.Conditions.Before, t.AlsoBefore = []string{"TestA"}, [][]string{{"TestDeleted"}, {"TestB"}}
			},
			[]string{own + " before=[TestA]", own + " before=[TestB]", main + " before=[TestA]"},
		},
		{
			"setting", func(t *token.Token, _ *trial.Result, opts *VerifyOptions) {
				t.Conditions.Settings, opts.Runs = []token.Setting{{Name: "GOMAXPROCS", Value: "2"}}, 1
			},
			[]string{
				own + " [GOMAXPROCS=2]", own + " [GOMAXPROCS=1]", own + " [GOMAXPROCS=16]",
				own + " [GOMAXPROCS=3]", own + " [GOMAXPROCS=64]", own + " [GOMAXPROCS=7]",
			},
		},
		{
			"start time", func(t *token.Token, _ *trial.Result, _ *VerifyOptions) {
				t.Conditions.Instant, t.DependsOnStartTime = 1e18, true
			},
			[]string{own, main + " drift=-1.013070001s", "seed=1 runs=366 drift=24h0m0s"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			failed, opts := newRaceToken(), VerifyOptions{Runs: 1000}
			profile := trial.Profile{
				Target:   trial.Target{Package: &trial.Package{Tests: []string{"TestA", "TestB", trialtest.TestName}}},
				Baseline: &trial.Result{Outcome: trial.Passed},
			}
			test.edit(&failed, profile.Baseline, &opts)
			var got []string
			for _, check := range PlanChecks(failed, profile, opts) {
				got = append(got, formatCheck(check))
			}
			if !slices.Equal(got, test.expected) {
				t.Errorf("got      %q\nexpected %q", got, test.expected)
			}
		})
	}
}
