package testrun

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/suite"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// An observedFailure is a failed top-level test with all the conditions that it ran under.
type observedFailure struct {
	plan *build.Plan
	// launcher has the Config, the EnvironmentName and the Redactor.
	launcher *launch.Launcher
	// opts has -run, -skip, -count and the Settings that flags override.
	opts suite.Options
	// process has the binary, Args (go test's flags and the tests' own), Order and
	// PrivateNetwork in its Spec, and Isolated.
	process *launch.Process
	// test has the Name, Repetition, Cause and Subtests.
	test *results.Test
	// output is that of the test and its failed subtests. It is not redacted.
	output string
	// startedTests lists, in order, the top-level tests that the process started
	// before this one ended: itself too, and a test once for each repetition.
	startedTests []string
}

// formatReplayCommand returns "" if a token cannot hold what the failure needs, and
// for a crash or a hang, which may have needed the rest of the process.
func (f observedFailure) formatReplayCommand() string {
	t := f.newToken()
	if f.test.Cause != "" || f.opts.Exec != nil || t.Validate() != nil || len(t.String()) > token.MaxLength {
		return ""
	}
	flags := append(report.FormatDirFlag(f.opts.Rerun.Dir), token.SelectUncarriedFlags(f.opts.Rerun.Flags)...)
	return report.FormatTokenCommand("replay", t, flags, f.listTestArgs())
}

// listTestArgs returns the arguments that the user gave to the tests.
func (f observedFailure) listTestArgs() []string {
	return f.opts.Rerun.Args[min(1, len(f.opts.Rerun.Args)):]
}

// findTestFlag returns the last value of the process's flag -test.name, or "".
func (f observedFailure) findTestFlag(name string) (value string) {
	for _, arg := range f.process.Spec.Args {
		if flag, given, hasValue := build.SplitFlag(arg); flag == "test."+name && hasValue {
			value = given
		} else if flag == "test."+name {
			value = "true"
		}
	}
	return value
}

// newToken returns a token that repeats the process as far as the end of the test.
func (f observedFailure) newToken() token.Token {
	binary, redactor := f.process.Spec.Binary, f.launcher.Redactor()
	filter, _ := framework.NewFilter(f.findTestFlag("run"), "")
	t := token.Token{
		Package: binary.ImportPath, Test: f.test.Name, Subtests: filter.SubtestPatterns(f.test.Name), Skip: f.findTestFlag("skip"),
		Setup: token.NewSetup(f.plan, f.launcher.LookupEnv), Conditions: f.newConditions(), Nondeterministic: true,
	}
	// Output alone does not tell which assertion failed the test, so any matches.
	if parsed := failure.Parse(strings.NewReader(redactor.Redact(f.output)), failure.Options{Package: t.Package}); parsed.Kind != failure.Assertion {
		t.Signature = parsed.Signature()
	}
	for sub := range f.test.All() {
		if sub != f.test && sub.Status == results.Failed && strings.HasPrefix(sub.Name, t.FailedTest) && redactor.Redact(sub.Name) == sub.Name {
			t.FailedTest = sub.Name
		}
	}
	setup := &t.Setup
	setup.Short, _ = strconv.ParseBool(f.findTestFlag("short"))
	setup.Environment, setup.Isolated, setup.PrivateNetwork = f.launcher.EnvironmentName, f.process.Isolated, f.process.Spec.PrivateNetwork
	setup.RequiredFlags = token.ListFlagNames(slices.Concat(token.SelectUncarriedFlags(f.opts.Rerun.Flags), f.listTestArgs()))
	return t
}

func (f observedFailure) newConditions() token.Conditions {
	tests := trace.AppendUnique(nil, f.startedTests...)
	index, engine, binary := slices.Index(tests, f.test.Name), f.process.Engine, f.process.Spec.Binary
	c := token.Conditions{Mode: token.Real, CPU: f.findTestFlag("cpu"), Count: f.test.Repetition + 1}
	if index >= 0 {
		c.Before, c.After = tests[:index], tests[index+1:]
	}
	c.Parallel, _ = strconv.Atoi(f.findTestFlag("parallel"))
	switch engine.Mode {
	case launch.EngineOff:
		return c
	case launch.Virtual:
		c.Mode, c.Salt = token.Virtual, engine.Salt
	case launch.Bubbles:
		c.Mode, c.Parallel = token.Bubbles, cmp.Or(c.Parallel, f.launcher.Environment.Cores, runtime.GOMAXPROCS(0))
	}
	realTimeTests, _ := f.launcher.Config.RealTimeTests(binary.ImportPath, binary.Dir)
	c.Forcing, c.SeedAllTests = wire.SeedForcing(engine.Seed), true
	c.Unplanned = c.Count > 1 || c.CPU != "" || slices.Contains(realTimeTests, f.test.Name)
	return c
}

func (f observedFailure) formatDiagnoseCommand() string {
	flags := report.FormatDirFlag(f.opts.Rerun.Dir)
	if name := f.launcher.EnvironmentName; name != "" {
		flags = append(flags, "-env="+name)
	}
	return report.FormatDiagnoseCommand(f.process.Spec.Binary.ImportPath, f.test.Name, flags...)
}
