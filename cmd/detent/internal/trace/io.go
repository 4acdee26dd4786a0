package trace

import (
	"slices"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// An IODelay is what happened while one I/O call was delayed, up to the first failure.
// A step whose Site is empty did not happen.
type IODelay struct {
	Delayed wire.Step
	// Expiry is the first firing of a timer that the project's code set.
	Expiry wire.Step
	// Overtaking is the last I/O that another goroutine did for the project's
	// code, or else its last operation there.
	Overtaking wire.Step
}

// FindIODelay returns the first delay of an I/O call, and false if t has none.
func (t Trace) FindIODelay() (d IODelay, found bool) {
	start := slices.IndexFunc(t, func(step wire.Step) bool { return step.Event == choose.Stalled && step.Kind == wire.StepIO })
	if start < 0 {
		return d, false
	}
	d.Delayed = t[start]
	for _, step := range t[start+1:] {
		switch {
		case step.Goroutine == d.Delayed.Goroutine || step.Event == choose.Failed:
			return d, true
		case step.Kind == wire.StepExpiry:
			if d.Expiry.Site == "" {
				d.Expiry = step
			}
		case step.Event != choose.Did || step.Site == "" || !IsInProject(step.Site):
		case step.Kind == wire.StepIO || d.Overtaking.Kind != wire.StepIO:
			d.Overtaking = step
		}
	}
	return d, true
}
