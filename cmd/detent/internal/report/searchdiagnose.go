package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/diagnose"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/english"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// diagnosisJSON is a diagnosis in words.
type diagnosisJSON struct {
	Package  string         `json:"package" redact:"-"`
	Test     string         `json:"test"`
	Cause    diagnose.Cause `json:"cause" redact:"-"`
	Culprits []string       `json:"culprits"`
	FindingJSON
	LogJSON
	Evidence   []string `json:"evidence,omitempty"`
	Tried      []string `json:"tried,omitempty"`
	Variables  []string `json:"variables,omitempty"`
	Remedy     string   `json:"remedy,omitempty"`
	Incomplete bool     `json:"incomplete,omitempty"`
	RankJSON
}

// AddDiagnosis prints and counts one diagnosis.
func (v *SearchView) AddDiagnosis(d *diagnose.Diagnosis) {
	const essentialRuns = 400 // about what the essential experiments take, at the least
	id, top := d.ID(), d.Profile.Target.ID().TopLevel()
	group, severity := classifyDiagnosis(d)
	setAside, isFirstOfTest := v.isSetAside(severity), !v.failed[top]
	v.neededTime += essentialRuns * d.Profile.Baseline.Duration
	status := results.Passed
	switch {
	case d.Cause == diagnose.None && d.Profile.Baseline.Outcome == trial.Missing:
		v.Tally.Missing++
		return
	case d.Cause == diagnose.None && !isFirstOfTest: // a subtest failed
		return
	case d.Cause != diagnose.None:
		v.failed[top] = true
		if !setAside {
			v.counted[top], status = true, results.Failed
			v.Tally.Failed = len(v.counted)
		}
	case d.EssentialTimedOut:
		v.Tally.TimedOut++
		status = results.NotRun
	case d.Unchecked:
		v.Tally.Unchecked++
		status = results.Skipped
	}
	if status == results.Passed {
		v.Tally.Passed++
	}
	text := diagnosisJSON{
		Package: id.Package, Test: id.Name, Cause: d.Cause, Culprits: []string{}, FindingJSON: newFindingJSON(d.Finding), LogJSON: v.log,
		Evidence: listEvidence(d), Variables: d.Variables, Remedy: selectRemedy(d), Incomplete: len(d.TimedOut) > 0,
	}
	for _, culprit := range d.Culprits {
		text.Culprits = append(text.Culprits, formatCulprit(culprit))
	}
	for _, a := range d.Tried {
		text.Tried = append(text.Tried, english.Plural(a.Count, a.Unit.Singular, a.Unit.Plural))
	}
	text.RankJSON = RankJSON{group, severity}
	v.addCase(id.Package, id.Name, status, v.describeCase(d.Finding, slices.Concat(text.Culprits, text.Evidence)...))
	v.printOrDefer(setAside, func() {
		v.saveFinding(d.Finding, history.Finding{Cause: string(d.Cause), Culprits: text.Culprits, Remedy: text.Remedy})
		switch {
		case v.opts.JSON:
			if id != top && isFirstOfTest { // the top-level test keeps its object
				parent := text
				parent.Test = top.Name
				v.printJSON(parent)
			}
			v.printJSON(text)
		case d.Cause != diagnose.None || v.opts.Verbose || v.session.Options.Run != "" || len(v.session.Targets) == 1:
			v.printDiagnosis(d, text)
		}
	})
}

