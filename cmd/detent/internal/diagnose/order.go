package diagnose

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

var orderUnit = Unit{"order of tests", "orders of tests"}

// virtualOrder runs other tests first, in the baseline's mode if that is virtual, which is faster.
var virtualOrder = Experiment{
	Unit:    orderUnit,
	Applies: hasOtherTests,
	Weight:  4,
	Search: func(p *Probe) *Explanation {
		if p.Subject.Mode() == token.Virtual {
			return searchOrders(p, token.Virtual)
		}
		return searchOrders(p, token.Real)
	},
}

// realTimeOrder sees what virtual time hides: the goroutines that other tests leave
// running, and the tests that it cannot run.
var realTimeOrder = Experiment{
	Unit:    orderUnit,
	Tier:    Optional,
	Applies: func(s *Subject) bool { return hasOtherTests(s) && s.Mode() == token.Virtual },
	Weight:  2,
	Search:  func(p *Probe) *Explanation { return searchOrders(p, token.Real) },
}

func hasOtherTests(s *Subject) bool {
	pkg := s.Profile.Target.Package
	return pkg.Orderable && len(pkg.Tests) > 1 && canShareProcess(s)
}

// canShareProcess is false for a test that detent test always gives a freshly reset service.
func canShareProcess(s *Subject) bool {
	return !s.Profile.Target.Package.Isolated || !s.Profile.NeedsReset()
}

// searchOrders looks for the tests that pollute this one or, if it fails alone, that it needs first.
func searchOrders(p *Probe, mode token.Mode) *Explanation {
	s, target := p.Subject, p.Subject.Profile.Target
	suspects := s.Options.goal.listPredecessors(s.pkg, target.Test)
	var screened *trial.Result
	if s.FailsAlone() {
		suspects = target.Package.Tests[:slices.Index(target.Package.Tests, target.Test)]
	} else if s.pkg.selectedCount > maxUnscreenedTests {
		if screened = s.pkg.screen(p, mode); screened == nil {
			return nil
		}
		suspects, p.Deadline = screened.Conditions.Before, p.followUpDeadline(4, 10*time.Second)
	}
	o := &orderSearch{probe: p, test: target.Test, pkg: s.pkg, mode: mode}
	o.run(suspects)
	if screened != nil && screened.Finished && o.last == nil {
		p.RecordUnexplainedFailure(screened)
	}

	var culprits []string
	var comparisons []*Comparison
	for index, group := range o.groups {
		after, alone := token.Conditions{Mode: token.Real, Before: group}, token.Conditions{Mode: token.Real}
		if comparison := p.CompareWithBaseline(Side{Conditions: after}, Side{Conditions: alone}, o.results[index]); comparison != nil {
			culprits, comparisons = trace.AppendUnique(culprits, group...), append(comparisons, comparison)
		}
	}
	if comparisons == nil {
		return nil
	}
	return p.explainOrder(culprits, comparisons...)
}

// explainOrder names the tests that decide the outcome, and the state that they may pass on.
func (p *Probe) explainOrder(tests []string, comparisons ...*Comparison) *Explanation {
	const maxFacts = 5
	e := &Explanation{Cause: Order, Culprits: newCulprits(CulpritTest, tests...), Comparisons: comparisons}
	for _, path := range p.log.createdFiles {
		e.Facts = append(e.Facts, Fact{Kind: LeftoverFile, Name: path})
	}
	source := p.Subject.pkg.source()
	reads := source.findAccesses(p.Subject.Profile.Target.Test).reads
	for _, name := range p.Subject.Variables {
		reads["$"+name] = true
	}
	for _, test := range tests[:min(len(tests), maxFacts)] {
		if name, site := source.findSoleWrite(test); reads[name] && name != "" {
			e.Facts = append(e.Facts, Fact{Kind: SharedVariable, Name: name, Test: test, Site: site})
		}
	}
	return e
}

// An orderSearch looks for the tests after which a test has the opposite outcome to its baseline's.
type orderSearch struct {
	probe *Probe
	test  string
	pkg   *packageState
	mode  token.Mode

	// groups holds the smallest sets of tests that give that outcome, and results a run after each.
	groups  [][]string
	results []*trial.Result
	last    *trial.Result // the latest run with that outcome
}

// run tries the order first, which may be empty, and then its own.
func (o *orderSearch) run(first []string) {
	orders := listOrders(o.pkg.listOthers(o.test))
	o.runAfterAll(first)
	if o.canInterleave() {
		for _, order := range orders[:min(len(orders), 2)] {
			o.runAfterEach(order)
		}
	}
	for index, order := range orders {
		if index < 2 || len(o.groups) == 0 {
			o.runAfterAll(order)
		}
	}
}

