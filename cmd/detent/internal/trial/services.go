package trial

import (
	"context"
	"fmt"
	"sync"
)

// A serviceTracker records which tests of a package cannot have used a service. Their
// processes run side by side, without a reset.
type serviceTracker struct {
	mu sync.Mutex
	// selfContained is false for a selection of tests once any of its processes was not.
	selfContained map[string]bool
}

func formatSelection(spec Spec) string { return fmt.Sprint(spec.listTests(), spec.Subtests) }

func (t *serviceTracker) isSelfContained(spec Spec) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return spec.isPlanned() && t.selfContained[formatSelection(spec)]
}

func (t *serviceTracker) record(spec Spec, r *Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.selfContained == nil {
		t.selfContained = make(map[string]bool)
	}
	key := formatSelection(spec)
	if previous, known := t.selfContained[key]; spec.isPlanned() && (previous || !known) {
		t.selfContained[key] = r.Report.SelfContained
	}
}

// Run gives the process sole use of the services, freshly reset, unless all earlier
// processes of its tests were self-contained. If this one is not, it is run again.
func (r *processRunner) Run(ctx context.Context, spec Spec) (*Result, error) {
	services := r.session.Launcher.Services()
	spec.Conditions.Unplanned = spec.Conditions.Unplanned || r.pkg.Setup.Stock
	spec.skipServices = len(services.Instances) > 0 && r.services.isSelfContained(spec)
	spec.untilExternalCall = services.HasReset() && spec.Batch != nil
	result, err := r.runProcess(ctx, spec)
	if err != nil {
		return nil, err
	}
	r.services.record(spec, result)
	if spec.skipServices && !result.Report.SelfContained {
		return r.Run(ctx, spec)
	}
	return result, nil
}

// NeedsReset reports whether the test may change a service that has a reset command,
// so that its runs cannot share a process.
func (p Profile) NeedsReset() bool {
	return p.Target.Package.ResetsServices && !p.Baseline.Report.SelfContained
}
