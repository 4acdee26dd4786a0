package trial

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/testproc"
	"github.com/detent/detent/cmd/detent/internal/token"
)

// This file translates a Spec into the description of a process.

const (
	// maxTraceSteps is the length of the longest run that is traced.
	maxTraceSteps = 300_000
	// startTimeout is the time allowed for a process to reach its first test.
	startTimeout = 30 * time.Second
)

// listTests returns the top-level tests that the process starts, in order.
func (s Spec) listTests() []string {
	return slices.Concat(s.Conditions.Before, []string{s.Test}, s.Conditions.After)
}

func (s Spec) isAlone() bool { return len(s.Conditions.Before)+len(s.Conditions.After) == 0 }

// isPlanned reports whether the engine follows a plan, which is for a test that starts once.
func (s Spec) isPlanned() bool {
	return !s.Conditions.Unplanned && !slices.Contains(s.Conditions.Before, s.Test) && !slices.Contains(s.Conditions.After, s.Test)
}

// formatRunPattern returns the -run pattern for the process's tests.
func (s Spec) formatRunPattern() string {
	var alternatives []string
	for _, test := range slices.Compact(slices.Sorted(slices.Values(s.listTests()))) {
		if test != s.Test || s.Subtests == nil {
			alternatives = append(alternatives, framework.Pattern(test))
		}
	}
	for _, subtests := range s.Subtests {
		alternatives = append(alternatives, framework.Pattern(s.Test)+"/"+subtests)
	}
	return strings.Join(alternatives, "|")
}

// removeRepetitions returns s without what would make a framework end the process:
// a second run of its suite, or the flags -test.count and -test.parallel.
func (s Spec) removeRepetitions(target *build.Target) Spec {
	runsOnce := func(test string) bool { return framework.RunsOncePerProcess(target, test) }
	if !slices.ContainsFunc(s.listTests(), runsOnce) {
		return s
	}
	c := &s.Conditions
	isListed := map[string]bool{s.Test: true}
	isRepeat := func(test string) bool {
		wasListed := isListed[test]
		isListed[test] = true
		return wasListed && runsOnce(test)
	}
	c.Before, c.After = slices.DeleteFunc(slices.Clone(c.Before), isRepeat), slices.DeleteFunc(slices.Clone(c.After), isRepeat)
	c.Count = min(c.Count, 1)
	c.CPU, _, _ = strings.Cut(c.CPU, ",")
	if !s.isPlanned() {
		c.Parallel = 0
	}
	if runsOnce(s.Test) {
		s.Batch = nil
	}
	return s
}

func (r *processRunner) newRequest(spec Spec) launch.Request {
	c := spec.Conditions
	request := launch.Request{Binary: r.binary, Tests: spec.listTests(), EmptyTemp: true, NoRaceExitDelay: true, ExclusiveServices: true, SkipServices: spec.skipServices}
	if spec.Race {
		request.Binary = r.raceBinary
	}
	if r.pkg.Setup.Isolated {
		request.Settings.Isolate = new(true)
	}
	if r.pkg.Setup.PrivateNetwork {
		request.Settings.PrivateNetwork = new(true)
	}
	switch c.Mode {
	case token.Virtual:
		request.Engine = launch.Engine{Mode: launch.Virtual, Salt: c.Salt}
	case token.Bubbles:
		request.Engine = launch.Engine{Mode: launch.Bubbles}
	}
	if c.SeedAllTests {
		request.Engine.Seed = c.Seed
	}
	if c.FreeDraws {
		request.Env = append(request.Env, wire.FreeDrawsVar+"=1")
	}
	for _, s := range slices.Concat(r.session.Options.replayed.Local, c.Settings) {
		switch {
		case s.Name == token.User, s.Name == token.Cores, s.Value == token.Inherited:
		case s.Value == token.Unset:
			request.Unset = append(request.Unset, s.Name)
		case s.Value == token.EmptyDir && s.IsBuiltin():
			request.EmptyHome = true
		default:
			request.Env = append(request.Env, s.String())
		}
	}
	return request
}