// canInterleave reports whether the test can run after each other test in one process.
// Copies of a parallel test would all run at the end, and a slow one takes too long.
func (o *orderSearch) canInterleave() bool {
	s := o.probe.Subject
	duration := o.probe.log.repeatDuration
	if o.mode != s.Mode() {
		duration += s.Trace.SumWaits()
	}
	return !s.Profile.Baseline.Parallel && !o.probe.log.failsWhenRepeated && duration*time.Duration(len(s.Profile.Target.Package.Tests)) < time.Until(o.probe.Deadline)/4
}

func (o *orderSearch) runAfter(before []string, deadline time.Time) *trial.Result {
	p := o.probe
	ctx, cancel := context.WithDeadline(p.ctx, deadline)
	defer cancel()
	spec := trial.Spec{Conditions: token.Conditions{Mode: o.mode, Before: before}, Timeout: max(neighborTimeout, p.Subject.Profile.Timeout())}
	return p.runProfile(ctx, p.Subject.Profile, spec)
}

func (o *orderSearch) isOppositeAfter(before []string) bool {
	r := o.runAfter(before, o.probe.FollowUpDeadline)
	if !o.probe.IsOpposite(r) {
		return false
	}
	o.last = r
	return true
}

// listCandidates returns those of tests that neither crash nor are already known to
// matter. It returns none once the search is over.
func (o *orderSearch) listCandidates(tests []string) []string {
	if o.probe.Subject.FailsAlone() && len(o.groups) > 0 {
		return nil
	}
	return slices.DeleteFunc(o.pkg.omitCrashing(tests, o.mode), func(test string) bool {
		return slices.ContainsFunc(o.groups, func(group []string) bool { return group[len(group)-1] == test })
	})
}

// runAfterEach runs the test after each of tests, all in one process. That points
// straight at a culprit, even one that a later test cleans up after.
func (o *orderSearch) runAfterEach(tests []string) {
	for tests = o.listCandidates(tests); len(tests) > 1; tests = o.listCandidates(tests) {
		var before []string
		for _, test := range tests {
			before = append(before, test, o.test)
		}
		r := o.runAfter(before[:len(before)-1], o.probe.Deadline)
		own := slices.DeleteFunc(slices.Clone(r.Verdicts), func(v trial.Verdict) bool { return v.Test != o.test })
		index := slices.IndexFunc(own, func(v trial.Verdict) bool { return o.probe.IsOpposite(&trial.Result{Outcome: v.Outcome}) })
		if index < 0 && o.pkg.recordCrash(r, o.test) {
			continue
		}
		o.probe.Count(min(len(own), 1))
		switch {
		case index < 0 || index >= len(tests):
			return
		case o.isOppositeAfter(tests[index : index+1]):
			o.addGroup(tests[index : index+1])
		case index == 0 || !o.isOppositeAfter(tests[:index+1]) || !o.narrow(tests[:index+1]):
			o.recordUnconfirmed(r)
			return
		}
	}
}

// runAfterAll runs the test after all of tests.
func (o *orderSearch) runAfterAll(tests []string) {
	for tests = o.listCandidates(tests); len(tests) > 0; tests = o.listCandidates(tests) {
		r := o.runAfter(tests, o.probe.Deadline)
		if r.Outcome == trial.NotRun && o.pkg.recordCrash(r, o.test) {
			continue
		}
		if r.Outcome != trial.NotRun {
			o.probe.Count(1)
		}
		if !o.probe.IsOpposite(r) {
			return
		}
		o.last = r
		if !o.narrow(tests) {
			o.recordUnconfirmed(r)
			return
		}
	}
}

func (o *orderSearch) recordUnconfirmed(r *trial.Result) {
	if o.probe.Subject.PassesAlone() && len(o.groups) == 0 {
		o.probe.recordUnconfirmed(r)
	}
}

// narrow finds which of tests give the outcome, as all of them do.
func (o *orderSearch) narrow(tests []string) bool {
	group := findSmallestGroup(tests, o.isOppositeAfter)
	if group != nil {
		o.addGroup(group)
	}
	return group != nil
}

func (o *orderSearch) addGroup(group []string) {
	o.groups, o.results = append(o.groups, group), append(o.results, o.last)
	if p := o.probe; len(o.groups) == 1 { // there may be more
		p.Deadline = p.Deadline.Add(time.Until(p.FollowUpDeadline) / 4)
	}
}

// findSmallestGroup returns a subsequence of tests for which holds is true, as it is
// for all of them and is not for none. It bisects for the last test that is
// needed, and then for the one before. It returns nil if more than 4 are.
func findSmallestGroup(tests []string, holds func([]string) bool) (group []string) {
	const maxSize = 4 // more is a sign that the outcome comes by chance
	for len(group) < maxSize {
		last := sort.Search(len(tests)-1, func(i int) bool { return holds(slices.Concat(tests[:i+1], group)) })
		group, tests = slices.Concat(tests[last:last+1], group), tests[:last]
		if len(tests) == 0 || holds(group) {
			return group
		}
	}
	return nil
}
