package cilog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A stream is the output of one package after another. A plain log names a package only at its end.
type stream struct {
	log   *Log
	usage *usage

	firstLine   int
	timestamp   string // of the current line
	margin      string // the indentation of the whole log
	partialLine string

	packageState
}

// A packageState is the part of a stream that is reset for each package.
type packageState struct {
	pkg Package
	// isSummary is true in a section that repeats failures.
	isSummary   bool
	shuffleSeed *int64
	order       []string // the top-level tests that have started
	startCount  int
	// tests holds those that are running or have failed, and failed the latter, of every repetition.
	tests   map[string]*testRun
	failed  []*testRun
	current *testRun // the owner of the next line, or nil

	// unattributed is what was printed outside any test.
	unattributed output
	// block receives every line while a race report, a crash or a Ginkgo failure is printed.
	block *block
	races []string
	specs []spec
}

// A testRun is one run of a test or subtest.
type testRun struct {
	name             string
	parent           *testRun
	serial           int
	predecessorCount int
	isPaused         bool
	hasEnded         bool
	verdictIndent    int
	elapsed          time.Duration
	ended            time.Time
	output           output
	// reports holds those of its failures that are not printed through package testing.
	reports []Message
}

func (t *testRun) topLevel() string { return testproc.TopLevel(t.name) }

func (s *stream) isIdle() bool { return len(s.tests) == 0 && s.block == nil && s.pkg.Verdicts == nil }

// getTest creates the test if its start is not in the log. It returns nil for no name, or past a limit.
func (s *stream) getTest(name string) *testRun {
	if t := s.tests[name]; t != nil || name == "" || len(name) > maxNameBytes || s.usage.testCount >= maxOpenTests {
		return t
	}
	if s.tests == nil {
		s.tests = make(map[string]*testRun)
	}
	s.startCount++
	s.usage.testCount++
	t := &testRun{name: strings.Clone(name), serial: s.startCount, predecessorCount: len(s.order), elapsed: unknownElapsed}
	for parent, ok := name, true; ok && t.parent == nil; {
		if parent, _, ok = strings.CutLast(parent, "/"); ok {
			t.parent = s.tests[parent]
		}
	}
	if t.parent != nil {
		t.predecessorCount = t.parent.predecessorCount
	}
	s.tests[t.name] = t
	return t
}

func (s *stream) startTest(name string) {
	s.endBlock()
	if old := s.tests[name]; old != nil && old.hasEnded && !s.isSummary {
		delete(s.tests, name)
	}
	s.current = s.getTest(name)
	if s.current != nil && !strings.Contains(name, "/") && s.log.verdictCount < maxVerdicts && len(s.order) < maxOpenTests {
		s.order = append(s.order, s.current.name)
	}
}

func (s *stream) resumeTest(name string) {
	if s.current = s.getTest(name); s.current != nil {
		s.current.isPaused = false
	}
}

func (s *stream) pauseTest(name string) {
	if t := s.tests[name]; t != nil {
		t.isPaused = true
	}
	s.current = nil
}

// endTest records a verdict, whose status is PASS, FAIL or SKIP.
func (s *stream) endTest(name, status string, elapsed time.Duration) {
	if status != "FAIL" {
		s.endBlock() // a crash that the process survived was only printed
	}
	if name != "" && !strings.Contains(name, "/") && status != "SKIP" && len(name) <= maxNameBytes && s.log.verdictCount < maxVerdicts {
		s.log.verdictCount += 1 + len(name)/64
		s.pkg.Verdicts = append(s.pkg.Verdicts, Verdict{strings.Clone(name), status == "FAIL", elapsed})
	}
	t := s.getTest(name)
	s.current = nil
	switch {
	case t == nil:
	case status == "FAIL" && len(s.failed) < maxFailures:
		if !t.hasEnded {
			s.failed = append(s.failed, t)
		}
		t.hasEnded, t.elapsed, t.ended = true, elapsed, parseTimestamp(s.timestamp)
		s.current = t // without -v, its output follows
	case !t.hasEnded:
		s.releaseTest(t)
	default: // it failed in an earlier repetition
		delete(s.tests, name)
	}
}

func (s *stream) releaseTest(t *testRun) {
	delete(s.tests, t.name)
	t.output.release(s.usage)
	s.usage.testCount--
}

// addOutput adds a line that is not part of go test's framing. isError is true if it is known to come from t.Error.
func (s *stream) addOutput(text string, isError bool) {
	if s.addToBlock(text) {
		return
	}
	if s.current != nil {
		s.current.output.add(text, isError, s.usage)
		return
	}
	s.addHint(text)
	s.unattributed.add(text, isError, s.usage)
}

