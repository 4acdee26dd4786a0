package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/diagnose"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

func isDataRace(d *diagnose.Diagnosis) bool {
	return d.Finding != nil && d.Finding.Result.Failure.Kind == failure.DataRace
}

// describeRaceRemedy says how to rule out the failing order of r.
func describeRaceRemedy(r *trace.Reordering) string {
	early, late := describeActor(r.Early), describeActor(r.Late)
	var remedy string
	switch {
	case r.Previous != nil && r.Early.Goroutine.IsTest:
		remedy = fmt.Sprintf("Make %s atomic, or have the test wait for the second before it %s", formatWindow(r), describeAction(r.Early))
	case r.Previous != nil && !r.Late.Goroutine.IsTest:
		remedy = fmt.Sprintf("Hold one lock across %s, so that no other goroutine runs between them", formatWindow(r))
	case r.Early.Goroutine.IsTest:
		remedy = fmt.Sprintf("Before%s, wait on a channel, a WaitGroup or a condition until %s %s", strings.TrimPrefix(formatSite(r.Early.Site), " at"), late, describeAction(r.Late))
	default:
		remedy = fmt.Sprintf("Block %s until %s %s, or have the test accept either order", early, late, describeAction(r.Late))
	}
	return remedy + ". A sleep only hides the failure."
}

// formatWindow names the two calls that must be atomic.
func formatWindow(r *trace.Reordering) string {
	if r.Previous.Site == r.Late.Site {
		return "the two calls" + formatSite(r.Late.Site)
	}
	return "the calls" + formatSite(r.Previous.Site) + " and" + formatSite(r.Late.Site)
}

// selectRemedy returns the usual fix for a diagnosis.
func selectRemedy(d *diagnose.Diagnosis) string {
	hasCulprit := func(kind diagnose.CulpritKind, prefix string) bool {
		return slices.ContainsFunc(d.Culprits, func(c diagnose.Culprit) bool { return c.Kind == kind && strings.HasPrefix(c.Value, prefix) })
	}
	// comparesDecisions reports whether either side of a comparison forces the given kinds of choice.
	comparesDecisions := func(kinds choose.Kind) bool {
		return slices.ContainsFunc(d.Comparisons, func(c *diagnose.Comparison) bool {
			return trace.CountDecisions(slices.Concat(c.Failing.Decisions, c.Control.Decisions), kinds) > 0
		})
	}
	const waitForEvent = "wait for the event that the test assumes has happened. A sleep only hides the failure."
	if comparesDecisions(choose.Delay) && !isDataRace(d) {
		return "Wait until the delayed call has returned before using its result, and give calls to a service or child process a timeout of seconds. A longer sleep only makes the failure rarer."
	}
	switch d.Cause {
	case diagnose.Order:
		switch failing := d.Comparisons[0].Failing.Conditions; {
		case comparesDecisions(choose.Random):
			return "Have each spec create its own state in BeforeEach, and restore what it changes with DeferCleanup. Specs that depend on each other belong in one Ordered container."
		case d.Comparisons[0].Failing.Siblings != nil:
		case failing.Count > 1 && d.Comparisons[0].Control.Siblings == nil:
			return "Have the test create its own state, or restore what it changes with t.Cleanup."
		case failing.Before == nil:
			return "Move the setup that the test depends on into the test itself, or into a helper that both tests call."
		}
		return "Have the culprit restore what it changes, with t.Cleanup, t.Setenv or t.TempDir; better, give each test its own copy of the state."
	case diagnose.Race:
		if isDataRace(d) {
			return "Guard both accesses with one lock, or order them with a channel."
		}
		if d.Finding != nil && d.Finding.Reordering != nil && d.Finding.Reordering.Early != nil {
			return describeRaceRemedy(d.Finding.Reordering)
		}
		return "Hold one lock across the operations that must be atomic, or " + waitForEvent
	case diagnose.Time:
		if c := d.Comparisons[0]; c.Failing.Conditions.Instant != c.Control.Conditions.Instant {
			return "Read the clock once and pass the time along, or fix the clock with detent.Run."
		}
		if d.Finding != nil && d.Finding.Reordering != nil && d.Finding.Reordering.Expired != nil {
			if r := d.Finding.Reordering; !r.Late.Goroutine.IsTest {
				return fmt.Sprintf("Instead of the duration%s, wait until %s %s, or run the test on virtual time with detent.Run. A longer duration only makes the failure rarer.",
					formatSite(r.Expired.Site), describeActor(r.Late), describeAction(r.Late))
			}
		}
		return "Wait for the event rather than for a duration, or run the test on virtual time with detent.Run. A longer sleep only makes the failure rarer."
	case diagnose.Random:
		if comparesDecisions(choose.MapOrder) {
			return "Sort the keys, or compare without regard to order."
		}
		return "Give the code a seeded source, such as t.Rand(), or assert what holds for every random value."
	case diagnose.Environment:
		switch {
		case hasCulprit(diagnose.CulpritFile, ""):
			return "Have the test work in a directory of its own, with t.TempDir or t.Chdir."
		case hasCulprit(diagnose.CulpritSetting, "-parallel="):
			return "Do not rely on how many parallel tests run at once: use goroutines for those that wait for each other, and give each test its own resources."
		case hasCulprit(diagnose.CulpritSetting, "TZ="):
			return "Name the time zone in the code or the test, with UTC() or In()."
		}
		return "Have the test set what it needs, as with t.Setenv, or skip where it cannot apply."
	case diagnose.Broken:
		if d.Profile.Baseline.Outcome == trial.Failed {
			return "It is not flaky: fix the test or the code."
		}
	case diagnose.Unknown:
		return "Look for what no seed controls: random values in TestMain, files, the network, other processes. A larger -for may find more."
	}
	return ""
}
