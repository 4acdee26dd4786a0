package trial

import (
	"cmp"
	"context"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/token"
)

// DetectStateCollision handles a correct test that derives a persistent key, such
// as a row's or a file's name, from a random draw or the time. When the engine
// repeats a run it repeats the key, and the failure that follows is not the test's.
//
// It repeats a virtual run of p's that passed. If the test then fails only because
// its draws are repeated, the returned profile has FreeDraws. If it needs real time
// too, its baseline is a run there.
func (p Profile) DetectStateCollision(ctx context.Context) (_ Profile, err error) {
	passed := cmp.Or(p.Passing, p.Baseline)
	isConstant := passed.Report.Offered&(choose.Random|choose.Start) == 0 && len(passed.Report.Startup) == 0
	if passed.Outcome != Passed || passed.Conditions.Mode != token.Virtual || passed.Conditions.FreeDraws || isConstant {
		return p, nil
	}
	spec := Spec{Conditions: passed.Conditions, ListInputs: true}
	c := &spec.Conditions
	c.Instant = passed.Report.Instant
	if passed.Duration < time.Second && !p.NeedsReset() {
		c.Count = max(c.Count, 2) // for a key that lasts as long as the process
	}
	// runTwice reports whether two processes in turn have the outcome, and returns the last that did.
	runTwice := func(expected Outcome) (last *Result, both bool) {
		for range 2 {
			var r *Result
			r, err = Profile{Target: p.Target, Baseline: passed}.Run(ctx, spec)
			if err != nil || r.Outcome != expected {
				return last, false
			}
			last, spec.Exclusive = r, true
		}
		return last, true
	}
	failed, alwaysFails := runTwice(Failed)
	if !alwaysFails {
		p.Unreproduced = cmp.Or(p.Unreproduced, failed)
		return p, err
	}
	c.FreeDraws = true
	_, p.FreeDraws = runTwice(Passed)
	if p.FreeDraws || err != nil || failed.Report.Runs > 1 { // if only the second run fails, a search gives each its own process
		return p, err
	}
	c.Mode, c.Forcing, c.Instant, c.Count = token.Real, choose.Forcing{}, 0, passed.Conditions.Count
	if plain, alwaysPasses := runTwice(Passed); alwaysPasses {
		p = Profile{Target: p.Target, Baseline: plain, Limitation: StateCollision, FreeDraws: true, Unreproduced: p.Unreproduced}
	} else {
		p.Unreproduced = cmp.Or(p.Unreproduced, failed)
	}
	return p, err
}
