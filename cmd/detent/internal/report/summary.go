package report

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/results"
)

// The escapes that the summary lists: the others are only counted.
const (
	maxEscapesShown = 10
	minWaitShown    = results.Seconds(0.01)
)

// A summary writes the end of a run's console output.
type summary struct {
	w        io.Writer
	colors   palette
	root     string
	buildDir string
}

func (s summary) printf(format string, args ...any) {
	_, _ = io.WriteString(s.w, Printable(fmt.Sprintf(format, args...)))
}

func (s summary) write(run *results.Run) {
	s.writeEscapes(run)
	s.writeQuarantined(run)
	for _, p := range run.Packages {
		s.writeNotes(p)
	}
	for _, p := range run.Packages {
		if p.Status == results.Failed {
			s.writeFailures(p)
		}
	}
	for _, f := range run.Flaky {
		s.printf("\n%s %s has both passed and failed on this code, and flaked in %d of %s\n    cause: %s\n", s.colors.yellow("=== FLAKY:"),
			f.Test, f.Flakes, count(f.Runs, "run"), FormatDiagnoseCommand(f.Package, f.Test, FormatDirFlag(s.buildDir)...))
	}
	if len(run.Problems) > 0 {
		s.printf("\n")
	}
	for _, problem := range run.Problems {
		s.printf("%s %s\n", s.colors.red("=== FAIL:"), problem)
	}
	s.writeTotals(run)
}

func (s summary) writeQuarantined(run *results.Run) {
	var names []string
	for _, q := range run.Quarantined {
		names = append(names, q.Test)
	}
	if names != nil {
		s.printf("\n%s %s; -quarantined runs them\n", s.colors.yellow("=== QUARANTINED:"), results.JoinTruncated(names))
	}
}

// writeEscapes counts the tests that left the simulation, and lists where that cost the most time.
func (s summary) writeEscapes(run *results.Run) {
	type key struct{ pkg, test, what string }
	var order []key
	var total results.Seconds
	waited, tests := make(map[key]results.Seconds), make(map[key]bool)
	for _, p := range run.Packages {
		for _, top := range p.Tests {
			for t := range top.All() {
				for _, e := range t.Escapes {
					k := key{p.Path, t.Name, e.What}
					if _, seen := waited[k]; !seen {
						order = append(order, k)
					}
					waited[k] += e.Waited
					total += e.Waited
					tests[key{pkg: p.Path, test: top.Name}] = true
				}
			}
		}
	}
	if len(order) == 0 {
		return
	}
	slices.SortStableFunc(order, func(a, b key) int { return cmp.Compare(waited[b], waited[a]) })
	s.printf("\n%s %s left the simulation", s.colors.yellow("=== ESCAPES:"), count(len(tests), "test"))
	if total >= minWaitShown {
		s.printf(", and waited %v of real time", roundDuration(total))
	}
	shown := slices.DeleteFunc(slices.Clone(order[:min(len(order), maxEscapesShown)]), func(k key) bool { return waited[k] < minWaitShown })
	if len(shown) == 0 {
		s.printf("; -v shows where\n")
		return
	}
	s.printf("\n")
	for _, k := range shown {
		s.printf("%10v  %s (%s): %s\n", roundDuration(waited[k]), k.test, k.pkg, k.what)
	}
	if more := len(order) - len(shown); more > 0 {
		s.printf("%10s  and %d more, which -v shows\n", "", more)
	}
}

func roundDuration(s results.Seconds) time.Duration {
	if s >= 1 {
		return s.Duration().Round(10 * time.Millisecond)
	}
	return s.Duration().Round(time.Millisecond)
}

// writeNotes lists a package's warnings, and its tests that did not run.
func (s summary) writeNotes(p *results.Package) {
	for _, warning := range p.Warnings {
		s.printf("\n%s %s\n%s", s.colors.yellow("=== WARNING:"), p.Path, indent(warning, "    "))
	}
	var causes []string
	names := make(map[string][]string)
	for _, t := range p.Tests {
		if cause := t.Details().Cause; t.Status == results.NotRun {
			if names[cause] == nil {
				causes = append(causes, cause)
			}
			names[cause] = append(names[cause], t.Name)
		}
	}
	if len(causes) > 0 && (p.Remark != results.Stopped || len(names[causes[0]]) < len(p.Tests)) {
		s.printf("\n%s %s\n", s.colors.yellow("=== NOT RUN:"), p.Path)
		for _, cause := range causes {
			s.printf("    %s: %s\n", cause, results.JoinTruncated(names[cause]))
		}
	}
}

