package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// AddExploration prints and counts the result of exploring one top-level test and its subtests.
func (v *SearchView) AddExploration(whole *explore.Exploration) {
	if whole.Outcome == trial.Missing {
		v.Tally.Missing++
		return
	}
	id, total := whole.Profile.Target.ID(), *whole
	total.Search.Runs, total.Duration = 0, 0
	var margin *explore.Finding
	if total.Outcome == trial.Failed { // the loop decides that
		total.Outcome, total.Finding = trial.Passed, nil
	}
	for _, e := range append(slices.Clip(whole.Parts), whole) {
		_, severity := classifyFinding(e.Finding)
		setAside := v.isSetAside(severity)
		total.Search.Runs += e.Search.Runs
		total.Duration += e.Duration
		total.Incomplete = total.Incomplete || e.Incomplete
		v.neededTime = max(v.neededTime, e.Duration/time.Duration(max(e.Search.Runs, 1))*explore.MinRuns*time.Duration(v.session.Progress.Tests.Load()))
		switch {
		case setAside:
			margin = e.Finding
		case e.Outcome == trial.Failed && total.Outcome != trial.Failed:
			total.Outcome, total.Finding = trial.Failed, e.Finding
		case e.Search.SkippedRuns > 0 && total.Outcome == trial.Passed:
			total.Outcome = trial.Skipped
		}
		if e.Outcome == trial.Failed && e.Name() != id.Name && !setAside {
			v.addCase(id.Package, e.Name(), results.Failed, v.describeCase(e.Finding))
		}
		v.printOrDefer(setAside, func() {
			v.saveFinding(e.Finding, history.Finding{})
			if !v.opts.JSON && (e != whole || e.Search.Runs > 0 || e.Outcome != trial.Passed) {
				v.printExploration(e)
			} else if v.opts.JSON && e.Name() != id.Name && (e.Outcome == trial.Failed || v.opts.Verbose) {
				v.printExplorationJSON(e, e.Name())
			}
		})
	}
	v.countExploration(&total)
	if margin != nil && total.Outcome != trial.Failed {
		total.Outcome, total.Finding = trial.Failed, margin
	}
	if v.opts.JSON {
		v.withProgressErased(func() { v.printExplorationJSON(&total, id.Name) })
	}
}

func (v *SearchView) countExploration(e *explore.Exploration) {
	status := results.Passed
	switch {
	case e.Outcome == trial.Failed:
		v.Tally.Failed++
		status = results.Failed
	case e.Outcome != trial.Passed:
		v.Tally.Unchecked++
		status = results.Skipped
	case e.Incomplete:
		v.Tally.TimedOut++
		status = results.NotRun
	default:
		v.Tally.Passed++
	}
	v.outcomes[e.Outcome]++
	v.schedules += e.Search.Runs
	id := e.Profile.Target.ID()
	v.addCase(id.Package, id.Name, status, v.describeCase(e.Finding, listExplorationNotes(e)...))
}

func (v *SearchView) printExploration(e *explore.Exploration) {
	id, notes := e.Profile.Target.ID(), listExplorationNotes(e)
	name, schedules := formatTest(id.Package, e.Name()), count(e.Search.Runs, "schedule")
	switch f := e.Finding; {
	case f != nil && f.Reproduced:
		v.printf("FAIL %s, found in %s, with %s\n", name, schedules, describeDecisions(f.Result.Report.Decisions))
		v.printIndented(append([]string{f.Result.Failure.String()}, describeRun(f)...)...)
	case f != nil:
		v.printf("FAIL %s, in %d of %s\n", name, e.Search.UnreproducedCount, schedules)
		v.printIndented(f.Result.Failure.String())
	case e.Outcome == trial.Failed:
		v.printf("FAIL %s\n", name)
	case e.Outcome == trial.Unsupported:
		v.printf("unsupported %s\n", name)
	case e.Incomplete:
		v.printf("incomplete %s, %s\n", name, schedules)
	case e.Outcome == trial.Skipped && (v.opts.Verbose || notes != nil || v.session.Options.Run != "" && id.Name == e.Profile.Target.Test):
		v.printf("skip %s\n", name)
	case !v.opts.Verbose && notes == nil:
	case e.Exhaustive:
		v.printf("ok   %s, %s; no seed can change it\n", name, schedules)
	default:
		v.printf("ok   %s, %s\n", name, schedules)
	}
	v.printIndented(notes...)
	if e.Finding != nil {
		v.printReplayCommand(e.Finding)
		v.printf("\n")
	}
}

