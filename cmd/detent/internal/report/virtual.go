package report

import (
	"fmt"
	"io"
	"time"

	"github.com/detent/detent/cmd/detent/internal/config"
)

// A Comparison is a suite's outcome on real and on virtual time, for detent init -virtual.
type Comparison struct {
	// Real and Virtual are the running times without the builds, the second
	// with the exceptions in force.
	Real, Virtual time.Duration
	// Exceptions are the tests that do worse on virtual time.
	Exceptions []config.RealTime
	// FailedAlready names the tests that fail on real time.
	FailedAlready string
}

// Write writes the times, the exceptions and what virtual time saves.
func (c *Comparison) Write(w io.Writer) {
	fmt.Fprintf(w, "On real time:    %v\nOn virtual time: %v\n", c.Real.Round(time.Millisecond), c.Virtual.Round(time.Millisecond))
	if c.FailedAlready != "" {
		fmt.Fprintf(w, "Failing on real time too, so not judged: %s\n", c.FailedAlready)
	}
	for _, e := range c.Exceptions {
		fmt.Fprintf(w, "Needs real time: %s %s\n    %s\n", e.Package, e.Test, Printable(e.Reason))
	}
	if saved := (c.Real - c.Virtual).Round(time.Millisecond); saved > 0 {
		fmt.Fprintf(w, "Virtual time saves %v a run (%.1fx).\n", saved, c.Real.Seconds()/c.Virtual.Seconds())
	} else {
		fmt.Fprintln(w, "Virtual time saves nothing here, as these tests do not wait.")
	}
}
