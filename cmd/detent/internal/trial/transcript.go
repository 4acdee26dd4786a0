package trial

import (
	"cmp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/spool"
	"github.com/detent/detent/cmd/detent/internal/testproc"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

var outcomes = map[testproc.Action]Outcome{testproc.Pass: Passed, testproc.Fail: Failed, testproc.Skip: Skipped}

// A transcript builds a [Result] from the events of a process.
type transcript struct {
	spec   Spec
	pkg    *Package
	result Result
	output spool.Clip
	// instances holds the serial numbers of the target's instances that have not
	// ended. A package and its external test package may each have a test of its name.
	instances map[int]bool
	// subtestIndexes holds the index of each subtest in the result.
	subtestIndexes map[string]int
}

func newTranscript(spec Spec, pkg *Package) *transcript {
	return &transcript{
		spec: spec, pkg: pkg, result: Result{Conditions: spec.Conditions},
		instances: make(map[int]bool), subtestIndexes: make(map[string]int),
	}
}

func (t *transcript) add(e testproc.Event) {
	r := &t.result
	if e.Inner && e.Action != testproc.Output {
		return
	}
	if e.IsTopLevel() && e.Action.Ends() {
		r.Verdicts = append(r.Verdicts, Verdict{e.Test, outcomes[e.Action]})
	}
	if e.IsTopLevel() && e.Action == testproc.Started && e.Test == t.spec.Test && r.Outcome != Failed {
		if len(t.instances) == 0 {
			t.output.Reset()
		}
		t.instances[e.Serial] = true
	}
	if e.Serial != 0 && (!t.instances[e.TopSerial] || r.Outcome == Failed) {
		return
	}
	switch {
	case e.Action == testproc.Output && !e.Frame:
		t.output.Add(t.pkg.Redactor.Redact(e.Output))
	case e.Action == testproc.Paused && e.IsTopLevel():
		r.Parallel = true
	case !e.Action.Ends() || e.Serial == 0:
	case !e.IsTopLevel():
		t.addSubtest(e.Test, outcomes[e.Action])
	default:
		delete(t.instances, e.Serial)
		if e.Action != testproc.Skip || r.Outcome != Passed { // one instance that ran is enough
			r.Outcome = outcomes[e.Action]
		}
	}
}

// addSubtest records the subtests of every instance. Of two outcomes for one name it keeps a failure, or else the later.
func (t *transcript) addSubtest(name string, outcome Outcome) {
	r := &t.result
	if index, ok := t.subtestIndexes[name]; !ok {
		t.subtestIndexes[name] = len(r.Subtests)
		r.Subtests = append(r.Subtests, Verdict{name, outcome})
	} else if r.Subtests[index].Outcome != Failed {
		r.Subtests[index].Outcome = outcome
	}
	if outcome == Failed {
		t.output.Add("--- FAIL: " + t.pkg.Redactor.Redact(name) + "\n")
	}
}

// finish returns the result of a process that has ended.
func (t *transcript) finish(exit *testproc.Exit, report wire.Report) *Result {
	r := &t.result
	r.Finished, r.ExitedZero, r.Duration = exit.Verdict != "", exit.Code == 0, exit.Elapsed
	r.Trace, report.Trace = trace.New(report.Trace), nil
	r.Report, r.Output = report, t.output.String()
	for _, test := range exit.Running {
		crashed := Verdict{testproc.TopLevel(test.Name), Failed}
		if len(r.Verdicts) == 0 || r.Verdicts[len(r.Verdicts)-1] != crashed {
			r.Verdicts = append(r.Verdicts, crashed)
		}
		if t.instances[test.TopSerial] {
			r.Outcome = Failed
			if test.Serial != test.TopSerial {
				r.Subtests = append(r.Subtests, Verdict{test.Name, Failed})
			}
		}
	}
	switch {
	case report.Failures > 0 || r.FindSubtest(Failed) != "":
		r.Outcome = Failed
	case r.Outcome == Passed:
		r.Outcome = t.judgeSubtests()
	case r.Outcome == "" && report.Done: // a batch has no events
		r.Outcome = Passed
	}
	// Such as a check for leaks in TestMain. With other tests in the process, it may be theirs.
	failedLate := r.Outcome == Passed && !r.ExitedZero && t.spec.isAlone()
	if r.Outcome == Failed || failedLate {
		t.parseFailure(exit, failedLate)
	}
	r.Outcome = cmp.Or(r.Outcome, NotRun)
	return r
}

func (t *transcript) parseFailure(exit *testproc.Exit, failedLate bool) {
	r := &t.result
	opts := failure.Options{Package: t.pkg.ImportPath, FailSite: r.Report.FailSite, TimedOut: exit.TimedOut}
	if len(exit.Running) > 0 {
		opts.ExitStatus = exit.Status
	}
	r.Outcome, r.Failure = Failed, failure.Parse(strings.NewReader(r.Output), opts)
	switch {
	case r.Failure.Kind == failure.EngineFault:
		r.Outcome = Unsupported
	case r.Failure.Kind == failure.Assertion && failedLate:
		r.Failure = failure.Failure{Kind: failure.Exit, Message: "the test passed, and then its process failed: " + exit.Status}
	}
}

// judgeSubtests returns the outcome of a test that passed, given the subtests that its spec selects.
func (t *transcript) judgeSubtests() Outcome {
	if len(t.result.Subtests) == 0 && t.spec.Subtests == nil {
		return Passed
	}
	filter, _ := framework.NewFilter(Spec{Test: t.spec.Test, Subtests: t.spec.Subtests}.formatRunPattern(), "")
	parents := make(map[string]bool)
	for _, v := range t.result.Subtests {
		parent, _, _ := strings.CutLast(v.Test, "/")
		parents[parent] = true
	}
	leaves := slices.DeleteFunc(slices.Clone(t.result.Subtests), func(v Verdict) bool {
		return parents[v.Test] || v.Outcome != Skipped && !filter.Reaches(v.Test)
	})
	switch {
	case len(leaves) == 0:
		return Missing
	case !slices.ContainsFunc(leaves, func(v Verdict) bool { return v.Outcome != Skipped }):
		return Skipped
	}
	return Passed
}