func (v *SearchView) printDiagnosis(d *diagnose.Diagnosis, text diagnosisJSON) {
	v.printf("%s\n", formatTest(text.Package, text.Test))
	printField := func(label string, paragraphs ...string) {
		for line := range strings.Lines(strings.Join(paragraphs, "\n")) {
			v.printf("    %-10s%s\n", label, strings.TrimSuffix(line, "\n"))
			label = ""
		}
	}
	printField("log", text.describe(d.Cause))
	if first := v.groups[text.Group]; first != "" && v.session.Options.Run == "" && d.Finding != nil {
		local, portable := v.formatCommands("replay", d.Finding.Token)
		printField("cause", string(d.Cause)+", with the same root cause as "+first)
		printField("failure", text.Failure)
		printField("replay", cmp.Or(local, portable))
		v.printf("\n")
		return
	}
	v.groups[text.Group] = text.Test
	switch {
	case d.Unchecked || d.EssentialTimedOut:
		printField("cause", "none: no failure was seen, but the test was not fully checked")
	case d.Cause == diagnose.None:
		printField("cause", "none: no failure was seen")
	default:
		printField("cause", string(d.Cause))
	}
	printField("culprit", text.Culprits...)
	printField("source", v.quoteSource(listCulpritSites(d))...)
	printField("failure", text.Failure)
	printField("evidence", text.Evidence...)
	if d.Finding != nil {
		printField("order", formatOrders(d.Finding.Reordering))
	}
	printField("tried", text.Tried...)
	if len(d.Variables) > 0 {
		printField("not tried", "the test reads "+english.List(d.Variables)+"; if one is safe to set and unset, name it with -vary")
	}
	printField("remedy", text.Remedy)
	if d.Finding != nil {
		printField("escapes", describeEscapes(d.Finding.Result.Report.Escapes)...)
		local, portable := v.formatCommands("replay", d.Finding.Token)
		printField("replay", cmp.Or(local, portable))
		if local != "" {
			printField("portable", portable)
		}
	}
	v.printf("\n")
}

// WriteDiagnosisSummary prints the counts of the diagnoses that were added.
func (v *SearchView) WriteDiagnosisSummary() {
	v.printDeferred()
	progress, testCount := &v.session.Progress, v.Tally.Failed+v.Tally.Passed+v.Tally.Unchecked+v.Tally.TimedOut
	if v.opts.JSON || testCount == 0 {
		return
	}
	v.printf("%d of %s failed; %s in %s and %s\n", v.Tally.Failed, count(testCount, "test"),
		english.Plural(progress.Runs.Load(), "run", "runs"), english.Plural(progress.Processes.Load(), "process", "processes"), v.formatElapsed())
	if v.Tally.Unchecked > 0 {
		v.printf("%s skipped or ran only on real time, and so could not be checked\n", count(v.Tally.Unchecked, "test"))
	}
	if v.Tally.TimedOut > 0 {
		v.printf("time ran out before the essential experiments on %s; %s\n", count(v.Tally.TimedOut, "test"),
			suggestBudget(2*time.Since(v.start)+v.neededTime))
	}
}

func listCulpritSites(d *diagnose.Diagnosis) (sites []string) {
	for _, c := range d.Culprits {
		if c.Kind == diagnose.CulpritSite {
			sites = append(sites, c.Value)
		}
	}
	return sites
}

func formatCulprit(c diagnose.Culprit) string {
	switch c.Kind {
	case diagnose.CulpritSite:
		return shortenPath(c.Value)
	case diagnose.CulpritFile:
		return "file=" + shortenPath(c.Value)
	}
	return c.Value
}

