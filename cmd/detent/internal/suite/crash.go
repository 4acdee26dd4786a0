package suite

import (
	"fmt"
	"maps"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// recoverFromCrash handles a process that ended among its tests. It always
// records a failure, and returns the jobs for the tests that are left.
func (c *resultCollector) recoverFromCrash(exit *testproc.Exit) []*job {
	crashed, suspects := c.attributeCrash(exit)
	cause := c.describeExit(exit)
	if !exit.TimedOut {
		cause = "the process ended while this test ran: " + cause
	}
	c.failCrashedTests(crashed, cause)
	// A terse process does not say which tests have run.
	canRestart := c.part == nil && !c.pkg.opts.FailFast && !exit.Terse
	resumed := c.planResumption(crashed)
	c.markRecordedFailures()

	// A test that ended its process is not repeated, even under -count.
	excluded := make(map[string]bool)
	for _, test := range crashed {
		excluded[testproc.TopLevel(test.Name)] = true
	}
	c.finalizePending()
	if n := len(c.finished); n > 0 && c.lastAction == testproc.Fail && hasFailed(c.finished[n-1].Test) {
		excluded[c.finished[n-1].Name] = true
	}
	if canRestart {
		c.requeueOpenTests(exit, excluded)
	}
	c.endOpenTests(results.NotRun, "its process ended first")
	c.finalizePending()
	if !c.failed {
		c.failProcess("the process ended early: "+c.describeExit(exit), c.lastOutput.String())
	}

	if !canRestart {
		c.markRestNotRun(causeProcessFailed)
		return resumed
	}
	return append(resumed, c.restart(excluded, suspects)...)
}

// planResumption returns the job that runs the rest of a suite in which one case
// crashed, if its framework allows that. The two processes become parts of one result.
func (c *resultCollector) planResumption(crashed []testproc.Instance) []*job {
	p := c.pkg
	if len(crashed) != 1 || crashed[0].Serial == crashed[0].TopSerial || p.opts.FailFast {
		return nil
	}
	top := c.open[crashed[0].TopSerial]
	if top == nil {
		return nil
	}
	var started []string
	for _, sub := range top.Subtests {
		started = append(started, sub.Name)
	}
	flags := framework.ListResumeFlags(p.target, top.Name, started)
	// A case that started again ignores the flags, and would crash for ever.
	if flags == nil || slices.Contains(c.resumeFlags, flags[len(flags)-1]) {
		return nil
	}
	if c.part == nil {
		c.part = &splitPart{splitTest: &splitTest{name: top.Name, remainingParts: 1, started: true}}
		p.splits = append(p.splits, c.part.splitTest)
	}
	c.part.remainingParts++
	top.Status = results.Failed

	next := *c.job
	next.tests, next.all, next.resumeFlags = []string{top.Name}, false, slices.Concat(c.resumeFlags, top.rerunFlags, flags)
	return []*job{&next}
}

// restart returns the jobs for the remaining runs, and marks those that they leave out as not run.
func (c *resultCollector) restart(excluded map[string]bool, suspects []string) []*job {
	c.finalizePending()
	next := c.planRestart(excluded, suspects)
	// A job that is no smaller than this one could end the same way for ever.
	if slices.ContainsFunc(next, func(j *job) bool { return j.countRuns() >= c.countRuns() }) {
		next = nil
	}
	c.resolveIncompleteRepetitions(next)
	return next
}

func (j *job) countRuns() int { return len(j.tests) * j.count }

// attributeCrash returns the tests or subtests that ended the process. If there
// are none it records the failure itself, and if one of several parallel tests
// did it, returns their top-level tests as suspects.
func (c *resultCollector) attributeCrash(exit *testproc.Exit) (crashed []testproc.Instance, suspects []string) {
	listRunningUnder := func(top testproc.Instance) []testproc.Instance {
		return slices.DeleteFunc(slices.Clone(exit.Running), func(test testproc.Instance) bool { return test.TopSerial != top.TopSerial })
	}
	if exit.TimedOutTest.Serial != 0 {
		return listRunningUnder(exit.TimedOutTest), nil
	}
	if exit.TimedOut && len(exit.Running) > 0 {
		return exit.Running, nil
	}
	crash := c.findCrash()
	if c.lastAction == testproc.Fail && crash.IsReported() {
		return nil, nil
	}

	var endedTest string
	for _, name := range crash.TestNames() {
		if i := slices.IndexFunc(exit.Running, func(test testproc.Instance) bool { return testproc.TopLevel(test.Name) == name }); i >= 0 {
			return listRunningUnder(exit.Running[i]), nil
		}
		if c.runCounts[name] > 0 {
			endedTest = name
		}
	}
	for _, test := range exit.Running {
		suspects = append(suspects, testproc.TopLevel(test.Name))
	}
	suspects = slices.Compact(slices.Sorted(slices.Values(suspects)))
	output := c.lastOutput.String()
	switch {
	case c.pending != nil && len(suspects) == 0:
		c.pending.Status, c.pending.cause = results.Failed, "its process crashed after it: "+c.describeExit(exit)
	case endedTest != "":
		c.failProcess("a goroutine that "+endedTest+" left running crashed the process", output)
	case len(suspects) == 1:
		return exit.Running, nil
	case len(suspects) == 0:
		c.failProcess("the process ended between tests: "+c.describeExit(exit), output)
	default:
		c.failProcess(fmt.Sprintf("the process ended (%s) while %s ran in parallel; each was then run alone", exit.Status, results.JoinTruncated(suspects)), output)
		return nil, suspects
	}
	return nil, nil
}

// failCrashedTests marks open tests as failed, and gives the first the output of the crash.
func (c *resultCollector) failCrashedTests(crashed []testproc.Instance, cause string) {
	for i, test := range crashed {
		t := c.open[test.Serial]
		if t == nil {
			continue
		}
		t.Status, t.cause = results.Failed, cause
		if i == 0 && c.lastOutputSerial != t.serial {
			t.output.Add(c.lastOutput.String())
			c.pkg.emitOutput(t.Name, c.lastOutput.String())
		}
	}
}

// requeueOpenTests discards the open tests that can start again. One that has
// failed, or may have, cannot: it might then pass. -run selects by name, so
// that also applies to the other instances of its name.
func (c *resultCollector) requeueOpenTests(exit *testproc.Exit, excluded map[string]bool) {
	final := maps.Clone(excluded)
	for _, t := range c.listIncompleteRepetitions() {
		final[t.Name] = final[t.Name] || hasFailed(t)
	}
	for _, t := range c.open {
		switch {
		case hasFailed(t.Test) || t.hasFailedSubtest():
			final[t.top.Name] = true
		case t.top != t:
		case exit.Plain && !t.isPaused(), c.pkg.sourceIndex().MayFailSilently(t.Name, t.isPaused()):
			final[t.Name] = true
			t.cause = "its process ended first; it was not run again, because it may have failed without output (t.Fail)"
		}
	}
	for _, t := range c.listOpenTests() {
		if !final[t.top.Name] && c.open[t.top.serial] != nil {
			delete(c.open, t.serial)
			c.pkg.rememberStreamed(t)
		}
	}
}

// listIncompleteRepetitions returns the results of those tests that have had
// only some of a repetition's runs: one for each copy and each of -cpu.
func (c *resultCollector) listIncompleteRepetitions() (tests []*results.Test) {
	seen := make(map[string]int)
	for _, t := range slices.Backward(c.finished) {
		seen[t.Name]++
		if seen[t.Name] <= c.runCounts[t.Name]%max(1, c.pkg.countRunsPerRepetition(t.Name)) {
			tests = append(tests, t.Test)
		}
	}
	return tests
}

// resolveIncompleteRepetitions drops the results that the next jobs will
// replace, and marks the runs that they leave out as not run.
func (c *resultCollector) resolveIncompleteRepetitions(next []*job) {
	p := c.pkg
	restarted := make(map[string]bool)
	for _, j := range next {
		for _, name := range j.tests {
			restarted[name] = true
		}
	}
	replaced := make(map[*results.Test]bool)
	for _, t := range c.listIncompleteRepetitions() {
		replaced[t] = restarted[t.Name] && (t.Status == results.Passed || t.Status == results.Skipped)
	}
	p.result.Tests = slices.DeleteFunc(p.result.Tests, func(t *results.Test) bool { return replaced[t] })
	p.markNotRun(slices.DeleteFunc(slices.Clone(c.tests), func(name string) bool { return restarted[name] }), c.runCounts, causeProcessFailed)
}

// planRestart returns the jobs for the runs that a crash prevented. Each suspect has its own.
func (c *resultCollector) planRestart(excluded map[string]bool, suspects []string) []*job {
	p := c.pkg
	skipped := make(map[string]bool)
	for _, t := range c.listIncompleteRepetitions() {
		skipped[t.Name] = skipped[t.Name] || t.Status == results.Failed || t.Status == results.NotRun
	}
	mentions := make(map[string]int)
	for _, name := range c.tests {
		mentions[name]++
	}

	var jobs []*job
	byCount := make(map[int][]string)
	done := maps.Clone(c.runCounts)
	for _, name := range c.tests {
		runs := p.countRunsPerRepetition(name)
		remaining := p.countRepetitions(name, c.count) - c.runCounts[name]/(runs*mentions[name])
		switch {
		case c.count == 1 && done[name] >= runs: // -order may name a test several times
			done[name] -= runs
		case excluded[name] || skipped[name] || remaining <= 0:
		case slices.Contains(suspects, name):
			jobs = append(jobs, p.planSharedJobs([]string{name}, remaining, c.first+c.count-remaining)...)
			skipped[name] = true
		default:
			byCount[remaining] = append(byCount[remaining], name)
		}
	}
	for _, remaining := range slices.Backward(slices.Sorted(maps.Keys(byCount))) {
		jobs = append(jobs, p.planSharedJobs(byCount[remaining], remaining, c.first+c.count-remaining)...)
	}
	return jobs
}
