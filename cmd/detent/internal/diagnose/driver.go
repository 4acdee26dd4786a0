package diagnose

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A driver shares the time among tests and experiments.
type driver struct {
	opts     Options
	workers  int
	progress *trial.Progress
	deadline time.Time
	open     []*testState // the tests that have no final diagnosis yet

	mu     sync.Mutex // orders the calls of report
	report func(*Diagnosis)
	// causes holds those reported, by the test or subtest that failed.
	causes map[framework.TestID][]Cause
}

// A testState is what the experiments on one test have found so far.
type testState struct {
	subject *Subject
	log     testLog
	// parent is set for a subtest, and hasSubtests for a test whose subtests are searched one by one.
	parent         *testState
	hasSubtests    bool
	hasCause, done bool
}

// A step is one turn of an experiment.
type step struct {
	Experiment
	isRetry bool
}

func (s step) appliesTo(t *testState) bool {
	isForWholeTest := s.Forces == 0 && t.parent != nil && !t.subject.FailsAlone()
	return !isForWholeTest && s.Applies(t.subject) && (!s.isRetry || slices.Contains(t.log.timedOutEssential, s.Unit))
}

// Run diagnoses each of targets, on up to workers at once. It calls report, one call
// at a time, as soon as a cause is known, and at the end for the tests that have none.
func Run(ctx context.Context, targets []trial.Target, workers int, opts Options, progress *trial.Progress, report func(*Diagnosis)) error {
	start := time.Now()
	d := &driver{opts: opts, workers: workers, progress: progress, report: report, causes: make(map[framework.TestID][]Cause)}
	progress.Tests.Add(int64(len(targets)))
	if err := d.measure(ctx, targets); err != nil {
		return err
	}
	d.deadline = start.Add(cmp.Or(opts.For, max(50*time.Second, time.Duration(len(d.open))*time.Second)))
	steps := planSteps(len(targets) <= maxThoroughTests, opts.For > 0)
	for index := range steps {
		if err := d.runStep(ctx, steps[index:]); err != nil {
			return err
		}
	}
	for _, t := range d.open { // subtests come before their parents
		if err := d.conclude(ctx, t, t.explainNothing()); err != nil {
			return err
		}
		if t.parent != nil {
			t.parent.log.merge(t.log)
		}
	}
	return nil
}

// planSteps returns the experiments in order. If useAllTime is set, the last has no limit on its runs.
func planSteps(thorough, useAllTime bool) []step {
	const retryWeight = 4
	var steps, retries []step
	retryIndex := 0
	for _, x := range experiments {
		if x.Tier != Thorough || thorough {
			steps = append(steps, step{Experiment: x})
		}
		if x.Tier == Essential {
			x.Weight *= retryWeight
			retries, retryIndex = append(retries, step{x, true}), len(steps)
		}
	}
	steps = slices.Insert(steps, retryIndex, retries...)
	if useAllTime {
		steps = append(steps, step{Experiment: allChoices.forcing(choose.Everything).extend(1, 0)})
	}
	return steps
}

// forEachOpen calls work for each open test, and then drops those that are done.
func (d *driver) forEachOpen(ctx context.Context, work func(context.Context, int, *testState) error) error {
	err := trial.ForEach(ctx, d.workers, d.open, work)
	d.open = slices.DeleteFunc(d.open, func(t *testState) bool { return t.done })
	return err
}

