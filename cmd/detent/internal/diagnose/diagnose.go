// Package diagnose finds out why a test is flaky, by experiment.
//
// A cause is named only when changing that one thing has made the same failure
// appear and disappear. A failure that no experiment controls is Unknown.
//
// [Run] is the driver: it owns the time budget, and makes the token. Each factor
// that may be varied has a file, and an entry in the list of experiments.
package diagnose

import (
	"time"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A Cause is what a failure follows.
type Cause string

// The causes.
const (
	Order       Cause = "order"       // which tests ran before, the test itself included
	Time        Cause = "time"        // a stall, or the time at which the test starts
	Race        Cause = "race"        // the interleaving under an ideal clock, or a data race
	Random      Cause = "random"      // map order or random draws
	Environment Cause = "environment" // a time zone, a variable, the cores, the user, a file
	Broken      Cause = "broken"      // nothing: it always fails
	Unknown     Cause = "unknown"     // seen, but no experiment controls it
	None        Cause = "none"        // no failure was seen
)

// IsExplained reports whether c names something that controls a failure.
func (c Cause) IsExplained() bool { return c != None && c != Unknown && c != Broken }

// DefaultStall is the longest stall that a correct test is expected to survive.
const DefaultStall = 100 * time.Millisecond

// Options bound a diagnosis.
type Options struct {
	// For is the time for all tests together, builds apart, and is used up unless
	// each has a cause. If it is 0, there is a standard set of experiments,
	// cut short after about a minute, or a second a test if that is more.
	For time.Duration
	// Stall bounds the sum of a run's stalls. If it is 0 there are none.
	Stall time.Duration
	// ExtendStall allows longer stalls too, as long as an interval that the test itself waits for.
	ExtendStall bool
	// All goes on past a test's first cause, and reports each other one too.
	All bool
	// Consent lists the variables to vary, beyond the built-in settings.
	Consent token.Consent

	goal *logGoal // set by [Reproduce]
}

// An Explanation is what one experiment found.
type Explanation struct {
	Cause    Cause
	Culprits []Culprit
	// Comparisons show that the failure follows the cause. The token is for the first.
	Comparisons []*Comparison
	Facts       []Fact
	// Stall is the sum of the stalls that the failure needs. It is 0 for one that happens under an ideal clock.
	Stall time.Duration
	// Finding is the failure and its token. If an experiment leaves it nil, the driver makes it.
	Finding *explore.Finding
}

// A Diagnosis is what the experiments showed about one test.
type Diagnosis struct {
	Profile trial.Profile
	// Its Finding is nil if the test never ran or never failed.
	Explanation

	// The rest is set only if the cause is not explained.

	// Tried counts the runs of the experiments that found nothing.
	Tried []Attempt
	// TimedOut lists the experiments for which time ran out.
	TimedOut []Unit
	// Variables lists those that the test reads and that were not varied.
	Variables []string
	// These are set only for the cause None. Unchecked is true if the test was skipped
	// or could not run under the engine.
	Unchecked, EssentialTimedOut bool
}

// ID returns the identity of the subtest that failed, or else of the test or subtest that was diagnosed.
func (d *Diagnosis) ID() framework.TestID {
	id := d.Profile.Target.ID()
	if d.Finding != nil && d.Finding.Token.FailedTest != "" {
		id.Name = d.Finding.Token.FailedTest
	}
	return id
}

// A Unit names what an experiment counts, such as a schedule.
type Unit struct{ Singular, Plural string }

// An Attempt counts the units of one kind that found nothing.
type Attempt struct {
	Unit  Unit
	Count int
}

// A Culprit is one thing to change.
type Culprit struct {
	Kind  CulpritKind
	Value string
}

// A CulpritKind says what a culprit's Value is.
type CulpritKind int

// The kinds of culprit.
const (
	CulpritTest    CulpritKind = iota // a test's name
	CulpritSite                       // a file:line
	CulpritSetting                    // NAME=value
	CulpritFile                       // a path
)

// maxCulprits is the most lines that an explanation names. The best is first.
const maxCulprits = 3

func newCulprits(kind CulpritKind, values ...string) (culprits []Culprit) {
	if kind == CulpritSite {
		values = values[:min(len(values), maxCulprits)]
	}
	for _, value := range values {
		culprits = append(culprits, Culprit{kind, value})
	}
	return culprits
}

// A Fact is an observation other than a comparison. Its Kind says which fields are set.
type Fact struct {
	Kind             FactKind
	Name, Test, Site string
	Err              error
}

// A FactKind is a kind of [Fact].
type FactKind int

// The kinds of fact.
const (
	SharedVariable    FactKind = iota // the test reads Name, which is all that Test changes, at Site
	LeftoverFile                      // the test reads the file Name, which a run created
	ClockSeedsRandom                  // the start time matters because it seeds a generator
	OnlyOnVirtualTime                 // the failure Name repeats on virtual time, but not on real time
	SkippedWhenForced                 // the test skips under some schedules
	NotTried                          // the experiment Name could not be made, because of Err
)
