package diagnose

import (
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
)

// An Experiment varies one factor.
type Experiment struct {
	Unit Unit
	Tier Tier
	// Applies reports whether the factor can matter to a test.
	Applies func(*Subject) bool
	// Weight is its share of the remaining time, and MaxRuns bounds its searches.
	Weight, MaxRuns int
	// Forces, if not 0, lists the kinds of choice that it varies. It is then made on each
	// subtest too, and its weight follows whether the baseline offers such choices.
	Forces choose.Kind
	// RaceBuildTimeout, if not 0, is how long to wait first for a build with the race
	// detector. That time is outside the budget.
	RaceBuildTimeout time.Duration
	// Search looks for conditions whose outcome is the opposite of the baseline's,
	// and confirms them with [Probe.Compare]. It returns nil if it finds none.
	Search func(*Probe) *Explanation
}

// A Tier says when an experiment is made.
type Tier int

// The tiers.
const (
	// Essential experiments must complete before a test counts as checked. One that
	// runs out of time is repeated with a larger share before any other tier starts.
	Essential Tier = iota
	Optional
	// Thorough experiments are made only if at most maxThoroughTests are selected.
	Thorough
)

const maxThoroughTests = 5

// experiments go from cheap to expensive. Among equals, causes that need no bad luck
// come first: they are the likelier reason for the failure that a person saw. The
// calendar precedes the settings because a time zone also changes the date.
var experiments = []Experiment{
	passingSeed,
	existingFiles,
	latency.forcing(choose.Everything),
	siblingOrder,
	repetition,
	loggedTime,
	calendar,
	virtualOrder,
	builtinSettings,
	namedVariables,
	draws.forcing(choose.Draws | choose.Start),
	schedules.forcing(choose.Schedule),
	parallelNeighbors,
	targetedStalls,
	stalls.forcing(choose.Stall),
	longTargetedStalls,
	parallelLimit,
	boundaryTimes,
	roundReadings,
	slowRealTime,
	dataRaces.forcing(choose.Schedule),
	draws.forcing(choose.Draws|choose.Start).extend(2, 20_000),
	clockSeeds,
	schedules.forcing(choose.Schedule).extend(2, 20_000),
	realTimeOrder,
	rarePasses,
	longStalls.forcing(choose.Stall),
	dataRacesAfterColdBuild,
	allChoices.forcing(choose.Everything),
	realTime,
	clockSeeds.extend(6, 20_000),
}

func (x Experiment) forcing(kinds choose.Kind) Experiment {
	x.Forces = kinds
	return x
}

// weigh returns the experiment's claim on the time for one test, given what its baseline showed.
func (x Experiment) weigh(s *Subject) float64 {
	switch weight := float64(x.Weight); {
	case x.Forces == 0:
		return weight
	case s.Profile.IsIndependentOf(x.Forces):
		return weight / 10
	case x.Forces == choose.Schedule && x.Tier == Essential: // most real flaky tests are races
		return 4 * weight
	default:
		return weight
	}
}

// extend returns a longer search of the same kind.
func (x Experiment) extend(weight, maxRuns int) Experiment {
	x.Tier, x.Weight, x.MaxRuns = Thorough, weight, maxRuns
	return x
}
