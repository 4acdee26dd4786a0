package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/english"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// describeDecisions completes "it fails with ...".
func describeDecisions(decisions []wire.Decision) string {
	var parts []string
	isSpecOrder := func(d wire.Decision) bool { return d.Kind == choose.Random && trace.IsInShim(d.Site) }
	if slices.ContainsFunc(decisions, isSpecOrder) {
		parts = append(parts, "another order of specs")
		decisions = slices.DeleteFunc(slices.Clone(decisions), isSpecOrder)
	}
	for _, kind := range []struct {
		kind                     choose.Kind
		prefix, singular, plural string
	}{
		{choose.Switch, "", "forced switch", "forced switches"},
		{choose.Stall, "", "stall", "stalls"},
		{choose.Delay, "", "delayed I/O call", "delayed I/O calls"},
		{choose.Pick, "", "change to which goroutine runs next", "changes to which goroutine runs next"},
		{choose.Select, "another ready case in ", "select", "selects"},
		{choose.Tie, "another order for ", "set of simultaneous timers", "sets of simultaneous timers"},
		{choose.MapOrder, "another iteration order in ", "range over a map", "ranges over maps"},
		{choose.Random, "other random values at ", "line", "lines"},
	} {
		if n := trace.CountDecisions(decisions, kind.kind); n > 0 {
			parts = append(parts, kind.prefix+english.Plural(n, kind.singular, kind.plural))
		}
	}
	if len(parts) == 0 {
		return "no forcing"
	}
	return english.List(parts)
}

// describeConditions completes "N runs ...". It is empty for the zero value.
func describeConditions(c token.Conditions) string {
	var parts, with []string
	addIf := func(list *[]string, isSet bool, text string) {
		if isSet {
			*list = append(*list, text)
		}
	}
	addIf(&parts, len(c.Before) > 0, "after "+joinTests(c.Before))
	addIf(&with, c.Count > 1, fmt.Sprint("-count=", c.Count))
	addIf(&with, c.CPU != "", "-cpu="+c.CPU)
	addIf(&with, c.Parallel > 0, fmt.Sprint("-parallel=", c.Parallel))
	for _, s := range c.Settings {
		with = append(with, s.String())
	}
	addIf(&with, c.Mode != token.Real && c.Vary&choose.Switch != 0, "forced switches")
	addIf(&with, c.Mode != token.Real && c.Vary&choose.Draws != 0, "varied map order and random values")
	addIf(&with, c.Stall > 0 && c.Vary != choose.Delay, fmt.Sprint("stalls of up to ", time.Duration(c.Stall)))
	addIf(&with, c.Vary&choose.Delay != 0, fmt.Sprint("I/O delayed by ", time.Duration(c.Stall)))
	addIf(&with, c.Instant != 0, "the clock starting at "+formatInstant(c))
	addIf(&parts, with != nil, "with "+english.List(with))
	addIf(&parts, c.Load, "on real time under load")
	return strings.Join(parts, ", ")
}

func joinTests(tests []string) string {
	const maxNames = 5
	if len(tests) > maxNames {
		return count(len(tests), "other test")
	}
	return english.List(tests)
}

// describeToken says what is special about a token's run, its schedule apart.
func describeToken(t token.Token) string {
	c := t.Conditions
	c.Forcing = choose.Forcing{}
	if !t.DependsOnStartTime {
		c.Instant = 0
	}
	return describeConditions(c)
}

// formatInstant writes the start time of c in its time zone.
func formatInstant(c token.Conditions) string {
	t := time.Unix(0, c.Instant)
	for _, s := range c.Settings {
		if zone, err := time.LoadLocation(s.Value); s.Name == "TZ" && err == nil {
			t = t.In(zone)
		}
	}
	return t.Format("Mon 2006-01-02 15:04:05.999999999 MST")
}

// describeLimitation says why a test's schedules cannot be searched, or returns "".
func describeLimitation(p trial.Profile) string {
	switch p.Limitation {
	case trial.ConfiguredRealTime:
		return "detent.toml lists it under [[realtime]]"
	case trial.NotATestFunction:
		return "the engine runs only Test functions"
	case trial.FailsOnVirtualTime:
		return "on virtual time it always fails: " + p.VirtualFailure.String()
	case trial.StateCollision:
		return "it fails when rerun with the same seed and start time; it may derive a persistent key or file name from time.Now or math/rand"
	}
	return ""
}
