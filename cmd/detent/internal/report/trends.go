package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
)

// trends is what a project's past shows.
type trends struct {
	*history.Summary
	// IsQuarantined reports whether a test, its parent or, for a top-level test, a part of it is in quarantine.
	IsQuarantined func(pkg, test string) bool
}

// newTrends sets a summary beside the quarantine list.
func newTrends(summary *history.Summary, list *quarantine.List) trends {
	return trends{summary, func(pkg, test string) bool {
		dir, err := list.ResolvePackage(pkg)
		return err == nil && slices.ContainsFunc(list.Entries, func(e quarantine.Entry) bool {
			return e.Package == dir && (e.Top() == test || strings.HasPrefix(test+"/", e.Name+"/"))
		})
	}}
}

// Odds returns the chance that a run of sound code is green, with the quarantine and without it.
func (t trends) Odds() (gating, all float64) {
	var rates, gatingRates []float64
	for _, test := range t.Flaky {
		if rates = append(rates, test.Rate()); !t.IsQuarantined(test.Package, test.Name) {
			gatingRates = append(gatingRates, test.Rate())
		}
	}
	return history.Odds(gatingRates), history.Odds(rates)
}

// Period describes the runs: "12 runs from 2027-01-01 to 2027-01-03".
func (t trends) Period() string {
	first, last := t.Runs[0].Started.Format(time.DateOnly), t.Runs[len(t.Runs)-1].Started.Format(time.DateOnly)
	if first == last {
		return count(len(t.Runs), "run") + " on " + first
	}
	return count(len(t.Runs), "run") + " from " + first + " to " + last
}

// Verdict is a sentence on the odds.
func (t trends) Verdict() string {
	if len(t.Flaky) == 0 {
		return "No test has both passed and failed on the same code."
	}
	gating, all := t.Odds()
	sentence := "At these rates, a run of sound code is green " + formatPercent(gating) + " of the time"
	if all != gating {
		sentence += "; without the quarantine, " + formatPercent(all)
	}
	return sentence + "."
}

// formatPercent never rounds a chance to none or to certainty.
func formatPercent(share float64) string {
	switch p := 100 * share; {
	case p > 99.9 && p < 100:
		return ">99.9%"
	case p > 0 && p < 0.001:
		return "<0.001%"
	case p > 0 && p < 0.1:
		return fmt.Sprintf("%.2g%%", p)
	default:
		return fmt.Sprintf("%.1f%%", p)
	}
}

func formatInterval(t *history.Test) string {
	low, high := history.Interval(t.Flakes, t.Runs)
	return formatPercent(low) + " to " + formatPercent(high)
}

// FormatDiagnoseCommand returns the command that diagnoses a test of pkg, a results.Package's import path.
func FormatDiagnoseCommand(pkg, test string, flags ...string) string {
	words := []string{"diagnose", "-run", framework.Pattern(test), pkg}
	if strings.HasPrefix(pkg, ".") { // see build.Target
		words = append(words, "-modules")
	}
	return self.Command(append(words, flags...)...)
}

// FormatDirFlag returns the -C flag for dir, or nothing for the working directory, "".
func FormatDirFlag(dir string) []string {
	if dir == "" {
		return nil
	}
	return []string{"-C=" + dir}
}

const maxFlakyShown = 20

// write prints the trends for a terminal, and nothing if there were no runs.
func (t trends) write(w io.Writer) error {
	if len(t.Runs) == 0 {
		return nil
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n=== HISTORY: %s in %s\n%s\n", count(t.Tests, "test"), t.Period(), t.Verdict())
	if len(t.Flaky) > 0 {
		fmt.Fprintf(&b, "\n%7s  %-18s  %-14s  %s\n", "flaky", "95% interval", "runs", "test")
	}
	for _, test := range t.Flaky[:min(len(t.Flaky), maxFlakyShown)] {
		note := ""
		if t.IsQuarantined(test.Package, test.Name) {
			note = ", quarantined"
		}
		fmt.Fprintf(&b, "%7s  %-18s  %-14s  %s (%s)%s\n", formatPercent(test.Rate()), formatInterval(test),
			fmt.Sprintf("%d of %d", test.Flakes, test.Runs), test.Name, test.Package, note)
	}
	if more := len(t.Flaky) - maxFlakyShown; more > 0 {
		fmt.Fprintf(&b, "and %d more, which -html shows\n", more)
	}
	if len(t.Flaky) > 0 {
		fmt.Fprintf(&b, "For the cause: %s\n", FormatDiagnoseCommand(t.Flaky[0].Package, t.Flaky[0].Name))
	}
	if len(t.Slowest) > 0 {
		fmt.Fprintf(&b, "\n%7s  %s\n", "slowest", "test")
	}
	for _, test := range t.Slowest {
		fmt.Fprintf(&b, "%7v  %s (%s)\n", roundDuration(results.SecondsOf(test.Mean)), test.Name, test.Package)
	}
	_, err := io.WriteString(w, Plain(b.String()))
	return err
}