// listExplorationNotes says what the outcome alone does not.
func listExplorationNotes(e *explore.Exploration) (notes []string) {
	addIf := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	if e.NotRun != nil {
		return []string{e.NotRun.Error()}
	}
	const seeDiagnose = "; detent diagnose looks for other causes"
	baseline, search, f := e.Profile.Baseline, e.Search, e.Finding
	addIf(baseline.Outcome == trial.NotRun, "TestMain did not run it")
	addIf(e.Profile.Limitation != trial.NoLimitation && e.Outcome == trial.Unsupported, describeLimitation(e.Profile))
	addIf(baseline.Conditions.Mode == token.Bubbles && baseline.Outcome == trial.Passed, "only its own bubbles were explored, as it needs real time")
	addIf(search.Unrepeatable, "it cannot be repeated in one process, so each schedule had its own; detent diagnose says why")
	addIf(search.Fault != "", search.Fault)
	addIf(search.SkippedRuns > 0, "it or a subtest skipped in "+count(search.SkippedRuns, "schedule")+", but not in the default one")
	addIf(e.Incomplete, "time ran out before "+count(explore.MinRuns, "schedule"))
	switch {
	case f == nil:
	case !f.Reproduced:
		notes = append(notes, "the failure did not happen again with the same seed in a fresh process"+seeDiagnose)
		addIf(f.Result.Concurrent, "another process of the package was running; if the tests share a port, file or database, declare a [[group]]")
	case f.Token.DependsOnStartTime:
		notes = append(notes, "it needs the clock to start at "+formatInstant(f.Token.Conditions))
	case baseline.Outcome == trial.Failed:
		addIf(e.Profile.Passing == nil, "it failed under every schedule tried"+seeDiagnose)
	default:
		addIf(len(f.Result.Report.Decisions) == 0, "its first run passed, so the cause is not its schedule"+seeDiagnose)
	}
	return notes
}

func (v *SearchView) printExplorationJSON(e *explore.Exploration, name string) {
	group, severity := classifyFinding(e.Finding)
	id, escapes := e.Profile.Target.ID(), e.Profile.Baseline.Report.Escapes
	if e.Finding != nil {
		escapes = e.Finding.Result.Report.Escapes
	}
	v.printJSON(struct {
		Package   string        `json:"package" redact:"-"`
		Test      string        `json:"test"`
		Outcome   trial.Outcome `json:"outcome" redact:"-"`
		Schedules int           `json:"schedules"`
		FindingJSON
		Exhaustive bool     `json:"exhaustive,omitempty"`
		Incomplete bool     `json:"incomplete,omitempty"`
		Notes      []string `json:"notes,omitempty"`
		Escapes    []string `json:"escapes,omitempty"`
		Seconds    float64  `json:"seconds"`
		RankJSON
	}{
		id.Package, name, e.Outcome, e.Search.Runs, newFindingJSON(e.Finding), e.Exhaustive, e.Incomplete,
		listExplorationNotes(e), describeEscapes(escapes), e.Duration.Round(time.Millisecond).Seconds(), RankJSON{group, severity},
	})
}

// WriteExplorationSummary prints the counts of the explorations that were added.
func (v *SearchView) WriteExplorationSummary() {
	v.printDeferred()
	if v.opts.JSON || len(v.outcomes) == 0 && v.Tally.Missing > 0 {
		return
	}
	v.outcomes[trial.Passed], v.outcomes["incomplete"] = v.Tally.Passed, v.Tally.TimedOut
	var parts []string
	for _, outcome := range []trial.Outcome{trial.Failed, trial.Passed, "incomplete", trial.Skipped, trial.Unsupported} {
		if v.outcomes[outcome] > 0 || outcome == trial.Passed {
			parts = append(parts, fmt.Sprint(v.outcomes[outcome], " ", outcome))
		}
	}
	v.printf("%s; %s in %s\n", strings.Join(parts, ", "), count(v.schedules, "schedule"), v.formatElapsed())
	if v.Tally.TimedOut > 0 {
		v.printf("the search is incomplete; %s\n", suggestBudget(time.Since(v.start)+v.neededTime/time.Duration(v.session.Options.Workers)))
	}
}