// completeSpec adds what the launcher leaves to its caller, with files in dir.
func (r *processRunner) completeSpec(process *testproc.Spec, spec Spec, dir string) (err error) {
	spec = spec.removeRepetitions(process.Binary.Target)
	c, opts := spec.Conditions, r.session.Options
	addFlag := func(isSet bool, flag string) {
		if isSet {
			process.Args = append(process.Args, "-test."+flag)
		}
	}
	addFlag(spec.isAlone() || spec.Subtests != nil, "run="+spec.formatRunPattern())
	addFlag(spec.Skip != "", "skip="+spec.Skip)
	addFlag(opts.Short, "short")
	addFlag(c.Count > 1, fmt.Sprint("count=", c.Count)) // a plan repeats the test itself, but the test may read the flag
	addFlag(c.CPU != "", "cpu="+c.CPU)
	addFlag(c.Parallel > 0 && !spec.isPlanned(), fmt.Sprint("parallel=", c.Parallel))
	addFlag(spec.ListInputs, "testlogfile="+filepath.Join(dir, testLogFile))
	if c.Mode != token.Virtual || c.FreeDraws { // otherwise the engine draws a framework's seed
		for _, test := range spec.listTests() {
			if flag := framework.FormatSeedFlag(process.Binary.Target, test, c.Seed); flag != "" {
				process.Args = append(process.Args, flag)
			}
		}
	}
	process.Args = append(process.Args, opts.Args...)
	if !spec.isAlone() {
		process.Order = spec.listTests()
	}
	for value, uid := range map[string]int{token.Root: 0, token.NotRoot: 1000} {
		if slices.Contains(c.Settings, token.Setting{Name: token.User, Value: value}) && (uid == 0) != (os.Getuid() == 0) {
			process.AsUser = &uid
		}
	}
	if spec.HiddenFiles != nil {
		if process.Dir, err = createSymlinkTree(r.pkg, filepath.Join(dir, mirrorDir), spec.HiddenFiles); err != nil {
			return err
		}
	}

	process.TimeoutEach = spec.Timeout
	process.Timeout = startTimeout + spec.Timeout*time.Duration(len(spec.listTests())*max(c.Count, 1))
	if spec.isPlanned() {
		process.TimeoutEach *= 2 // the engine's own timeout expires first, and reports more
	}
	if b := spec.Batch; b != nil {
		process.Timeout += b.For
		if !b.WhileSeedIndependent && spec.isPlanned() {
			process.TimeoutEach, process.Quiet = 0, spec.isAlone()
		}
	}
	if d := spec.Debugger; d != nil {
		process.Launcher = []string{d.Program, "exec", "--headless", "--api-version=2", "--listen=" + d.Listen, "--"}
		process.Raw, process.PrivateNetwork = d.Output, false
		process.TimeoutEach, process.Timeout, spec.Timeout = 0, 0, 0
	}
	if !spec.isPlanned() {
		return nil
	}
	return writePlan(process, spec, dir)
}

func writePlan(process *testproc.Spec, spec Spec, dir string) error {
	c := spec.Conditions
	plan := wire.Plan{
		Test: spec.Test, Solo: spec.isAlone(), Forcing: c.Forcing, Runs: max(c.Count, 1), Parallel: c.Parallel,
		Timeout: spec.Timeout, Instant: c.Instant, Leaks: c.Leaks, StallBubbles: c.StallBubbles, AllowedSkips: spec.AllowedSkips,
		Record: spec.Record || spec.Trace, Trace: spec.Trace && c.Steps <= maxTraceSteps, ReportFile: filepath.Join(dir, reportFile),
	}
	if b := spec.Batch; b != nil {
		plan.Runs, plan.Stride, plan.For, plan.WhileSeedIndependent = b.MaxRuns, b.Stride, b.For, b.WhileSeedIndependent
	}
	plan.UntilExternalCall = spec.untilExternalCall
	path := filepath.Join(dir, planFile)
	process.Env = append(process.Env, wire.PlanVar+"="+path)
	if c.Mode == token.Virtual {
		process.Env = append(process.Env, wire.StartupVar+"="+plan.Startup())
	}
	return os.WriteFile(path, plan.Encode(), 0o666)
}
