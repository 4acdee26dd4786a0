package suite

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// silentTest is the one simulated test that calls t.Fail.
const silentTest = "TestSilent"

// A simulator prints what a flaky test binary would, and records the truth.
type simulator struct {
	rng      *rand.Rand
	tests    []string        // in the binary's order; a name may be there twice
	parallel []bool          // by index in tests
	output   strings.Builder // of all processes
	exit     *testproc.Exit  // set once the current process has crashed

	crashRate, failureRate float64
	crashed                bool
	failed                 map[string]bool // tests whose output shows a failure
	failedSilently         map[string]bool
	messages               map[string]string // the test that reported each error
}

// A simulatedTest is an instance of a top-level test.
type simulatedTest struct {
	name      string
	stepCount int
	failed    bool
}

func (s *simulator) printFrame(format string, args ...any) {
	if s.exit == nil {
		fmt.Fprintf(&s.output, "\x16"+format+"\n", args...)
	}
}

func (s *simulator) printVerdict(name string, failed bool) {
	s.printFrame("--- %s: %s (0.00s)", map[bool]string{false: "PASS", true: "FAIL"}[failed], name)
	if failed && s.exit == nil && name != "Inner" {
		s.failed[testproc.TopLevel(name)] = true
	}
}

// maybeFail may report an error of name, which is t or a subtest of t.
func (s *simulator) maybeFail(t *simulatedTest, name string) bool {
	if s.exit != nil || s.rng.Float64() >= s.failureRate {
		return false
	}
	t.failed = true
	if t.name == silentTest {
		s.failedSilently[t.name] = true
		return true
	}
	message := fmt.Sprintf("error %d.", len(s.messages))
	s.messages[message], s.failed[t.name] = t.name, true
	s.printFrame("=== NAME  %s", name)
	fmt.Fprintf(&s.output, "\x0f    m_test.go:1: %s\x0e\n", message)
	return true
}

// maybeCrash may end the process. t is the running test, or nil.
func (s *simulator) maybeCrash(t *simulatedTest) {
	if s.exit != nil || s.rng.Float64() >= s.crashRate {
		return
	}
	const stack = "panic: boom\n\ngoroutine 7 [running]:\n%s()\n\t/m/m_test.go:1 +0x1\n"
	exit := &testproc.Exit{Code: 2}
	switch kind := s.rng.IntN(5); {
	case kind == 0:
		exit.Code = s.rng.IntN(2) // syscall.Exit or log.Fatal
	case kind == 1:
		exit.TimedOut = true
	case kind == 2 && t != nil:
		s.printVerdict(t.name, true)
		fmt.Fprintf(&s.output, stack, "testing.tRunner.func1")
	default: // in a goroutine of any test
		fmt.Fprintf(&s.output, stack, "m."+s.tests[s.rng.IntN(len(s.tests))]+".func1")
	}
	s.exit, s.crashed = exit, true
}

func (s *simulator) runStep(t *simulatedTest) {
	switch s.rng.IntN(4) {
	case 0:
		name := fmt.Sprint(t.name, "/", s.rng.Uint32())
		s.printFrame("=== RUN   %s", name)
		failed := s.maybeFail(t, name)
		s.maybeCrash(nil)
		s.printVerdict(name, failed)
	case 1:
		s.printFrame("=== RUN   Inner")
		s.maybeCrash(nil)
		s.printVerdict("Inner", true)
	default:
		s.maybeFail(t, t.name)
		s.maybeCrash(t)
	}
}

// runRepetition runs each selected test once, and reports whether any failed.
func (s *simulator) runRepetition(selected []string) (failed bool) {
	var paused, running []*simulatedTest
	for i, name := range s.tests {
		if !slices.Contains(selected, name) {
			continue
		}
		t := &simulatedTest{name: name, stepCount: 1 + s.rng.IntN(3)}
		s.printFrame("=== RUN   %s", name)
		s.runStep(t)
		if s.parallel[i] {
			s.printFrame("=== PAUSE %s", name)
			paused = append(paused, t)
			continue
		}
		s.printVerdict(name, t.failed)
		failed = failed || t.failed
		s.maybeCrash(nil)
	}
	for len(paused)+len(running) > 0 {
		i := s.rng.IntN(len(paused) + len(running))
		if i >= len(running) {
			i -= len(running)
			s.printFrame("=== CONT  %s", paused[i].name)
			running = append(running, paused[i])
			paused = slices.Delete(paused, i, i+1)
		} else if t := running[i]; t.stepCount > 0 {
			t.stepCount--
			s.runStep(t)
		} else {
			s.printVerdict(t.name, t.failed)
			failed = failed || t.failed
			running = slices.Delete(running, i, i+1)
		}
	}
	return failed
}

