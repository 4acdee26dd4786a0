package report

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/diagnose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// A severity says how likely a failure is on a real machine.
type severity string

const (
	severityBug    severity = "bug"    // it fails under an ideal clock
	severityFlaky  severity = "flaky"  // it fails under conditions that CI machines often meet
	severityMargin severity = "margin" // it needs a stall that they seldom have
)

// maxCommonStall is the longest stall that a CI machine is taken to have often.
const maxCommonStall = 25 * time.Millisecond

func classifyStall(stall time.Duration) severity {
	switch {
	case stall > maxCommonStall:
		return severityMargin
	case stall > 0:
		return severityFlaky
	}
	return severityBug
}

func formatGroup(parts ...string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(parts, "\x00"))))
}

// classifyFinding groups a finding of explore by its first forced step, or else by its failure.
func classifyFinding(f *explore.Finding) (group string, _ severity) {
	if f == nil {
		return "", ""
	}
	group = formatGroup(f.Token.Package, f.Token.Name())
	for _, step := range f.Result.Trace {
		if trace.IsForced(step) && step.Site != "" {
			group = formatGroup(shortenPath(step.Site))
			break
		}
	}
	if !f.Reproduced || f.Token.DependsOnStartTime {
		return group, severityFlaky
	}
	return group, classifyStall(f.Token.Conditions.SumStalls())
}

// classifyDiagnosis groups a diagnosis by its cause and its best culprit.
func classifyDiagnosis(d *diagnose.Diagnosis) (group string, _ severity) {
	if d.Cause == diagnose.None {
		return "", ""
	}
	id := d.Profile.Target.ID()
	group = formatGroup(id.Package, id.Name, string(d.Cause))
	if len(d.Culprits) > 0 && d.Culprits[0].Kind != diagnose.CulpritSetting { // two tests may depend on one setting for different reasons
		group = formatGroup(id.Package, string(d.Cause), formatCulprit(d.Culprits[0]))
	}
	if d.Stall == 0 && (d.Cause == diagnose.Time || d.Cause == diagnose.Environment || d.Cause == diagnose.Unknown) {
		return group, severityFlaky
	}
	return group, classifyStall(d.Stall)
}

// isSetAside reports whether a finding is listed last and leaves the exit status alone:
// a timing margin of a test that neither -run nor a log names.
func (v *SearchView) isSetAside(s severity) bool {
	return s == severityMargin && v.session.Options.Run == ""
}

// printOrDefer calls print now, or before the summary if setAside is true.
func (v *SearchView) printOrDefer(setAside bool, print func()) {
	if setAside {
		v.deferred = append(v.deferred, print)
	} else {
		v.withProgressErased(print)
	}
}

func (v *SearchView) printDeferred() {
	if len(v.deferred) > 0 && !v.opts.JSON {
		v.printf("Timing margins, which need a stall of over %v and do not set the exit status: %d\n\n", maxCommonStall, len(v.deferred))
	}
	for _, print := range v.deferred {
		print()
	}
}

// addCase records a test's result for -junitfile. message says why it did not pass.
func (v *SearchView) addCase(pkg, name string, status results.Status, message string) {
	if v.cases[pkg] == nil {
		v.cases[pkg] = &results.Package{Path: pkg, Status: results.Passed}
		v.run.Packages = append(v.run.Packages, v.cases[pkg])
	}
	test := &results.Test{Name: name, Status: status}
	if status != results.Passed {
		test.Failure = &results.Failure{Output: message}
	}
	if status == results.Failed {
		v.cases[pkg].Status = results.Failed
	}
	v.cases[pkg].Tests = append(v.cases[pkg].Tests, test)
}

// describeCase returns the message of a failed case, with the command that replays it.
func (v *SearchView) describeCase(f *explore.Finding, lines ...string) string {
	if f != nil {
		_, portable := v.formatCommands("replay", f.Token)
		lines = append(append([]string{f.Result.Failure.String()}, lines...), portable)
	}
	return cmp.Or(strings.Join(lines, "\n"), "it was not checked") + "\n"
}

// WriteJUnit writes a case for each test, each failed subtest and each package that did not build.
func (v *SearchView) WriteJUnit(path string) error {
	for _, err := range v.session.BuildErrors {
		v.addCase(err.Binary.ImportPath, "(build)", results.Failed, err.Error())
	}
	v.run.Started, v.run.Elapsed = v.start, results.SecondsOf(time.Since(v.start))
	return v.project.WriteOutputs(Outputs{Files: map[string]string{junitFormat.flag: path}}, &v.run)
}

// suggestBudget returns the -for that completes a search which needs the given time, with a margin.
func suggestBudget(needed time.Duration) string {
	return fmt.Sprintf("-for %v should complete it", (needed*3/2 + time.Second).Round(time.Second))
}
