package suite

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
	"github.com/detent/detent/cmd/detent/internal/spool"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A resultCollector turns the events of one job's process into results. It takes
// handleEvent for each event and then one handleExit, and does no I/O of its own.
type resultCollector struct {
	*job
	open      map[int]*runningTest // by serial
	openInner map[int]string       // the names of inner tests, by serial
	finished  []*runningTest       // top-level tests with a final status, in that order
	runCounts map[string]int       // of each top-level test that has ended
	// pending is the last verdict of a process with one test. A failure of that
	// process is the test's, so its verdict waits for the exit.
	pending *runningTest
	failed  bool // a failure has been recorded

	pausedBudget outputBudget

	strayOutput spool.Clip // of no test, or of one that passed despite a race report
	// lastOutput is the output since the last frame, where a crash would be.
	// lastOutputSerial is the test that it was attributed to.
	lastOutput       spool.Clip
	lastOutputSerial int
	lastAction       testproc.Action
	// pendingText is the end of a split line, which may be the start of a secret.
	pendingText string
}

// A runningTest is an instance of a test or subtest that has started.
type runningTest struct {
	*results.Test
	serial int
	top    *runningTest // itself for a top-level test
	output spool.Clip
	cause  string
	// rerunFlags is what its framework adds to the command that runs it again.
	rerunFlags []string

	reservedOutput outputBudget // while it is paused
	startTime      time.Time
	resumeTime     time.Time // zero while it is paused
	endTime        time.Time
	runTime        time.Duration

	// streamed is set if the stream has this test's verdict from an earlier process.
	streamed bool
	// Set by parseOutputMarkers.
	hasError, hasRaceReport, stoppedParent bool
}

func newResultCollector(j *job) *resultCollector {
	return &resultCollector{job: j, open: make(map[int]*runningTest), openInner: make(map[int]string), runCounts: make(map[string]int)}
}

func (c *resultCollector) hasOneTest() bool { return len(c.tests) == 1 }

func (c *resultCollector) handleEvent(e testproc.Event) {
	t := c.open[e.Serial]
	switch {
	case e.Action == testproc.Output:
		c.handleOutput(e)
		return
	case e.Inner:
		c.handleInnerEvent(e)
		return
	case e.Action == testproc.Started:
		c.startTest(e)
	case e.Action.Ends() && e.Action != testproc.Pass && e.Interrupted && t != nil && !t.hasError:
		// A handler of the interrupt, such as Ginkgo's, has ended it. It stays open, and so counts as not run.
	case e.Action.Ends():
		if t == nil { // a benchmark that fails has no start
			t = c.startTest(e)
		}
		c.handleVerdict(t, e)
	default:
		c.updatePauseState(t, e)
		if t != nil && e.Action == testproc.Attr && e.Key == framework.RerunAttribute {
			t.top.rerunFlags = append(t.top.rerunFlags, strings.Clone(e.Value))
		}
		c.pkg.emit(e)
	}
	c.lastAction = e.Action
}

// handleInnerEvent keeps an inner test in the stream, as go test -json does,
// and out of the results.
func (c *resultCollector) handleInnerEvent(e testproc.Event) {
	if e.Action == testproc.Started {
		c.openInner[e.Serial] = strings.Clone(e.Test)
	} else if e.Action.Ends() {
		delete(c.openInner, e.Serial)
	}
	c.pkg.emit(e)
}

func (c *resultCollector) handleOutput(e testproc.Event) {
	p, t := c.pkg, c.open[e.Serial]
	switch {
	case e.Inner:
		t = c.open[e.TopSerial]
	case e.Frame:
		c.lastOutput.Reset()
		// The verdict lines of the package and of top-level tests are emitted once they are final.
		if e.Test != "" && (!e.IsTopLevel() || !strings.HasPrefix(e.Output, "---")) {
			p.emit(e)
		}
		return
	case e.Test == "" && p.isProcessSummary(e.Output):
		return
	case e.Test == "":
		t = c.pending
	}
	// A very long line arrives in several events, which may split a secret.
	if isSplit := e.IsSplitLine(); isSplit || c.pendingText != "" && !e.Frame {
		e.Output, c.pendingText = p.redactor.RedactChunk(c.pendingText+e.Output, !isSplit)
	}
	p.emit(e)

	text := p.redactor.Redact(e.Output) // before a secret can be truncated
	if e.Frame {
		c.lastOutput.Reset()
	} else {
		c.lastOutput.Add(text)
		c.lastOutputSerial = 0
	}
	if t == nil {
		c.strayOutput.Add(text)
	} else {
		t.output.Add(text)
		c.lastOutputSerial = t.serial
	}
	c.parseOutputMarkers(t, e)
}

// isProcessSummary reports whether each process prints line, and the package's stream has it only once.
func (p *pkg) isProcessSummary(line string) bool {
	return p.record.Coverage != nil && strings.HasPrefix(line, "coverage: ") || p.opts.Shuffle != nil && line == p.formatShuffleLine()
}

