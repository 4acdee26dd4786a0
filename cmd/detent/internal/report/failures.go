package report

import (
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/results"
)

// A failureEntry is a failed top-level test, or an error of a package.
type failureEntry struct {
	Package, Test string
	Flaky         bool
	// Text is the output and the cause, with those of the failed subtests.
	Text string
	// Rerun and Artifacts are as in [results.Failure].
	Rerun, Artifacts string
}

// listFailures returns the run's failures. Under -count, only each test's first is included.
func listFailures(run *results.Run) (entries []failureEntry) {
	formatDetails := func(f results.Failure) string {
		return indent(condenseDump(f.Output), "") + indent(f.Cause, "    detent: ")
	}
	for _, p := range run.Packages {
		listed := make(map[string]bool)
		for _, top := range p.Tests {
			if top.Status != results.Failed || listed[top.Name] {
				continue
			}
			listed[top.Name] = true
			var text strings.Builder
			for t := range top.All() {
				if t.Status == results.Failed {
					text.WriteString("--- FAIL: " + t.Name + "\n" + formatDetails(t.Details()))
				}
			}
			flaky := slices.ContainsFunc(run.Flaky, func(f results.Flake) bool {
				return f.Package == p.ImportPath() && strings.HasPrefix(f.Test+"/", top.Name+"/")
			})
			entries = append(entries, failureEntry{
				Package: p.Path, Test: top.Name, Flaky: flaky, Text: text.String(), Rerun: top.Details().Rerun, Artifacts: top.Details().Artifacts,
			})
		}
		for _, e := range p.Errors {
			entries = append(entries, failureEntry{Package: p.Path, Test: "the package", Text: formatDetails(*e), Rerun: e.Rerun, Artifacts: e.Artifacts})
		}
	}
	return entries
}
