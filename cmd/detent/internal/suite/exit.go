package suite

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// handleExit gives every test of the job a status, or a job in which to start
// again, and returns those jobs. log is nil if the process wrote no test log.
func (c *resultCollector) handleExit(exit *testproc.Exit, log *testproc.TestLog) (next []*job) {
	p := c.pkg
	for _, serial := range slices.Backward(slices.Sorted(maps.Keys(c.openInner))) {
		p.emitVerdict(&results.Test{Name: c.openInner[serial], Status: results.NotRun})
	}
	if exit.Leaked {
		p.addWarning(c.describeLeak(exit))
	}
	started := len(c.runCounts)+len(c.open) > 0
	completed := c.hasCompleted(exit, log, started)
	p.calledRun = p.calledRun || started || completed

	switch {
	case exit.Killed:
		if exit.Quit {
			c.failCrashedTests(exit.Running, "it was running when detent received SIGQUIT")
		}
		c.endOpenTests(results.NotRun, "the run was stopped while it ran")
		p.result.Remark = results.Stopped
	case completed:
		c.handleCompletion(exit)
	case started && log == nil && exit.Code == 0 && !exit.TimedOut && len(c.open) == 0:
		// A test has replaced os.Stdout, and only a test log could show that the others ran.
		c.checkExitStatus(exit)
		next = c.restart(nil, nil)
	case started:
		next = c.recoverFromCrash(exit)
	case exit.Code == 0 && !exit.TimedOut:
		p.skippedRun = true
		c.markRestNotRun("TestMain skipped the package")
	default:
		c.handleEarlyExit(exit)
	}
	c.finalizePending()
	return next
}

// hasCompleted reports whether m.Run is known to have returned.
func (c *resultCollector) hasCompleted(exit *testproc.Exit, log *testproc.TestLog, started bool) bool {
	switch {
	case exit.Verdict != "" && started:
		return len(c.open) == 0 || exit.Code == 0 && !exit.TimedOut
	case exit.Verdict != "" && (!exit.Terse || log == nil): // else TestMain may have printed it
		return true
	}
	return log != nil && log.Complete && !exit.TimedOut && (exit.Code == 0 || exit.Code == 1)
}

// handleCompletion handles a process in which m.Run returned.
func (c *resultCollector) handleCompletion(exit *testproc.Exit) {
	p := c.pkg
	stoppedEarly := p.opts.FailFast && c.failed
	lostVerdicts := exit.Verdict == "" || len(c.open) > 0 || exit.Terse && !strings.Contains(c.strayOutput.String(), "testing: warning: no tests to run")
	cause := "TestMain left it out"
	switch {
	case stoppedEarly:
		cause = causeStopped
	case lostVerdicts && len(c.open)+len(c.listUnstartedTests()) > 0:
		cause = "its verdict was not printed, because the test binary closed or replaced os.Stdout, or turned test.v off"
		if exit.Code == 0 || exit.Terse && exit.Verdict != "" {
			c.inferPasses()
		} else if !c.failed {
			c.failProcess("the process failed ("+exit.Status+"), but some verdicts were not printed, because the test binary closed or replaced os.Stdout", p.truncateToBudget(&c.strayOutput))
		}
	}
	c.markRecordedFailures()
	c.endOpenTests(results.NotRun, cause)
	c.checkExitStatus(exit)
	c.markRestNotRun(cause)
}

// inferPasses passes the tests without a verdict, of a process that would have reported their failure.
func (c *resultCollector) inferPasses() {
	for i, name := range c.listUnstartedTests() {
		c.startTest(testproc.Event{Test: name, Serial: -1 - i, Time: time.Now()})
	}
	c.markRecordedFailures()
	c.endOpenTests(results.Passed, "")
	c.pkg.addWarning("the test binary closed or replaced os.Stdout, or turned test.v off, so some verdicts were not printed; those tests did not fail, and count as passed")
}

