package suite

import (
	"strings"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// parseOutputMarkers records what a line of output says about t, which may be nil.
// A test can print the same text, so no marker overrides a verdict.
func (c *resultCollector) parseOutputMarkers(t *runningTest, e testproc.Event) {
	if failure.IsRaceHeader(e.Output) && c.pkg.raceEnabled {
		// Package testing fails every test that is running at the time.
		for _, other := range c.open {
			other.hasError = other.hasError || !other.isPaused()
		}
		if t != nil {
			t.hasRaceReport = true
		}
	}
	if t == nil || e.Inner {
		return
	}
	if description, waited, ok := failure.ParseEscape(e.Output); ok {
		t.Escapes = append(t.Escapes, results.Escape{What: strings.Clone(description), Waited: results.SecondsOf(waited)})
	}
	t.hasError = t.hasError || e.OutputType == "error"
	t.stoppedParent = t.stoppedParent || failure.IsParentFailNow(e.Output)
}

// findCrash returns the panic or fatal error since the last frame, or the zero value.
func (c *resultCollector) findCrash() failure.Crash {
	crash, _ := failure.FindCrash(strings.NewReader(c.lastOutput.String()))
	return crash
}

// hasExceededTimeout reports whether package testing ended the process because of -timeout.
func (c *resultCollector) hasExceededTimeout(exit *testproc.Exit) bool {
	timeout, found := failure.FindTimeout(strings.NewReader(c.lastOutput.String()))
	return found && exit.Elapsed >= timeout
}