func (s summary) writeFailures(p *results.Package) {
	s.printf("\n%s %s\n", s.colors.red("=== FAIL:"), p.Path)
	runs, failures := make(map[string]int), make(map[string]int)
	for _, t := range p.Tests {
		if t.Status != results.NotRun {
			runs[t.Name]++
		}
		if t.Status == results.Failed {
			failures[t.Name]++
		}
	}
	for _, top := range p.Tests {
		if top.Status != results.Failed || failures[top.Name] == 0 {
			continue
		}
		for t := range top.All() {
			if t.Status != results.Failed {
				continue
			}
			prefix := ""
			if t != top {
				prefix = "    "
			}
			s.printf("%s%s %s (%.2fs)\n", prefix, s.colors.red("--- FAIL:"), t.Name, t.Elapsed)
			s.writeDetails(t.Details(), prefix)
		}
		if runs[top.Name] > 1 {
			s.printf("    detent: failed %d of %d runs; this was the first\n", failures[top.Name], runs[top.Name])
		}
		failures[top.Name] = 0
		s.writeNextSteps(top.Details(), slices.ContainsFunc(slices.Collect(top.All()), func(t *results.Test) bool { return needsRawLog(t.Details()) }))
	}
	if p.Output != "" {
		s.printf("--- printed outside any test:\n%s", indent(p.Output, ""))
	}
	for _, e := range p.Errors {
		s.printf("%s the package\n", s.colors.red("--- FAIL:"))
		s.writeDetails(*e, "")
		s.writeNextSteps(*e, true)
	}
}

func (s summary) writeDetails(f results.Failure, prefix string) {
	s.printf("%s", indent(condenseDump(f.Output), prefix))
	if f.Cause != "" {
		s.printf("%s    detent: %s\n", prefix, f.Cause)
	}
}

// needsRawLog reports whether the raw log may tell more than the failure does.
func needsRawLog(f results.Failure) bool {
	return f.Cause != "" || strings.Contains(f.Output, "[detent cut ")
}

func (s summary) writeNextSteps(f results.Failure, withLog bool) {
	if f.Log != "" && withLog {
		s.printf("    log:   %s\n", relativeToWorkingDir(filepath.Join(s.root, filepath.FromSlash(f.Log))))
	}
	if f.MoreInArtifacts {
		s.printf("    files: %s\n", relativeToWorkingDir(filepath.Join(s.root, filepath.FromSlash(f.Artifacts))))
	}
	if f.Rerun != "" {
		s.printf("    rerun: %s\n", f.Rerun)
	}
}

// relativeToWorkingDir returns path relative to the working directory, if it can.
func relativeToWorkingDir(path string) string {
	if wd, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(wd, path); err == nil {
			return rel
		}
	}
	return path
}

func indent(text, prefix string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return b.String()
}

// formatCounts counts a run's tests: "3 passed, 1 failed".
func formatCounts(run *results.Run) string {
	tally := results.Count(run.Packages...)
	var parts []string
	for _, status := range []struct {
		results.Status
		label string
	}{{results.Passed, "passed"}, {results.Failed, "failed"}, {results.Skipped, "skipped"}, {results.NotRun, "not run"}} {
		if n := tally[status.Status]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, status.label))
		}
	}
	if parts == nil {
		parts = []string{"no tests"}
	}
	if n := len(run.Quarantined); n > 0 {
		parts = append(parts, fmt.Sprintf("%d quarantined", n))
	}
	broken := 0
	for _, p := range run.Packages {
		if len(p.Errors) > 0 {
			broken++
		}
	}
	if broken > 0 {
		parts = append(parts, count(broken, "package error"))
	}
	return strings.Join(parts, ", ")
}

func (s summary) writeTotals(run *results.Run) {
	word := s.colors.green("DONE")
	switch {
	case run.Interrupted:
		word = s.colors.yellow("INTERRUPTED")
	case run.Failed():
		word = s.colors.red("FAILED")
	}
	s.printf("\n%s: %s in %v\n", word, formatCounts(run), roundDuration(run.Elapsed))
}