// listUnstartedTests returns the job's tests that have had no event.
func (c *resultCollector) listUnstartedTests() []string {
	open := make(map[string]bool)
	for _, t := range c.open {
		open[t.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(c.tests), func(name string) bool { return c.runCounts[name] > 0 || open[name] })
}

// markRestNotRun gives a status to the job's tests that have none.
func (c *resultCollector) markRestNotRun(cause string) {
	c.finalizePending()
	if c.part == nil {
		c.pkg.markNotRun(c.tests, c.runCounts, cause)
	} else if c.runCounts[c.part.name] == 0 {
		c.part.addResult(c.pkg, &results.Test{Name: c.part.name, Status: results.NotRun, Failure: &results.Failure{Cause: cause}})
	}
}

// failProcess records a failure of the process that belongs to no one test.
func (c *resultCollector) failProcess(cause, output string) {
	c.failed = true
	c.pkg.addError(&results.Failure{Cause: cause, Output: output, Rerun: c.formatProcessRerun(), Started: c.pkg.startTime})
}

// checkExitStatus compares the status of a completed process with its tests' verdicts.
func (c *resultCollector) checkExitStatus(exit *testproc.Exit) {
	p := c.pkg
	switch {
	case c.failed && exit.Code == 0:
		p.addWarning("a test failed but its process exited with status 0, so go test would say ok; TestMain should exit with the result of m.Run")
	case c.failed:
		if strings.TrimSpace(c.strayOutput.String()) != "" {
			p.result.Output += p.truncateToBudget(&c.strayOutput)
		}
	case exit.Code == 0 && exit.Verdict != testproc.Fail && !exit.TimedOut:
	case c.pending != nil:
		c.pending.Status, c.pending.cause = results.Failed, "the test itself ended well, but then its process failed: "+c.describeExit(exit)
	default:
		cause := "the process failed outside any test: " + c.describeExit(exit)
		if len(c.tests) > 1 {
			cause += "; -isolate shows which test leads to it"
		}
		c.failProcess(cause, p.truncateToBudget(&c.strayOutput))
	}
}

var undefinedFlag = regexp.MustCompile(`(?m)^flag provided but not defined: (\S+)`)

// handleEarlyExit handles a process that failed before its first test.
func (c *resultCollector) handleEarlyExit(exit *testproc.Exit) {
	if m := undefinedFlag.FindStringSubmatch(c.strayOutput.String()); m != nil {
		c.pkg.rejectedFlag = m[1]
		c.failProcess("its tests have no flag "+m[1], m[0]+"\n")
	} else {
		c.failProcess("the process failed before its first test, in TestMain or an init function: "+c.describeExit(exit), c.pkg.truncateToBudget(&c.strayOutput))
	}
	c.markRestNotRun(causeProcessFailed)
}

func (c *resultCollector) describeExit(exit *testproc.Exit) string {
	switch {
	case exit.TimedOutTest.Serial != 0:
		return fmt.Sprintf("it was still running after %v (-timeout-each)", c.pkg.timeoutEach)
	case exit.TimedOut:
		return fmt.Sprintf("the time for the whole process ran out (-timeout %v)", c.pkg.opts.Timeout)
	}
	return exit.Status
}

// markRecordedFailures fails the open tests that have reported an error.
func (c *resultCollector) markRecordedFailures() {
	for _, t := range c.open {
		if t.hasError && t.Status != results.Failed {
			t.Status, t.cause = results.Failed, "incomplete: its process ended first"
		}
	}
}

// endOpenTests ends the open tests: as failed if they or a subtest have been
// marked so, and otherwise with the given status and cause.
func (c *resultCollector) endOpenTests(status results.Status, cause string) {
	now := time.Now()
	type testKey struct {
		top  *runningTest
		name string
	}
	hasFailedSubtest := make(map[testKey]bool)
	for _, top := range c.open {
		for _, sub := range top.Subtests {
			for name, found := sub.Name, hasFailed(sub); found; {
				name, _, found = strings.CutLast(name, "/")
				hasFailedSubtest[testKey{top, name}] = true
			}
		}
	}
	for _, t := range c.listOpenTests() {
		t.Elapsed = results.SecondsOf(now.Sub(t.startTime).Round(10 * time.Millisecond))
		switch {
		case t.Status == results.Failed:
		case hasFailedSubtest[testKey{t.top, t.Name}]:
			t.Status = results.Failed
			if t.top == t && cause != "" {
				t.cause = "incomplete: " + cause
			}
		default:
			t.Status, t.cause = status, cmp.Or(t.cause, cause)
		}
		if t.top != t && t.Status == results.Failed {
			c.pkg.emitVerdictLine(t.Test)
		}
		c.endTest(t, t.Status, now)
	}
}

// describeLeak says which child outlived the process, and which test started it.
func (c *resultCollector) describeLeak(exit *testproc.Exit) string {
	if len(exit.Children) == 0 {
		return c.describeTestsAt(time.Time{}) + " left a child process that kept the output open"
	}
	var lines []string
	for _, child := range exit.Children {
		lines = append(lines, fmt.Sprintf("%s left a child process running, which was killed: %s (pid %d)", c.describeTestsAt(child.Started), child.Command, child.PID))
	}
	return strings.Join(lines, "\n")
}

// describeTestsAt names the tests that were running at about the given time.
func (c *resultCollector) describeTestsAt(instant time.Time) string {
	if c.hasOneTest() {
		return c.tests[0]
	}
	const tolerance = 25 * time.Millisecond
	var names []string
	for _, t := range c.finished {
		if t.endTime.Add(-t.runTime).Before(instant.Add(tolerance)) && t.endTime.After(instant) && !slices.Contains(names, t.Name) {
			names = append(names, t.Name)
		}
	}
	switch len(names) {
	case 0:
		return "a test or TestMain (-isolate shows which)"
	case 1:
		return names[0]
	}
	return "one of " + results.JoinTruncated(names) + " (-isolate shows which)"
}