// measure runs each test alone, and concludes those on which no experiment is needed or possible.
func (d *driver) measure(ctx context.Context, targets []trial.Target) error {
	packages := make(map[*trial.Package]*packageState)
	for _, target := range targets {
		if packages[target.Package] == nil {
			packages[target.Package] = newPackageState(target.Package)
		}
		packages[target.Package].selectedCount++
		subject := &Subject{Profile: trial.Profile{Target: target}, Options: d.opts, Thorough: len(targets) <= maxThoroughTests, pkg: packages[target.Package]}
		d.open = append(d.open, &testState{subject: subject})
	}
	subtests := make([][]*testState, len(d.open))
	err := d.forEachOpen(ctx, func(ctx context.Context, index int, t *testState) error {
		if err := d.measureTest(ctx, t); err != nil || t.done || d.opts.goal != nil { // a log names its subtest
			return err
		}
		targets, err := t.subject.Profile.SplitSubtests(ctx)
		for _, target := range targets {
			subject := &Subject{Profile: trial.Profile{Target: target}, Options: d.opts, Thorough: t.subject.Thorough, pkg: t.subject.pkg}
			subtests[index] = append(subtests[index], &testState{subject: subject, parent: t})
		}
		t.hasSubtests = len(targets) > 0
		return err
	})
	if err != nil {
		return err
	}
	parents := d.open
	d.open = slices.Concat(subtests...)
	d.progress.Tests.Add(int64(len(d.open)))
	err = d.forEachOpen(ctx, func(ctx context.Context, _ int, t *testState) error { return d.measureTest(ctx, t) })
	d.open = append(d.open, parents...)
	return err
}

func (d *driver) measureTest(ctx context.Context, t *testState) error {
	d.progress.SetCurrent(t.subject.Profile.Target, "baseline")
	probe := &Probe{Subject: t.subject, ctx: ctx, log: &t.log}
	explanation := probe.measure()
	if probe.err != nil {
		return probe.err
	}
	if t.parent != nil && t.subject.Profile.NeedsSiblings(t.parent.subject.Profile) {
		explanation = &Explanation{Cause: None}
		d.mu.Lock()
		t.parent.hasSubtests = false // its own searches must cover this one
		d.mu.Unlock()
	}
	if explanation == nil {
		return nil
	}
	return d.conclude(ctx, t, explanation)
}

// runStep makes the first of steps on every test that it applies to, in its share of the remaining time.
func (d *driver) runStep(ctx context.Context, steps []step) error {
	current, remaining := steps[0], time.Until(d.deadline)
	if !d.opts.All && !slices.ContainsFunc(steps, func(s step) bool { return s.Tier == Essential }) {
		d.open = slices.DeleteFunc(d.open, func(t *testState) bool { return t.hasCause })
	}
	tests := slices.DeleteFunc(slices.Clone(d.open), func(t *testState) bool { return !current.appliesTo(t) })
	if remaining <= 0 {
		for _, t := range tests {
			t.log.recordTimeout(t.adjustTier(current.Experiment))
		}
		return nil
	}
	if len(tests) == 0 {
		return nil
	}
	if current.RaceBuildTimeout > 0 {
		if err := buildWithRace(ctx, d.workers, tests, current.RaceBuildTimeout); err != nil {
			return err
		}
		d.deadline = time.Now().Add(remaining)
	}
	var totalWeight float64
	for _, s := range steps {
		totalWeight += d.weigh(s)
	}
	stepDeadline := time.Now().Add(time.Duration(float64(remaining) * d.weigh(current) / totalWeight))
	err := trial.ForEach(ctx, d.workers, tests, func(ctx context.Context, index int, t *testState) error {
		if current.isRetry {
			t.log.clearTimeout(current.Unit)
		}
		probe := &Probe{
			Subject: t.subject, ctx: ctx, experiment: t.adjustTier(current.Experiment), isRetry: current.isRetry, log: &t.log,
			Deadline: trial.SplitDeadline(stepDeadline, d.workers, len(tests)-index), FollowUpDeadline: d.deadline,
		}
		d.progress.SetCurrent(t.subject.Profile.Target, current.Unit.Plural)
		explanation := current.Search(probe)
		probe.refineSpecOrder(explanation)
		if _, notRun := errors.AsType[*trial.NotRunError](probe.err); notRun {
			t.log.addFact(Fact{Kind: NotTried, Name: current.Unit.Plural, Err: probe.err})
			return nil
		}
		if probe.err != nil || explanation == nil {
			return probe.err
		}
		return d.conclude(ctx, t, explanation)
	})
	d.open = slices.DeleteFunc(d.open, func(t *testState) bool { return t.done })
	return err
}

