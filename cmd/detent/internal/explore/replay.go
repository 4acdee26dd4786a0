package explore

import (
	"context"
	"time"

	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A Replay is a token's run, made again.
type Replay struct {
	// Result holds the test's output and the run's steps.
	Result *trial.Result
	Status ReplayStatus
	// Tries is above 1 only for a nondeterministic token.
	Tries int
	// Reordering is as for [Finding.Reordering].
	Reordering *trace.Reordering
}

// A ReplayStatus says how a replay compares with the token's run.
type ReplayStatus int

// The statuses. All but the first two mean that the run diverged.
const (
	Reproduced ReplayStatus = iota
	NowPasses
	NotChecked // the test, or the subtest that failed, was skipped or is gone
	OtherFailure
	OtherSteps
)

// RunReplay runs t again, under a debugger if that is not nil.
func RunReplay(ctx context.Context, target trial.Target, t token.Token, debugger *trial.Debugger) (*Replay, error) {
	const maxTries, timeout = 200, 10 * time.Second
	p, err := newTokenProfile(ctx, target, t)
	if err != nil {
		return nil, err
	}
	spec := trial.Spec{Conditions: t.ReplayConditions(), Trace: true, Timeout: t.Timeout, Debugger: debugger}
	replay, deadline := new(Replay), time.Now().Add(timeout)
	for {
		spec.Conditions.Salt = t.Conditions.Salt
		if t.IsUnconfirmed() && replay.Tries == 0 && debugger == nil {
			spec.Conditions.Salt = 0 // the first failure's random bytes may name a row or file that still exists
		}
		if replay.Result, err = p.Run(ctx, spec); err != nil {
			return nil, err
		}
		if replay.Result.Outcome == trial.NotRun {
			return nil, &trial.NotRunError{Test: t.Test, Output: replay.Result.Output}
		}
		replay.Tries++
		replay.Status = compareWithToken(replay.Result, t)
		if replay.Status == Reproduced && debugger == nil && !t.Nondeterministic {
			replay.Reordering, err = Locate(ctx, p, replay.Result)
			return replay, err
		}
		if replay.Status == Reproduced || !t.Nondeterministic || debugger != nil || replay.Tries == maxTries || time.Now().After(deadline) {
			return replay, nil
		}
	}
}

func compareWithToken(r *trial.Result, t token.Token) ReplayStatus {
	switch {
	case r.Outcome == trial.Failed && t.Signature.Matches(r.Failure):
		return Reproduced
	case r.Outcome == trial.Failed || r.Outcome == trial.Unsupported:
		return OtherFailure
	case findUnchecked(r, t) != trial.Passed:
		return NotChecked
	case t.Conditions.Mode == token.Real || r.Report.Hash == t.Hash:
		return NowPasses
	}
	return OtherSteps
}

// findUnchecked returns Skipped or Missing if that is the status in r of the test
// or subtest that failed in t's run, and otherwise Passed.
func findUnchecked(r *trial.Result, t token.Token) trial.Outcome {
	switch {
	case r.Outcome == trial.Skipped || r.Outcome == trial.Missing:
		return r.Outcome
	case t.FailedTest == "" || r.Outcome != trial.Passed:
		return trial.Passed
	}
	status := trial.Missing
	for _, v := range r.Subtests {
		if v.Test == t.FailedTest && status != trial.Passed {
			status = v.Outcome
		}
	}
	return status
}

// newTokenProfile returns a profile, without a baseline, in which to run t. No search
// has checked an unconfirmed token for a state collision, so this does.
func newTokenProfile(ctx context.Context, target trial.Target, t token.Token) (trial.Profile, error) {
	p := trial.Profile{Target: target}
	if t.Conditions.Mode != token.Virtual || !t.IsUnconfirmed() || t.Timeout != 0 {
		return p, nil
	}
	baseline, err := p.Run(ctx, trial.Spec{Conditions: token.Conditions{Salt: trial.NewSalt()}})
	if err != nil {
		return p, err
	}
	measured, err := trial.Profile{Target: target, Baseline: baseline}.DetectStateCollision(ctx)
	p.FreeDraws = measured.FreeDraws
	return p, err
}
