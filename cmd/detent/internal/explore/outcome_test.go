package explore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/trial"
	"github.com/detent/detent/cmd/detent/internal/trial/trialtest"
)

func exploreInBubble(t *testing.T, target trial.Target, opts Options) (result *Exploration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		if err := Explore(t.Context(), []trial.Target{target}, 1, opts, new(trial.Progress), func(e *Exploration) { result = e }); err != nil {
			t.Fatal(err)
		}
	})
	return result
}

func TestSingleFailureFailsExploration(t *testing.T) {
	const scheduleCount = 50
	for _, offered := range []choose.Kind{0, choose.Schedule, choose.Everything} {
		for index := range scheduleCount {
			runner := &trialtest.Runner{Offered: offered, Test: trialtest.FailOnce(index)}
			e := exploreInBubble(t, runner.NewTarget(t.TempDir()), Options{Schedules: scheduleCount})
			if e.Outcome != trial.Failed || e.Finding == nil || e.Finding.Reproduced {
				t.Errorf("Offered = %b, run %d fails: got %s with finding %v, expected failed with an unreproduced finding", offered, index, e.Outcome, e.Finding)
			}
		}
	}
}

func TestExplorationIsIncompleteAfterTimeout(t *testing.T) {
	runner := &trialtest.Runner{Offered: choose.Schedule, RunDuration: time.Second, Test: trialtest.Pass}
	for budget, expected := range map[time.Duration]bool{time.Nanosecond: true, 3 * time.Second: true, time.Minute: false, 0: false} {
		if e := exploreInBubble(t, runner.NewTarget(t.TempDir()), Options{For: budget}); e.Outcome != trial.Passed || e.Incomplete != expected {
			t.Errorf("For = %v: got %s with Incomplete = %t, expected passed and %t", budget, e.Outcome, e.Incomplete, expected)
		}
	}
}

// A slowScheduleRunner takes duration under seed 1, and is stopped as hung if its timeout is shorter.
type slowScheduleRunner struct {
	trial.Runner
	duration time.Duration
}

func (r slowScheduleRunner) Run(ctx context.Context, spec trial.Spec) (*trial.Result, error) {
	result, err := r.Runner.Run(ctx, spec)
	if err != nil || spec.Conditions.Seed != 1 {
		return result, err
	}
	result.Duration = min(r.duration, spec.Timeout)
	time.Sleep(result.Duration)
	if r.duration > spec.Timeout {
		result.Outcome, result.Failure, result.Report.Hung = trial.Failed, failure.Failure{Kind: failure.Hang}, true
	}
	return result, nil
}

func TestSlowScheduleIsNotHang(t *testing.T) {
	for duration, expected := range map[time.Duration]trial.Outcome{2500 * time.Millisecond: trial.Passed, 24 * time.Hour: trial.Failed} {
		runner := &trialtest.Runner{Offered: choose.Schedule, Test: trialtest.Pass}
		target := runner.NewTarget(t.TempDir())
		target.Package.Runner = slowScheduleRunner{runner, duration}
		if e := exploreInBubble(t, target, Options{Seed: 1, Schedules: 1}); e.Outcome != expected {
			t.Errorf("the schedule takes %v: got %s, expected %s", duration, e.Outcome, expected)
		}
	}
}