func (c *resultCollector) startTest(e testproc.Event) *runningTest {
	p := c.pkg
	t := &runningTest{Test: &results.Test{Name: strings.Clone(e.Test)}, serial: e.Serial, startTime: e.Time, resumeTime: e.Time}
	if t.top = c.open[e.TopSerial]; t.top != nil {
		t.top.Subtests = append(t.top.Subtests, t.Test)
	} else {
		c.finalizePending()
		t.top = t
		t.Repetition = c.first + c.runCounts[t.Name]/max(1, p.copies[t.Name])%c.count
		t.Split = slices.Contains(p.split, t.Name)
	}
	c.open[t.serial] = t

	if c.isSplit(t) {
		if c.part.started {
			return t
		}
		c.part.started = true
	}
	t.streamed = p.emitTestStart(t.Name, e.Time)
	return t
}

func (c *resultCollector) isSplit(t *runningTest) bool { return c.part != nil && t.Name == c.part.name }

func (c *resultCollector) updatePauseState(t *runningTest, e testproc.Event) {
	switch {
	case t == nil:
	case e.Action == testproc.Paused:
		t.pause(e.Time)
		t.reservedOutput = c.pausedBudget.reservePaused(&t.output)
	case e.Action == testproc.Continued:
		t.resumeTime = e.Time
		c.pausedBudget -= t.reservedOutput
	}
}

func (t *runningTest) isPaused() bool { return t.resumeTime.IsZero() }

func (t *runningTest) pause(now time.Time) {
	if !t.isPaused() {
		t.runTime += now.Sub(t.resumeTime)
		t.resumeTime = time.Time{}
	}
}

func (t *runningTest) hasFailedSubtest() bool { return slices.ContainsFunc(t.Subtests, hasFailed) }

func hasFailed(t *results.Test) bool { return t.Status == results.Failed }

func (c *resultCollector) handleVerdict(t *runningTest, e testproc.Event) {
	t.Elapsed = results.Seconds(*e.Elapsed)
	if e.Action != testproc.Fail {
		// A subtest would have failed t, so these are inner tests with names like subtests'.
		t.Subtests = slices.DeleteFunc(t.Subtests, hasFailed)
	} else if t.hasFailedSubtest() && c.findCrash().IsReported() {
		t.cause = "incomplete: the panic kept any later subtests from running"
	}
	c.endTest(t, results.Status(e.Action), e.Time)
}

// endTest gives an open test its status.
func (c *resultCollector) endTest(t *runningTest, status results.Status, now time.Time) {
	delete(c.open, t.serial)
	t.pause(now)
	t.Status, t.Wall, t.endTime = status, results.SecondsOf(t.runTime), now
	c.failed = c.failed || t.top == t && status == results.Failed
	if t.hasRaceReport && status != results.Failed {
		c.strayOutput.Add(t.output.String())
	}
	if t.top == t {
		c.runCounts[t.Name]++
		c.finalizePending()
		c.pending = t
		if !c.hasOneTest() {
			c.finalizePending()
		}
		return
	}
	if t.stoppedParent && status == results.Failed {
		t.top.cause = "incomplete: " + t.Name + " stopped its parent, so later subtests did not run"
	}
	c.storeOutput(t)
	if t.streamed && status == results.Failed {
		t.streamed = c.pkg.emitTestStart(t.Name, now)
	}
	if !t.streamed || status == results.Failed {
		c.pkg.emitVerdict(t.Test)
	}
}

// finalizePending makes the pending verdict final.
func (c *resultCollector) finalizePending() {
	t := c.pending
	if t == nil {
		return
	}
	c.pending = nil
	c.storeOutput(t)
	c.finished = append(c.finished, t)
	if t.Status == results.Failed {
		t.Rerun = c.formatRerun(t)
		c.failed, c.pkg.failed = true, true
	}
	if c.isSplit(t) {
		c.part.addResult(c.pkg, t.Test)
	} else {
		c.pkg.addResult(t.Test)
	}
}

// formatRerun returns the command that runs a failed top-level test again.
func (c *resultCollector) formatRerun(t *runningTest) string {
	test := t.Test
	if c.resumeFlags != nil { // an earlier process failed too, in another subtest
		test = &results.Test{Name: t.Name, Repetition: t.Repetition}
	}
	command := c.formatTestRerun(test)
	for _, flag := range t.rerunFlags {
		command += " " + self.Quote(flag)
	}
	if c.resumeFlags != nil {
		c.part.merged.Rerun = command
	}
	return command
}

// storeOutput moves the output of a test that did not pass into its result.
func (c *resultCollector) storeOutput(t *runningTest) {
	switch t.Status {
	case results.Passed:
	case results.Failed:
		t.Failure = &results.Failure{Cause: t.cause, Output: c.pkg.truncateToBudget(&t.output), Started: t.startTime}
	default:
		t.Failure = &results.Failure{Cause: t.cause, Output: c.pkg.skipBudget.truncateToBudget(&t.output, false)}
	}
	t.output = spool.Clip{}
}

// listOpenTests returns the open tests, newest first, and so subtests before their parents.
func (c *resultCollector) listOpenTests() []*runningTest {
	return slices.SortedFunc(maps.Values(c.open), func(a, b *runningTest) int { return b.serial - a.serial })
}
