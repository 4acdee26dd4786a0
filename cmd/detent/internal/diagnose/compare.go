package diagnose

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A Side is one of the two sets of conditions in a comparison.
type Side struct {
	Conditions token.Conditions
	// Decisions lists those that its forcing makes.
	Decisions []wire.Decision
	// Inherited holds the unchanged values of the settings that the other side changes.
	Inherited []token.Setting
	// HiddenFiles lists the files that the test runs without.
	HiddenFiles []string
	// Siblings lists the other subtests that run, if the comparison varies that.
	Siblings []string
	subtests []string // all that are selected, the victim last
	// FailureCount counts the runs that had the failure.
	FailureCount int
}

// apply returns p with the side's files and subtests.
func (s Side) apply(p trial.Profile) trial.Profile {
	p.HiddenFiles = s.HiddenFiles
	if s.subtests != nil {
		p.Target = p.Target.Select(s.subtests...)
	}
	return p
}

// A Comparison counts how often one failure happened under two sets of conditions.
type Comparison struct {
	// Pairs counts the pairs of runs, one on each side.
	Pairs            int
	Failing, Control Side

	failed *trial.Result // the latest failure on the failing side
}

// The stopping rule has two ways to accept a comparison. If the sides make no
// difference, each accepts at most once in 4,096 comparisons, however long they go
// on, so together they accept less than once in 2,000.
const (
	// unanimousPairs that all fail on one side only are enough: each has a probability of at most 1/4.
	unanimousPairs = 6
	// minLikelihoodRatio is the threshold of a sequential sign test on the pairs whose
	// runs differ (Ville's inequality). Its alternative is that such a pair fails on
	// the failing side with probability signTestBias.
	minLikelihoodRatio = 4096
	signTestBias       = 0.95

	minPairs = 3
	maxPairs = 150
)

// A stoppingRule decides from the pairs so far whether a failure follows one side.
type stoppingRule struct {
	// pairs counts all pairs, favorable those that failed only on the failing side,
	// and unfavorable those that failed only on the control side.
	pairs, favorable, unfavorable int
}

func (r *stoppingRule) add(failingFailed, controlFailed bool) {
	r.pairs++
	if failingFailed && !controlFailed {
		r.favorable++
	} else if controlFailed && !failingFailed {
		r.unfavorable++
	}
}

// accepts assumes independent runs only if independent is set.
func (r stoppingRule) accepts(independent bool) bool {
	ratio := math.Pow(2*signTestBias, float64(r.favorable)) * math.Pow(2*(1-signTestBias), float64(r.unfavorable))
	return independent && r.pairs == unanimousPairs && r.favorable == r.pairs || ratio >= minLikelihoodRatio
}

// CompareWithBaseline compares changed, under which the run opposite had the opposite
// outcome to the baseline's, with unchanged. Whichever failed is the failing side.
func (p *Probe) CompareWithBaseline(changed, unchanged Side, opposite *trial.Result) *Comparison {
	if p.Subject.FailsAlone() {
		return p.Compare(unchanged, changed, p.Subject.Profile.Baseline)
	}
	return p.Compare(changed, unchanged, opposite)
}

// Compare runs the test on two sides in turn. It returns nil unless the failure of
// the run seen follows the failing side.
func (p *Probe) Compare(failing, control Side, seen *trial.Result) *Comparison {
	profile := p.Subject.Profile
	failing.HiddenFiles = slices.Concat(profile.HiddenFiles, failing.HiddenFiles)
	control.HiddenFiles = slices.Concat(profile.HiddenFiles, control.HiddenFiles)
	c := &Comparison{Failing: failing, Control: control}
	spec := trial.Spec{Exclusive: true}
	if seen.Failure.Kind == failure.Hang {
		spec.Timeout = profile.HangTimeout()
	}
	var rule stoppingRule
	var failed [2]*trial.Result
	for !p.shouldAbandon(c, rule) {
		var pair [2]bool
		// A random side goes first, so that a failure that comes in a rhythm favors neither.
		for _, index := range rand.Perm(2) {
			side := []*Side{&c.Failing, &c.Control}[index]
			spec.Conditions = side.Conditions
			r := p.runProfile(p.ctx, side.apply(profile), spec)
			if r.Outcome != trial.Passed && r.Outcome != trial.Failed {
				return nil // a test that did not run has not passed
			}
			if pair[index] = r.Reproduces(seen.Failure); pair[index] {
				side.FailureCount++
				failed[index] = r
			}
		}
		rule.add(pair[0], pair[1])
		c.Pairs, c.failed = rule.pairs, failed[0]
		if rule.accepts(p.log.unexplained == nil) {
			return c
		}
	}
	switch {
	case p.Subject.FailsAlone():
	case c.Control.FailureCount == c.Pairs && control.Conditions.Instant != 0: // such as a certificate that has expired by then
	case failed[0] != nil || failed[1] != nil:
		p.RecordUnexplainedFailure(cmp.Or(failed[1], failed[0]))
	default:
		p.recordUnconfirmed(seen)
	}
	return nil
}

// shouldAbandon reports whether more pairs are unlikely to be accepted, or there is no time for them.
func (p *Probe) shouldAbandon(c *Comparison, rule stoppingRule) bool {
	failing, control := c.Failing.FailureCount, c.Control.FailureCount
	switch {
	case c.Pairs < minPairs || rule.favorable == c.Pairs: // worth finishing even after the deadline
		return false
	case failing == 0 && !c.Failing.Conditions.Load, control >= minPairs && 2*control > failing, c.Pairs == maxPairs:
		return true
	}
	return time.Now().After(p.FollowUpDeadline) || c.Pairs >= 3*unanimousPairs && time.Now().After(p.Deadline)
}

// recordUnconfirmed records a failure that an experiment saw once, and could not trace to its factor.
func (p *Probe) recordUnconfirmed(seen *trial.Result) {
	if seen.Conditions.Mode != token.Real && p.RunSpec(trial.Spec{Conditions: seen.Conditions, Exclusive: true}).Reproduces(seen.Failure) {
		p.log.addFact(Fact{Kind: OnlyOnVirtualTime, Name: seen.Failure.String()})
	} else {
		p.RecordUnexplainedFailure(seen)
	}
}
