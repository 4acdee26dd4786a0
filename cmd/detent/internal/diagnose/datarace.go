package diagnose

import (
	"context"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

var (
	// dataRaces searches a few schedules with the race detector.
	dataRaces = Experiment{
		Unit: Unit{"run with -race", "runs with -race"}, Tier: Optional, Weight: 3, MaxRuns: 50,
		Applies: func(s *Subject) bool {
			return s.PassesAlone() && !s.Profile.Target.Package.Setup.Race && (s.Concurrent || len(s.listParallelNeighbors()) > 0)
		},
		RaceBuildTimeout: 8 * time.Second,
		Search:           searchDataRaces,
	}
	// The first build with the race detector compiles the standard library, which takes
	// longer than all other experiments together. So it is put off until most are done.
	dataRacesAfterColdBuild = Experiment{
		Unit: dataRaces.Unit, Tier: Optional, Weight: 1, MaxRuns: dataRaces.MaxRuns, Applies: dataRaces.Applies,
		RaceBuildTimeout: 10 * time.Minute,
		Search:           searchDataRaces,
	}
)

// A raceState says how far the experiments with the race detector have got on a test.
type raceState int

const (
	raceNotBuilt raceState = iota
	raceBuilt
	raceDone
)

// buildWithRace builds tests with the race detector, for at most timeout.
func buildWithRace(ctx context.Context, workers int, tests []*testState, timeout time.Duration) error {
	building, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return trial.ForEach(ctx, workers, tests, func(ctx context.Context, _ int, t *testState) error {
		if t.log.race != raceNotBuilt {
			return nil
		}
		err := t.subject.Profile.Target.Package.Runner.BuildWithRace(building)
		if err == nil {
			t.log.race = raceBuilt
		} else if building.Err() == nil {
			t.log.race = raceDone
			t.log.addFact(Fact{Kind: NotTried, Name: "the race detector", Err: err})
		}
		return context.Cause(ctx)
	})
}

func searchDataRaces(p *Probe) *Explanation {
	if p.log.race != raceBuilt {
		return nil
	}
	p.log.race = raceDone
	subject := *p.Subject
	subject.Profile.Race = true
	p.Subject = &subject

	opts := p.NewSearch(choose.Schedule)
	opts.Conditions.Seed, opts.MinRuns = 0, 2
	opts.MatchFailure = func(r *trial.Result) bool { return r.Failure.Kind == failure.DataRace }
	unexplained := p.log.unexplained
	runs, finding := p.Find(opts)
	p.Count(runs)
	if neighbors := subject.listParallelNeighbors(); finding == nil && len(neighbors) > 0 {
		opts.Conditions.Before, opts.MaxRuns, opts.Deadline = neighbors, 4, p.followUpDeadline(4, time.Hour)
		finding = p.findBesideNeighbors(opts)
	}
	if finding == nil && p.log.unexplained != unexplained { // the detector's report needs no second run
		finding = explore.NewUnreproducedFinding(subject.Profile, p.log.unexplained)
	}
	if finding == nil {
		return nil
	}
	e := explainDataRace(finding.Result.Failure)
	e.Finding = finding
	return e
}

func explainDataRace(f failure.Failure) *Explanation {
	return &Explanation{Cause: Race, Culprits: newCulprits(CulpritSite, trace.AppendUnique(nil, f.Sites...)...)}
}
