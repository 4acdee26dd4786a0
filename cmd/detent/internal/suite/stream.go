package suite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// emitStart opens the package's part of the stream, unless it is open.
func (p *pkg) emitStart() {
	if !p.startTime.IsZero() {
		return
	}
	p.startTime = time.Now()
	p.observer.Event(testproc.Event{Time: p.startTime, Action: testproc.Start, Package: p.result.Path})
	if p.opts.Shuffle != nil && len(p.tests) > 0 {
		p.emitOutput("", p.formatShuffleLine())
	}
}

func (p *pkg) formatShuffleLine() string { return fmt.Sprintf("-test.shuffle %d\n", *p.opts.Shuffle) }

// emit adds an event of a test process, or a synthetic one, to the stream.
func (p *pkg) emit(e testproc.Event) {
	e.Package = p.result.Path
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if e.Frame {
		e.OutputType = "frame"
	}
	p.cache.record(e)
	p.observer.Event(e)
}

// emitOutput adds text of detent's own to the stream.
func (p *pkg) emitOutput(test, text string) {
	for line := range strings.Lines(text) {
		p.emit(testproc.Event{Action: testproc.Output, Test: test, Output: line})
	}
}

// emitPackageVerdict closes the package's part of the stream as go test does.
func (p *pkg) emitPackageVerdict() {
	for _, top := range slices.Sorted(maps.Keys(p.streamed)) {
		p.closeStreamed(top, true)
	}
	res := p.result
	emitFrame := func(text string) { p.emit(testproc.Event{Action: testproc.Output, Output: text, Frame: true}) }
	if p.calledRun && res.Status != results.NotRun {
		emitFrame(strings.ToUpper(string(res.Status)) + "\n")
		if res.Covered != "" {
			emitFrame(res.Covered + "\n")
		}
	}
	emitFrame(res.Line())
	elapsed := float64(res.Elapsed.Duration().Milliseconds()) / 1000
	end := testproc.Event{Action: testproc.Action(res.Status), Elapsed: &elapsed}
	switch {
	case res.Status == results.NotRun:
		end.Action = testproc.Skip
		if len(res.Tests) > results.Count(res)[results.NotRun] || p.calledRun {
			end.Action = testproc.Fail // a reader of the stream must not take half a package for a pass
		}
	case res.Remark == results.BuildFailed:
		end.FailedBuild = p.binary.FailedBuild
	case res.Remark == results.SkippedByTestMain, res.Remark == results.NoTestFiles && res.Covered != "":
		end.Action = testproc.Pass
	}
	p.emit(end)
}

// A streamedTest is a test or subtest that is in the stream, and will start
// again because its process crashed. The stream has each test only once.
type streamedTest struct {
	name  string
	ended bool
}

// rememberStreamed records an open test that will start again, with its subtests that have ended.
func (p *pkg) rememberStreamed(t *runningTest) {
	top := t.top.Name
	for _, sub := range t.Subtests {
		if sub.Status != "" {
			p.streamed[top] = append(p.streamed[top], streamedTest{sub.Name, true})
		}
	}
	p.streamed[top] = append(p.streamed[top], streamedTest{t.Name, t.streamed})
}

// emitTestStart adds the start of a test to the stream, unless an earlier
// process has. It reports whether the stream has the test's verdict too.
func (p *pkg) emitTestStart(name string, now time.Time) (ended bool) {
	top := testproc.TopLevel(name)
	i := slices.IndexFunc(p.streamed[top], func(t streamedTest) bool { return t.name == name })
	if i < 0 {
		p.emit(testproc.Event{Time: now, Action: testproc.Started, Test: name})
		return false
	}
	ended = p.streamed[top][i].ended
	p.streamed[top] = slices.Delete(p.streamed[top], i, i+1)
	return ended
}

// closeStreamed ends the subtests of top that did not start again, and with includeTop top itself.
func (p *pkg) closeStreamed(top string, includeTop bool) {
	var kept []streamedTest
	for _, t := range p.streamed[top] {
		if t.name == top && !includeTop {
			kept = append(kept, t)
		} else if !t.ended {
			p.emitVerdict(&results.Test{Name: t.name, Status: results.NotRun})
		}
	}
	delete(p.streamed, top)
	if kept != nil {
		p.streamed[top] = kept
	}
}

func (p *pkg) emitVerdictLine(t *results.Test) {
	line := fmt.Sprintf("--- %s: %s (%.2fs)\n", strings.ToUpper(string(t.Status)), t.Name, t.Elapsed)
	p.emit(testproc.Event{Action: testproc.Output, Test: t.Name, Frame: true, Output: line})
}

// emitVerdict adds a test's status to the stream.
func (p *pkg) emitVerdict(t *results.Test) {
	action := testproc.Action(t.Status)
	if t.Status == results.NotRun {
		action = testproc.Skip // the nearest that the stream has
	}
	if cause := t.Details().Cause; cause != "" {
		p.emit(testproc.Event{Action: testproc.Output, Test: t.Name, Output: "    detent: " + cause + "\n"})
	}
	if rerun := t.Details().Rerun; rerun != "" {
		p.emit(testproc.Event{Action: testproc.Output, Test: t.Name, Output: "    detent: rerun: " + rerun + "\n"})
	}
	elapsed := float64(t.Elapsed)
	p.emit(testproc.Event{Action: action, Test: t.Name, Elapsed: &elapsed})
}