// runJob simulates a job's process, and feeds its events to a collector.
func (s *simulator) runJob(j *job) (next []*job) {
	fmt.Fprintln(&s.output, "# process for", j.tests)
	offset, failed := s.output.Len(), false
	s.exit = nil
	for range j.count {
		failed = s.runRepetition(j.tests) || failed
	}
	s.printFrame("%s", map[bool]string{false: "PASS", true: "FAIL"}[failed])
	if s.exit == nil {
		s.exit = &testproc.Exit{Code: map[bool]int{true: 1}[failed]}
	}
	c := newResultCollector(j)
	testproc.Parse([]byte(s.output.String()[offset:]), s.tests, s.exit, c.handleEvent)
	if s.exit.TimedOut && len(s.exit.Running) > 0 && s.rng.IntN(2) == 0 {
		s.exit.TimedOutTest = s.exit.Running[s.rng.IntN(len(s.exit.Running))]
	}
	return c.handleExit(s.exit, &testproc.TestLog{Complete: s.exit.Verdict != ""})
}

// A streamBalance counts each test's starts less its verdicts.
type streamBalance map[string]int

func (streamBalance) Planned(int, int)          {}
func (streamBalance) Finished(*results.Package) {}

func (b streamBalance) Event(e testproc.Event) {
	if e.Action == testproc.Started {
		b[e.Test]++
	} else if e.Action.Ends() && e.Test != "" {
		b[e.Test]--
	}
}

func newSimulator(seed uint64) *simulator {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := &simulator{
		rng: rng, crashRate: []float64{0, 0.05, 0.2}[rng.IntN(3)], failureRate: []float64{0, 0.1, 0.3}[rng.IntN(3)],
		failed: make(map[string]bool), failedSilently: make(map[string]bool), messages: make(map[string]string),
	}
	for range 2 { // the package, then its external tests
		for _, name := range []string{"TestA", "TestB", silentTest, "TestC"} {
			if rng.IntN(2) == 0 || len(s.tests) == 0 {
				s.tests, s.parallel = append(s.tests, name), append(s.parallel, rng.IntN(2) == 0)
			}
		}
	}
	return s
}

// findViolation compares a package's results with the truth, and returns "" if they agree.
func (s *simulator) findViolation(p *pkg, balance streamBalance) string {
	statuses, output := make(map[string][]results.Status), make(map[string]string)
	for _, top := range p.result.Tests {
		statuses[top.Name] = append(statuses[top.Name], top.Status)
		for t := range top.All() {
			output[top.Name] += t.Details().Output
		}
	}
	abnormal := s.crashed || len(s.failed)+len(s.failedSilently) > 0
	if abnormal != (p.result.Status == results.Failed) {
		return fmt.Sprintf("the package has status %q", p.result.Status)
	}
	for _, name := range p.tests {
		actual, copies := statuses[name], p.copies[name]
		hasFailure := slices.Contains(actual, results.Failed)
		switch {
		case len(actual) < copies, len(actual) > copies*p.opts.Count, !s.crashed && len(actual) < copies*p.opts.Count:
			return fmt.Sprintf("%s has %d copies, and under -count=%d the statuses %v", name, copies, p.opts.Count, actual)
		case s.failed[name] && !hasFailure, s.failedSilently[name] && !hasFailure && !slices.Contains(actual, results.NotRun):
			return fmt.Sprintf("%s failed, but has the statuses %v", name, actual)
		case !s.crashed && !s.failed[name] && hasFailure:
			return fmt.Sprintf("%s passed, but has the statuses %v", name, actual)
		}
	}
	for message, name := range s.messages {
		if p.copies[name] == 1 && !strings.Contains(output[name], message) {
			return fmt.Sprintf("the output of %s lacks %q", name, message)
		}
	}
	for name, difference := range balance {
		if difference != 0 {
			return fmt.Sprintf("in the stream %s has %d more starts than verdicts", name, difference)
		}
	}
	return ""
}

func TestCollectorLosesNoFailure(t *testing.T) {
	source := filepath.Join(t.TempDir(), "m_test.go")
	if err := os.WriteFile(source, []byte("package m\nfunc "+silentTest+"(t *testing.T) { t.Fail() }"), 0o666); err != nil {
		t.Fatal(err)
	}
	index := framework.IndexSources([]string{source})
	restartCount := 0
	for seed := range uint64(5000) {
		s, balance := newSimulator(seed), make(streamBalance)
		r := &run{opts: Options{Config: new(config.Config), Count: 1 + s.rng.IntN(3)/2}, plan: new(build.Plan), record: new(results.Run), observer: balance}
		p := r.newPackage(&build.Target{ImportPath: "m", Tests: s.tests})
		p.isolate, p.durations = s.rng.IntN(5) == 0, make(map[string]time.Duration)
		p.sourceIndex = func() framework.SourceIndex { return index }
		for jobs := p.planJobs(); len(jobs) > 0; {
			next := s.runJob(jobs[0])
			restartCount += len(next)
			jobs = append(jobs[1:], next...)
		}
		p.computeStatus(false)
		p.emitPackageVerdict()
		if violation := s.findViolation(p, balance); violation != "" {
			t.Fatalf("seed %d: %s; the binary has %v, and printed:\n%s", seed, violation, s.tests, s.output.String())
		}
	}
	if restartCount < 1000 {
		t.Errorf("only %d processes were restarts", restartCount)
	}
}