// endPackage adds the package and its failures to the log.
func (s *stream) endPackage() {
	running := slices.DeleteFunc(slices.Collect(maps.Values(s.tests)), func(t *testRun) bool { return t.hasEnded })
	slices.SortFunc(running, func(a, b *testRun) int { return a.serial - b.serial })
	if s.block != nil && s.block.kind == crashBlock {
		s.attributeCrash(s.block.text.String(), running)
	}
	s.endBlock()
	s.attributeRemainder(running)
	s.addFailures()

	pkg := s.pkg
	pkg.Failed = pkg.Failed || len(s.failed) > 0
	if (pkg.Path != "" || pkg.Verdicts != nil) && !s.isSummary && len(pkg.Path) <= maxNameBytes && len(s.log.Packages) < maxPackages {
		s.log.Packages = append(s.log.Packages, &pkg)
	} else if s.isSummary {
		s.log.addSummaryVerdicts(&pkg)
	}
	for _, t := range slices.Concat(running, s.failed) {
		if t.serial > 0 {
			s.releaseTest(t)
			t.serial = 0
		}
	}
	s.unattributed.release(s.usage)
	s.packageState = packageState{}
}

// addSummaryVerdicts adds the failures of a summary that the rest of the log has not shown.
func (l *Log) addSummaryVerdicts(summary *Package) {
	var latest *Package
	for _, p := range l.Packages[max(0, len(l.Packages)-maxStreams):] {
		if p.Failed && (isPathSuffix(p.Path, summary.Path) || p.Path == "") {
			latest = p
			summary.Verdicts = slices.DeleteFunc(summary.Verdicts, func(v Verdict) bool {
				return slices.ContainsFunc(p.Verdicts, func(old Verdict) bool { return old.Failed && old.Test == v.Test })
			})
		}
	}
	if latest != nil {
		latest.Verdicts = append(latest.Verdicts, summary.Verdicts...)
	} else if len(summary.Verdicts) > 0 && len(l.Packages) < maxPackages {
		l.Packages = append(l.Packages, summary)
	}
}

// failTest marks a test as failed although the log has no verdict for it. name may be empty.
func (s *stream) failTest(name string) *testRun {
	if t := s.tests[name]; t == nil || !t.hasEnded {
		s.endTest(name, "FAIL", unknownElapsed)
	}
	if t := s.tests[name]; t != nil {
		return t
	}
	t := &testRun{elapsed: unknownElapsed, ended: parseTimestamp(s.timestamp)}
	s.failed = append(s.failed, t)
	return t
}

// attributeRemainder finds the failures that have no verdict: a log may be cut short, or be an excerpt.
func (s *stream) attributeRemainder(running []*testRun) {
	for _, t := range running {
		if !t.hasEnded && t.output.hasCertainFailure() {
			s.failTest(t.name)
		}
	}
	switch {
	case len(s.failed) > 0 || s.specs != nil:
	case s.races != nil:
		s.failTest(findTestInStacks(s.races[0]))
	case s.unattributed.hasCertainFailure():
		s.failTest(s.unattributed.findTestName())
	case s.pkg.Failed && !s.pkg.BuildFailed && len(running) > 0: // such as os.Exit or log.Fatal
		t := s.failTest(running[len(running)-1].name)
		exit := failure.Failure{Kind: failure.Exit, Message: "the process ended in the test"}
		t.reports = append(t.reports, Message{Report: failure.Report{Failure: exit}, IsCertain: true})
	}
}

func (s *stream) addFailures() {
	for _, t := range s.failed {
		messages := append(t.output.parse(s.pkg.Path), t.reports...)
		if len(s.failed) == 1 && len(messages) == 0 {
			messages = s.unattributed.parse(s.pkg.Path)
		}
		if t.output.hasRaceNotice || len(messages) == 0 {
			for _, report := range s.races {
				messages = append(messages, parseMessage(report, s.pkg.Path))
			}
		}
		isParent := slices.ContainsFunc(s.failed, func(other *testRun) bool { return strings.HasPrefix(other.name, t.name+"/") }) ||
			s.specs != nil && t == s.findSuiteTest()
		if isParent && !slices.ContainsFunc(messages, func(m Message) bool { return m.IsCertain && m.Report.Failure.Kind != failure.DataRace }) {
			continue
		}
		if len(messages) == 0 {
			messages = []Message{parseMessage("", "")}
		}
		s.log.addFailure(s.newFailure(t, messages))
	}
	s.addSpecFailures()
}

func (s *stream) newFailure(t *testRun, messages []Message) *Failure {
	topLevelElapsed := unknownElapsed
	if top := s.tests[t.topLevel()]; top != nil {
		topLevelElapsed = top.elapsed
	}
	return &Failure{
		Package: s.pkg.Path, Test: t.name, Messages: messages,
		Elapsed: t.elapsed, TopLevelElapsed: topLevelElapsed, Ended: cmp.Or(t.ended, parseTimestamp(s.timestamp)),
		Predecessors: slices.Clip(s.order[:min(t.predecessorCount, len(s.order))]), ShuffleSeed: s.shuffleSeed,
	}
}
