package report

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// This file describes the operations whose order decides a failure.

// describeRun returns the sentences that say what was forced in f's run, and to what effect.
func describeRun(f *explore.Finding) []string {
	return append(describeForcedSteps(f.Result.Trace), describeReordering(f)...)
}

// printOrders prints the orders of r, if it has any, and the code of their lines.
func (v *SearchView) printOrders(r *trace.Reordering) {
	orders := formatOrders(r)
	if orders == "" {
		return
	}
	var sites []string
	for _, o := range []*trace.Operation{r.Previous, r.Early, r.Late} {
		if o != nil {
			sites = trace.AppendUnique(sites, o.Site)
		}
	}
	for _, paragraph := range []string{orders, strings.Join(v.quoteSource(sites), "\n")} {
		v.printf("\n")
		v.printIndented(paragraph)
	}
}

// describeReordering returns the sentences that say what in f's run leads to its failure.
func describeReordering(f *explore.Finding) (sentences []string) {
	r := f.Reordering
	if r != nil && r.Early != nil {
		early := describeActor(r.Early) + " " + describeAction(r.Early)
		if r.Previous != nil {
			sentences = append(sentences, fmt.Sprintf("%s after %s %s, but before %s %s",
				early, describeActor(r.Late), describeAction(r.Previous), formatActor(r.Late), describeAction(r.Late)))
		} else {
			sentences = append(sentences, fmt.Sprintf("%s before %s %s", early, describeActor(r.Late), describeAction(r.Late)))
		}
	}
	if kind := f.Result.Failure.Kind; kind == failure.Hang || kind == failure.Deadlock {
		if wait := f.Result.Trace.FindEndlessWait(); wait != nil && wait.Site != "" {
			sentences = append(sentences, "the test then deadlocks in "+wait.Step.Op+formatSite(wait.Site)+", while only timers wake other goroutines")
		}
	}
	return sentences
}

// formatActor names the goroutine of o.
func formatActor(o *trace.Operation) string {
	if o.Goroutine.IsTest {
		return "the test"
	}
	return formatGoroutine(o.Goroutine.Number, "goroutine ")
}

// describeActor is formatActor with the goroutine's origin.
func describeActor(o *trace.Operation) string {
	name := formatActor(o)
	if origin := describeOrigin(o.Goroutine, o.StartSite); origin != "" && !o.Goroutine.IsTest {
		name += " (" + origin + ")"
	}
	return name
}

// describeOrigin returns g's function, unless it is anonymous, and where g was started.
func describeOrigin(g *trace.Goroutine, startSite string) string {
	var parts []string
	if g.Function != "" && !isAnonymous(g.Function) {
		parts = append(parts, trimPackage(g.Function))
	}
	if startSite != "" {
		parts = append(parts, "started"+formatSite(startSite))
	}
	return strings.Join(parts, ", ")
}

func isAnonymous(function string) bool {
	return strings.Contains(function, ".func") || strings.Contains(function, "-range")
}

func trimPackage(function string) string {
	_, name, _ := strings.Cut(function, ".")
	return cmp.Or(name, function)
}

// operationVerbs holds the operations that are no calls.
var operationVerbs = map[string]string{
	"chan send": "sends", "chan receive": "receives", "close": "closes a channel", "select": "selects",
	"len": "reads a channel's length", "go": "starts a goroutine", "cancel": "cancels a context", "its end": "ends",
	"a socket call": "uses a socket",
}

func describeVerb(o *trace.Operation) string {
	name := o.Callee
	switch {
	case isAnonymous(name):
		name = o.Step.Op
	case name != o.Step.Op && strings.Count(name, ".") > 1:
		name = trimPackage(name)
	}
	switch {
	case o.IsStart():
		return "begins"
	case o.Step.Event == choose.Failed:
		return "makes its assertion"
	case o.After:
		return "continues past " + name
	}
	return cmp.Or(operationVerbs[name], "calls "+name)
}

func describeAction(o *trace.Operation) string {
	if o.IsStart() {
		return describeVerb(o)
	}
	return describeVerb(o) + formatSite(o.Site)
}

// formatOrders returns the passing and the failing order side by side, or "" if r has no such pair.
func formatOrders(r *trace.Reordering) string {
	if r == nil || r.Early == nil || !r.IsConfirmed {
		return ""
	}
	passing, failing := []*trace.Operation{r.Late, r.Early}, []*trace.Operation{r.Early, r.Late}
	if r.Previous != nil {
		passing, failing = append([]*trace.Operation{r.Previous}, passing...), append([]*trace.Operation{r.Previous}, failing...)
	}
	formatCell := func(o *trace.Operation) string {
		if o.Goroutine.IsTest {
			return "test " + describeAction(o)
		}
		return fmt.Sprintf("g%d %s", o.Goroutine.Number, describeAction(o))
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 4, ' ', 0)
	fmt.Fprintln(table, "passing\tfailing")
	for i := range passing {
		fmt.Fprintf(table, "%s\t%s\n", formatCell(passing[i]), formatCell(failing[i]))
	}
	_ = table.Flush()
	return strings.TrimSuffix(text.String(), "\n")
}

// quoteSource returns each of sites whose file can be read, followed by its code.
func (v *SearchView) quoteSource(sites []string) (lines []string) {
	const maxCodeLength = 100
	for _, site := range sites {
		file, number := trace.SplitSite(site)
		text, _ := os.ReadFile(file)
		source := strings.Split(string(text), "\n")
		if number < 1 || number >= len(source) {
			continue
		}
		// Redaction comes first, as it would not recognize a truncated secret.
		code := []rune(strings.Join(strings.Fields(v.project.Redactor.Redact(source[number-1])), " "))
		if len(code) > maxCodeLength {
			code = append(code[:maxCodeLength], '…')
		}
		lines = append(lines, strings.TrimPrefix(formatSite(site), " at ")+": "+string(code))
	}
	return lines
}