// weigh returns the claim of s on the remaining time.
func (d *driver) weigh(s step) (weight float64) {
	for _, t := range d.open {
		if s.appliesTo(t) {
			weight += s.weigh(t.subject)
		}
	}
	return weight
}

// adjustTier makes x optional for a test whose subtests each get it.
func (t *testState) adjustTier(x Experiment) Experiment {
	if t.hasSubtests && x.Forces != 0 {
		x.Tier = Optional
	}
	return x
}

// explainNothing returns the explanation of a test for which no experiment found a cause.
func (t *testState) explainNothing() *Explanation {
	p := t.subject.Profile
	switch {
	case t.subject.FailsAlone() && p.Passing == nil && !t.log.sawPass && t.log.timedOutEssential == nil:
		return &Explanation{Cause: Broken}
	case t.subject.FailsAlone():
		return &Explanation{Cause: Unknown}
	case t.log.unexplained != nil:
		return &Explanation{Cause: Unknown, Finding: explore.NewUnreproducedFinding(p, t.log.unexplained)}
	}
	return &Explanation{Cause: None}
}

// conclude reports an explanation, unless it adds nothing to those already reported.
func (d *driver) conclude(ctx context.Context, t *testState, e *Explanation) error {
	p := t.subject.Profile
	if err := addFinding(ctx, p, e); err != nil {
		return err
	}
	diagnosis := &Diagnosis{Profile: p, Explanation: *e}
	if !e.Cause.IsExplained() {
		diagnosis.Facts = append(diagnosis.Facts, t.log.facts...)
		diagnosis.Tried, diagnosis.TimedOut, diagnosis.Variables = t.log.attempts, t.log.timedOut, t.subject.listUnvariedVariables()
		isLimited := p.Baseline.Outcome != trial.Passed || p.Baseline.Conditions.Mode == token.Real
		diagnosis.Unchecked = e.Cause == None && (isLimited || slices.Contains(t.log.facts, Fact{Kind: SkippedWhenForced}))
		diagnosis.EssentialTimedOut = e.Cause == None && t.log.timedOutEssential != nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	id := diagnosis.ID()
	known := d.causes[id]
	isNew := known == nil && !t.hasCause || e.Cause.IsExplained() && !slices.Contains(known, e.Cause) && (d.opts.All || t.hasCause)
	if isNew && (e.Cause != None || t.parent == nil) {
		d.report(diagnosis)
		d.causes[id] = append(known, e.Cause)
	}
	// A test that pollutes itself may have other faults, which are likelier to be the one that a person saw.
	pollutesItself := e.Cause == Order && t.log.failsWhenRepeated && !t.hasCause && e.Comparisons[0].Failing.Conditions.Count > 1
	t.hasCause = true
	t.done = !d.opts.All && !pollutesItself || !e.Cause.IsExplained() || t.subject.FailsAlone()
	if t.done {
		d.progress.Done.Add(1)
	}
	return nil
}

// addFinding makes the token for e's first comparison, or else for a failing baseline.
func addFinding(ctx context.Context, p trial.Profile, e *Explanation) (err error) {
	failed := p.Baseline
	if len(e.Comparisons) > 0 {
		failed, p = e.Comparisons[0].failed, e.Comparisons[0].Failing.apply(p)
	}
	if e.Finding != nil || failed.Outcome != trial.Failed {
		return nil
	}
	if e.Finding, err = explore.Confirm(ctx, p, failed); err != nil {
		return err
	}
	if e.Finding == nil {
		e.Finding = explore.NewUnreproducedFinding(p, failed)
	}
	for _, other := range e.Comparisons[min(1, len(e.Comparisons)):] {
		if before := other.Failing.Conditions.Before; before != nil {
			e.Finding.Token.AlsoBefore = append(e.Finding.Token.AlsoBefore, before)
		}
	}
	if len(e.Comparisons) > 0 && e.Comparisons[0].Failing.Conditions.Instant != e.Comparisons[0].Control.Conditions.Instant {
		e.Finding.Token.DependsOnStartTime = true
	}
	return nil
}
