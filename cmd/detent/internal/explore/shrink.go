package explore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// Limits on shrinking one failure.
const (
	// A phase has shrinkPhaseTime, and as much again each time that it drops a quarter of
	// the decisions. It has minPhaseRuns however slow the test is, up to maxPhaseTime.
	shrinkPhaseTime   = 5 * time.Second
	maxPhaseTime      = 30 * time.Second
	minPhaseRuns      = 16
	sparseRuns        = 3000 // for each number of forced switches
	maxSparseSwitches = 3
)

// A shrinker holds the simplest run so far that has some property.
type shrinker struct {
	ctx     context.Context
	profile trial.Profile
	holds   func(*trial.Result) bool
	best    *trial.Result
	err     error

	phaseStart time.Time
	// phaseRuns counts the phase's runs, and phaseLength the decisions at its start.
	phaseRuns, phaseLength int
}

// Shrink returns a scripted run for which holds is still true, with as few of
// r's recorded decisions, and as short stalls, as it can find.
// It returns r if r's own decisions do not repeat it.
func Shrink(ctx context.Context, p trial.Profile, r *trial.Result, holds func(*trial.Result) bool) (*trial.Result, error) {
	s := &shrinker{ctx: ctx, profile: p, holds: holds, best: r}
	s.startPhase()
	if !s.tryRecorded() {
		return r, s.err
	}
	s.dropDecisions()
	if r.Outcome == trial.Failed && !isSlowToFail(r) {
		s.startPhase()
		s.searchSparser()
	}
	s.startPhase()
	s.shortenStalls()
	if r.Failure.Kind == failure.Deadlock {
		s.best.Failure = r.Failure // a short timeout may have made it a hang
	}
	return s.best, s.err
}

func (s *shrinker) startPhase() {
	s.phaseStart, s.phaseRuns, s.phaseLength = time.Now(), 0, len(s.best.Report.Decisions)
}

func (s *shrinker) isExpired() bool {
	elapsed := time.Since(s.phaseStart)
	return s.err != nil || elapsed > maxPhaseTime || elapsed > shrinkPhaseTime && s.phaseRuns >= minPhaseRuns
}

func (s *shrinker) count(kinds choose.Kind) int {
	return trace.CountDecisions(s.best.Report.Decisions, kinds)
}

// isSlowToFail reports whether r is a hang, or a deadlock that shows only once a ticker
// has used up virtual time. A run that a shorter timeout ends tells as much.
func isSlowToFail(r *trial.Result) bool {
	return r.Failure.Kind == failure.Hang || r.Failure.Kind == failure.Deadlock && r.Duration > 2*time.Second
}

func listDecisions(r *trial.Result) (script []choose.Decision) {
	for _, d := range r.Report.Decisions {
		script = append(script, d.Decision)
	}
	return script
}

// newScriptSpec returns the spec that runs script under the conditions of r.
func newScriptSpec(r *trial.Result, script []choose.Decision) trial.Spec {
	spec := trial.Spec{Conditions: r.Conditions, Record: true}
	spec.Conditions.Scripted, spec.Conditions.Script, spec.Conditions.Sparse = true, script, 0
	return spec
}

// tryRecorded runs the best run's decisions as a script.
func (s *shrinker) tryRecorded() bool { return s.try(listDecisions(s.best)) }

// try runs a script, and keeps the run if the property holds.
func (s *shrinker) try(script []choose.Decision) bool {
	if s.isExpired() {
		return false
	}
	spec := newScriptSpec(s.best, script)
	spec.Timeout = s.profile.HangTimeout()
	switch duration := s.profile.Duration(); {
	case isSlowToFail(s.best) && duration > 0:
		spec.Timeout = min(max(20*duration, 200*time.Millisecond), spec.Timeout) // Confirm waits longer
	case s.best.Failure.Kind != failure.Hang:
		spec.Timeout = max(spec.Timeout, min(2*s.best.Duration, s.profile.Timeout())) // a failure may take far longer than a pass
	}
	var r *trial.Result
	r, s.err = s.profile.Run(s.ctx, spec)
	s.phaseRuns++
	if s.err != nil || !s.holds(r) {
		return false
	}
	s.best = r
	if 4*len(script) < 3*s.phaseLength {
		s.startPhase()
	}
	return true
}