// listEvidence returns a sentence for each thing that was seen.
func listEvidence(d *diagnose.Diagnosis) (evidence []string) {
	addIf := func(applies bool, sentence string) {
		if applies && sentence != "" {
			evidence = append(evidence, sentence)
		}
	}
	baseline := d.Profile.Baseline
	for _, c := range d.Comparisons {
		evidence = append(evidence, fmt.Sprintf("it failed %d of %d runs %s, and %d of %[2]d %[5]s",
			c.Failing.FailureCount, c.Pairs, describeSide(c.Failing, c.Control), c.Control.FailureCount, describeSide(c.Control, c.Failing)))
		addIf(c.Failing.Conditions.Load, "on real time detent cannot see which wait timed out, so the culprit is the line that failed")
	}
	if f := d.Finding; f != nil && d.Cause.IsExplained() {
		c := f.Token.Conditions
		addIf(isDataRace(d), "the race detector reports a data race")
		addIf(d.Cause != diagnose.Order && len(c.Before) > 0, "it runs in parallel with "+english.List(c.Before))
		if formatOrders(f.Reordering) == "" || d.Cause == diagnose.Time {
			evidence = append(evidence, describeForcedSteps(f.Result.Trace)...)
		}
		evidence = append(evidence, describeReordering(f)...)
		addIf(c.SumStalls() > 0 && c.Vary != choose.Delay, fmt.Sprint("the smallest stall that fails there is ", c.SumStalls()))
	}
	switch {
	case d.Cause.IsExplained():
	case baseline.Outcome == trial.NotRun && !baseline.ExitedZero:
		addIf(true, (&trial.NotRunError{Test: d.Profile.Target.Test, Output: baseline.Output}).Error())
	case d.Cause == diagnose.Broken:
		addIf(true, "it failed every time, whatever was varied")
	case d.Cause == diagnose.Unknown && baseline.Outcome == trial.Failed:
		addIf(true, "it fails when run alone, and no experiment showed what makes it pass")
	case d.Cause == diagnose.Unknown:
		addIf(true, "it failed and passed under the same conditions, and nothing that detent varies made a difference")
	case baseline.Outcome != trial.Passed:
		addIf(true, "it is skipped, so nothing was tried")
	}
	addIf(!d.Cause.IsExplained() && d.Profile.Limitation != trial.NoLimitation, "it was run on real time only, because "+describeLimitation(d.Profile))
	for _, fact := range d.Facts {
		addIf(true, describeFact(fact))
	}
	var timedOut []string
	for _, unit := range d.TimedOut {
		timedOut = append(timedOut, unit.Plural)
	}
	addIf(timedOut != nil, "time ran out for "+english.List(timedOut)+"; a larger -for gives more")
	return evidence
}

// describeSide completes "it failed N runs ..." with the ways in which side differs from other.
func describeSide(side, other diagnose.Side) string {
	var parts []string
	addIf := func(differs bool, text string) {
		if differs {
			parts = append(parts, text)
		}
	}
	a, b := side.Conditions, other.Conditions
	if !slices.Equal(a.Before, b.Before) {
		addIf(len(a.Before) == 0, "alone")
		addIf(len(a.Before) > 0, "after "+english.List(a.Before))
	}
	addIf(side.Siblings != nil, "after "+english.List(side.Siblings))
	addIf(other.Siblings != nil, "alone")
	addIf(a.Count != b.Count, fmt.Sprint("with -count=", max(a.Count, 1)))
	addIf(a.Parallel != b.Parallel && a.Parallel > 0, fmt.Sprint("with -parallel=", a.Parallel))
	addIf(a.Parallel != b.Parallel && a.Parallel == 0, "with the default -parallel")
	if side.Inherited != nil || other.Inherited != nil {
		var settings []string
		for _, s := range side.ListSettings() {
			settings = append(settings, s.String())
		}
		parts = append(parts, "with "+english.List(settings))
	}
	addIf(a.Instant != b.Instant, "starting at "+formatInstant(a))
	addIf(a.Load, "on real time under CPU load, with pauses of up to "+time.Duration(a.Stall).String())
	addIf(b.Load, "without load")
	addIf(len(side.Decisions) > 0, "with "+describeDecisions(side.Decisions))
	addIf(len(other.Decisions) > 0, "with nothing forced")
	for _, path := range slices.Concat(side.HiddenFiles, other.HiddenFiles) {
		addIf(!slices.Contains(side.HiddenFiles, path), "with the file "+shortenPath(path)+", which is there now")
		addIf(!slices.Contains(other.HiddenFiles, path), "without it")
	}
	return strings.Join(parts, " ")
}

func describeFact(f diagnose.Fact) string {
	switch f.Kind {
	case diagnose.SharedVariable:
		return fmt.Sprintf("probably through %s, which %s changes at %s", f.Name, f.Test, shortenPath(f.Site))
	case diagnose.LeftoverFile:
		return "the file " + shortenPath(f.Name) + " is left behind, and the test looks for it"
	case diagnose.ClockSeedsRandom:
		return "the clock seeds a generator, so each start time gives other random values"
	case diagnose.OnlyOnVirtualTime:
		return "one experiment made it fail on virtual time, but not on real time: " + f.Name
	case diagnose.SkippedWhenForced:
		return "it or a subtest skips under some schedules, which were therefore not checked"
	case diagnose.NotTried:
		reason, _, _ := strings.Cut(f.Err.Error(), "\n")
		return f.Name + " could not be tried: " + reason
	}
	return ""
}
