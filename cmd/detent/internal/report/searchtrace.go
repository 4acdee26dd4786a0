package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// maxForcedSteps is how many forced steps of a run are described.
const maxForcedSteps = 5

// describeForcedSteps returns a sentence for each of the first few forced steps: which
// goroutine was held back, where, and what another did meanwhile.
func describeForcedSteps(steps trace.Trace) (sentences []string) {
	for forced := range steps.ForcedSteps {
		step := forced.Step
		var sentence string
		switch step.Event {
		case choose.Paused:
			sentence = "is paused " + describePosition(step)
		case choose.Stalled:
			sentence = fmt.Sprintf("is stalled for %v %s", time.Duration(step.Value), describePosition(step))
		case choose.Picked:
			sentence = fmt.Sprint("runs ahead of ", formatGoroutine(int(step.Value), "goroutine "))
		default:
			sentence = "gets another outcome from " + describeOperation(step)
		}
		sentence = fmt.Sprintf("%s %s%s", formatGoroutine(step.Goroutine, "goroutine "), sentence, formatSite(step.Site))
		if step.Event == choose.Chose && trace.IsInShim(step.Site) {
			sentence = "the suite shuffles its specs with another seed"
		} else if other := forced.Other; other.Goroutine != 0 {
			sentence += fmt.Sprintf(", while goroutine %d runs as far as %s%s", other.Goroutine, other.Op, formatSite(other.Site))
		}
		if slices.Contains(sentences, sentence) {
			continue
		}
		if len(sentences) == maxForcedSteps {
			return append(sentences, "and more")
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

func formatGoroutine(number int, prefix string) string {
	if number == 0 {
		return "the clock"
	}
	return fmt.Sprint(prefix, number)
}

func formatSite(site string) string {
	if site == "" {
		return ""
	}
	return " at " + filepath.Base(site)
}

func describeOperation(step wire.Step) string {
	if step.BeforeTests {
		return step.Op + " before the tests"
	}
	return step.Op
}

// describePosition places a switch point, as in "before chan send".
func describePosition(step wire.Step) string {
	if step.After {
		return "after " + step.Op
	}
	return "before " + step.Op
}

func describeStep(step wire.Step) string {
	switch step.Event {
	case choose.Spawned:
		return fmt.Sprint("starts g", step.Value)
	case choose.Paused:
		return fmt.Sprintf("is paused for g%d %s", step.Value, describePosition(step))
	case choose.Stalled:
		return fmt.Sprintf("is stalled for %v %s", time.Duration(step.Value), describePosition(step))
	case choose.Blocked:
		return "waits in " + step.Op
	case choose.Picked:
		return "runs ahead of " + formatGoroutine(int(step.Value), "g")
	case choose.Failed:
		return "reports the failure"
	case choose.Ended:
		return "ends"
	case choose.Ticked:
		return fmt.Sprint("advances by ", time.Duration(step.Value).Round(time.Microsecond))
	case choose.Chose:
		return describeOperation(step) + " has another outcome"
	}
	return describeOperation(step)
}

// selectVisibleSteps returns all the steps of f's run, or those near a forced step, a
// reordered operation or the end. Each is at the line by which a reader knows it.
func selectVisibleSteps(f *explore.Finding, all bool) (visible []history.Step) {
	const before, after, ending = 4, 8, 8
	index, steps := trace.NewIndex(f.Result.Trace), f.Result.Trace.OmitInternal().Dedupe()
	shown, forcedCount := make([]bool, len(steps)), 0
	for i, step := range steps {
		if trace.IsForced(step) && forcedCount < maxForcedSteps {
			forcedCount++
			for j := max(i-before, 0); j < min(i+after+1, len(steps)); j++ {
				shown[j] = true
			}
		}
		isKey := step.Event == choose.Failed || f.Reordering.Includes(step)
		shown[i] = shown[i] || all || isKey || i >= len(steps)-ending || len(steps) <= before+after+ending
	}
	omitted, isNamed := 0, make(map[int]bool)
	for i, step := range steps {
		if !shown[i] && (omitted > 0 || !shown[i+1]) { // a gap of one step is not worth a line of its own
			omitted++
			continue
		}
		o := index.Locate(step)
		line := history.Step{
			Omitted: omitted, Goroutine: step.Goroutine, Elapsed: step.Elapsed,
			What: describeStep(step), Site: shortenPath(cmp.Or(o.Site, step.Site)), Forced: trace.IsForced(step),
		}
		if o.Site != "" && o.Site != step.Site && !isAnonymous(o.Callee) {
			line.What += " in " + trimPackage(o.Callee)
		}
		if !isNamed[step.Goroutine] {
			line.Origin = describeOrigin(o.Goroutine, o.StartSite)
		}
		visible, omitted, isNamed[step.Goroutine] = append(visible, line), 0, true
	}
	return visible
}

// selectTimelineSteps returns the steps that the HTML report shows.
func selectTimelineSteps(f *explore.Finding) []history.Step {
	const maxCompleteLength = 60
	return selectVisibleSteps(f, len(f.Result.Trace) <= maxCompleteLength)
}

// printSteps prints a run, one step a line, and then what its goroutines are.
func (v *SearchView) printSteps(f *explore.Finding) {
	var text, legend strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	for _, step := range selectVisibleSteps(f, v.opts.AllSteps) {
		if step.Omitted > 0 {
			fmt.Fprintf(table, "    ...\t%s\t\n", count(step.Omitted, "step"))
		}
		marker, actor := " ", "clock"
		if step.Forced {
			marker = ">"
		}
		if step.Goroutine != 0 {
			actor = fmt.Sprint("g", step.Goroutine)
		}
		fmt.Fprintf(table, "  %s %s\t%s\t%s\n", marker, actor, step.What, step.Site)
		if step.Origin != "" {
			fmt.Fprintf(&legend, "    %s: %s\n", actor, step.Origin)
		}
	}
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		v.printf("%s\n", strings.TrimRight(line, " \n"))
	}
	if legend.Len() > 0 {
		v.printf("\n%s", legend.String())
	}
}