// dropDecisions drops whole groups before single decisions: a run may have
// 100,000, but they are of a few kinds and fall at a few lines.
func (s *shrinker) dropDecisions() {
	const maxUngrouped = 16
	for _, kinds := range []choose.Kind{choose.Everything, choose.Stall, choose.Schedule, choose.Switch, choose.Pick, choose.Draws | choose.Start} {
		script := s.best.Conditions.Script
		if shorter := slices.DeleteFunc(slices.Clone(script), func(d choose.Decision) bool { return d.Kind&kinds != 0 }); len(shorter) < len(script) {
			s.try(shorter)
		}
	}
	if len(s.best.Report.Decisions) > maxUngrouped {
		s.dropSites()
	}
	if len(s.best.Report.Decisions) < len(s.best.Conditions.Script) { // the rest no longer apply
		s.tryRecorded()
	}
	Minimize(s.best.Conditions.Script, s.try, s.isExpired)
}

// dropSites drops all the decisions at as many lines as it can.
func (s *shrinker) dropSites() {
	decisions, sites := s.best.Report.Decisions, make(map[string]bool)
	for _, d := range decisions {
		sites[d.Site] = true
	}
	Minimize(slices.Sorted(maps.Keys(sites)), func(kept []string) bool {
		var script []choose.Decision
		for _, d := range decisions {
			if _, isKept := slices.BinarySearch(kept, d.Site); isKept {
				script = append(script, d.Decision)
			}
		}
		return s.try(script)
	}, s.isExpired)
	s.startPhase()
}

// searchSparser looks for another way to the same failure, with fewer forced
// switches than the best one needs, or as many and no other change of order.
func (s *shrinker) searchSparser() {
	maxSwitches := s.count(choose.Switch)
	if s.count(choose.Pick) == 0 || maxSwitches == 0 {
		maxSwitches--
	}
	for switches := 0; switches <= min(maxSwitches, maxSparseSwitches) && s.err == nil && time.Since(s.phaseStart) < shrinkPhaseTime; switches++ {
		opts := SearchOptions{Conditions: s.best.Conditions, MaxRuns: sparseRuns, MatchFailure: s.holds}
		opts.Deadline = time.Now().Add((shrinkPhaseTime - time.Since(s.phaseStart)) / 3)
		c := &opts.Conditions
		c.Seed, c.Scripted, c.Script, c.Sparse = 1, false, nil, switches
		if s.count(choose.Stall) == 0 {
			c.Stall = 0
		}
		if switches == 0 {
			c.Vary, opts.MaxRuns = c.Vary&^choose.Switch, sparseRuns/10
		}
		var result SearchResult
		result, s.err = Search(s.ctx, s.profile, opts)
		if result.Failed == nil {
			continue
		}
		previous := s.best
		s.best = result.Failed
		s.best.Conditions.Vary = previous.Conditions.Vary
		if s.tryRecorded() {
			s.dropDecisions()
			return
		}
		s.best = previous
	}
}

// shortenStalls bisects each stall to two significant figures.
func (s *shrinker) shortenStalls() {
	for i, d := range s.best.Conditions.Script {
		if d.Kind != choose.Stall {
			continue
		}
		lengths := listRoundLengths(d.Choice)
		for low, high := 0, len(lengths); low < high; {
			middle, script := (low+high)/2, slices.Clone(s.best.Conditions.Script)
			script[i].Choice = lengths[middle]
			if s.try(script) {
				high = middle
			} else {
				low = middle + 1
			}
		}
	}
}

// listRoundLengths returns the nanosecond counts of two significant figures from a
// microsecond up to, and not including, limit.
func listRoundLengths(limit uint64) (lengths []uint64) {
	for length, step := uint64(1000), uint64(100); length < limit; length += step {
		lengths = append(lengths, length)
		if length == 100*step {
			step *= 10
		}
	}
	return lengths
}

// Minimize returns a subsequence of items for which holds is true, as it is for items,
// and from which no single item can be dropped. It stops early once isExpired is true.
func Minimize[T any](items []T, holds func([]T) bool, isExpired func() bool) []T {
	for size := (len(items) + 1) / 2; size > 0; {
		previousLength := len(items)
		for end := len(items); end > 0 && !isExpired(); end -= size {
			if rest := slices.Concat(items[:max(end-size, 0)], items[end:]); holds(rest) {
				items = rest
			}
		}
		if size > 1 {
			size = min((size+1)/2, len(items))
		} else if len(items) == previousLength {
			break
		}
	}
	return items
}
