package testrun

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/suite"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// maxVirtualRuns bounds the runs on virtual time: one exception can reveal the need for another.
const maxVirtualRuns = 4

// CompareVirtual runs the packages on real time, then on virtual time until no test
// that passed before fails.
func CompareVirtual(ctx context.Context, packages build.Options, conf *config.Config) (*report.Comparison, error) {
	updated := *conf
	opts := suite.Options{Config: &updated, Count: 1, Timeout: 10 * time.Minute}
	logPhase := func(what string) { fmt.Fprintln(packages.Log, "detent: running the tests on", what) }

	logPhase("real time")
	packages.Engine = build.EngineOff
	real, err := buildAndRun(ctx, packages, opts)
	if err != nil {
		return nil, err
	}
	comparison := &report.Comparison{Real: real.Elapsed.Duration()}
	var failed []string
	var longest time.Duration
	for _, p := range real.Packages {
		for _, t := range p.Tests {
			longest = max(longest, t.Wall.Duration())
			if t.Status == results.Failed {
				failed = append(failed, t.Name)
			}
		}
	}
	comparison.FailedAlready = results.JoinTruncated(failed)

	packages.Engine = build.EngineRequired
	opts.Virtual, opts.RandomSeeds = true, true
	opts.Settings.TimeoutEach = &config.Duration{Duration: (20*time.Second + 3*longest).Round(time.Second)}
	for range maxVirtualRuns {
		logPhase("virtual time")
		virtual, err := buildAndRun(ctx, packages, opts)
		if err != nil {
			return nil, err
		}
		found := findExceptions(real, virtual, updated.RealTime)
		if len(found) == 0 {
			comparison.Virtual = virtual.Elapsed.Duration()
			return comparison, nil
		}
		comparison.Exceptions, updated.RealTime = append(comparison.Exceptions, found...), slices.Concat(updated.RealTime, found)
	}
	last := comparison.Exceptions[len(comparison.Exceptions)-1]
	return nil, fmt.Errorf(`after %d runs, tests that had passed still fail, the last being %s %s; they may be flaky, which "detent diagnose" can tell`,
		maxVirtualRuns, last.Package, last.Test)
}

// buildAndRun builds first, so that the time of the run is that of the tests alone.
func buildAndRun(ctx context.Context, packages build.Options, opts suite.Options) (*results.Run, error) {
	plan, err := build.Load(ctx, packages)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	binaries, err := plan.BuildAll(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range binaries {
		if b.FailedBuild != "" {
			return nil, fmt.Errorf("%s does not build:\n%s", b.ImportPath, strings.TrimSpace(b.Output))
		}
	}
	launcher, err := launch.New(opts.Config, "")
	if err != nil {
		return nil, err
	}
	run, err := runSuite(ctx, launcher, plan, opts, nopObserver{})
	return run, cmp.Or(err, ctx.Err())
}

type nopObserver struct{}

func (nopObserver) Planned(int, int)          {}
func (nopObserver) Event(testproc.Event)      {}
func (nopObserver) Finished(*results.Package) {}

// findExceptions returns the tests that did worse in virtual than in real. If one
// is already excepted, or the fault is no one test's, it returns the package.
func findExceptions(real, virtual *results.Run, known []config.RealTime) []config.RealTime {
	var found []config.RealTime
	for i, p := range virtual.Packages {
		pattern := config.Pattern(p.Path)
		if p.Dir != "" {
			pattern = config.Pattern(strings.TrimSuffix("./"+path.Clean(p.Dir), "/."))
		}
		before := make(map[string]*results.Test)
		for _, t := range real.Packages[i].Tests {
			before[t.Name] = t
		}

		var inPackage []config.RealTime
		packageReason := ""
		if len(p.Errors) > 0 && len(real.Packages[i].Errors) == 0 {
			packageReason = "fails on virtual time: " + p.Errors[0].Cause
		}
		for _, t := range p.Tests {
			reason := describeRegression(before[t.Name], t)
			if reason == "" {
				continue
			}
			inPackage = append(inPackage, config.RealTime{Package: pattern, Test: t.Name, Reason: reason})
			if slices.ContainsFunc(known, func(r config.RealTime) bool { return r.Package == pattern && r.Test == t.Name }) {
				packageReason = t.Name + ", even on real time beside the others, " + reason
			}
		}
		if packageReason != "" {
			inPackage = []config.RealTime{{Package: pattern, Reason: packageReason}}
		}
		found = append(found, inPackage...)
	}
	return found
}

// describeRegression says how a test that passed on real time fared worse on virtual time, or returns "".
func describeRegression(real, virtual *results.Test) string {
	switch {
	case real == nil || real.Status != results.Passed:
	case virtual.Status == results.Failed:
		var cause, output string
		for t := range virtual.All() {
			if t.Status == results.Failed {
				cause, output = cmp.Or(t.Cause, cause), output+t.Output
			}
		}
		return "fails on virtual time: " + cmp.Or(cause, failure.FindHeadline(output), "it printed nothing")
	case virtual.Status == results.Skipped:
		return "skips on virtual time: " + failure.FindHeadline(virtual.Output)
	case virtual.Wall > 2*real.Wall+2:
		return fmt.Sprintf("takes %.1fs on virtual time and %.1fs on real time", virtual.Wall, real.Wall)
	}
	return ""
}
