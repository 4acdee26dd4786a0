package suite

import (
	"io"

	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// ProcessInfo describes a process that is about to start.
type ProcessInfo struct {
	Process *launch.Process // its Spec may still be changed
	Run     *results.Run    // so far without its packages' outcomes
	Seed    uint64          // the engine's, for repetition 0
}

// ProcessHooks follow one test process, to keep the evidence of its failures.
type ProcessHooks interface {
	// Event sees each event first, and reports whether the run should see it too.
	Event(testproc.Event) bool
	// Exited may change the Exit.
	Exited(*testproc.Exit)
	// Failed follows, with the run's lock held, if anything failed. failures has the
	// top-level tests that did, and a Test without a Name for each failure of the package.
	Failed(failures []*results.Test, rawOutput io.WriterTo)
}

// listFailures returns the argument of [ProcessHooks.Failed] for a process that has exited.
func (c *resultCollector) listFailures(packageErrors []*results.Failure) (failures []*results.Test) {
	for _, t := range c.finished {
		if hasFailed(t.Test) {
			failures = append(failures, t.Test)
		}
	}
	for _, failure := range packageErrors {
		failures = append(failures, &results.Test{Status: results.Failed, Failure: failure})
	}
	return failures
}
