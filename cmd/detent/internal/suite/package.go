package suite

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/shard"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A pkg is the part of a run that concerns one package. However many processes
// it takes, its events read as those of one.
type pkg struct {
	*run
	target *build.Target
	binary *build.Binary
	result *results.Package

	tests  []string       // those to run, in order
	copies map[string]int // of each name in the binary: a package and its external tests may share one

	// These are the run's -run, -skip and filter, with the quarantine applied.
	runPattern, skipPattern string
	filter                  framework.Filter
	quarantined             []quarantine.Entry // of the selected tests

	isolate, privateNetwork, virtual bool
	timeoutEach                      time.Duration
	split, realTime                  []string
	groups                           []config.Group

	durations map[string]time.Duration // see estimateDuration
	cache     *resultCache             // nil if the outcome is not to be cached
	coverage  *results.Coverage

	startTime time.Time
	// processTime is the time for which its processes lived, and testTime the part spent on tests.
	processTime, testTime time.Duration
	jobs                  int // queued or running
	finished              bool
	// calledRun is set once a process has got as far as m.Run, and
	// skippedRun once one has exited with status 0 without calling it.
	calledRun, skippedRun bool
	// streamed holds, by top-level test, those that a crash interrupted and that will start again.
	streamed map[string][]streamedTest
	// sourceIndex is needed only after a crash.
	sourceIndex  func() framework.SourceIndex
	subtestIndex func() *framework.SubtestIndex
	// shares holds, by top-level test, this shard's part of those that shards divide.
	shares map[string]*subtestShare
	// splits holds the split tests of which some parts have run.
	splits []*splitTest
}

func (r *run) newPackage(target *build.Target) *pkg {
	c := r.opts.Config
	own := c.For(target.ImportPath, target.Dir)
	settings := own.Override(r.opts.Settings)
	p := &pkg{
		run: r, target: target, result: &results.Package{Path: target.ImportPath},
		runPattern: r.opts.Run, skipPattern: r.opts.Skip, filter: r.filter,
		copies:         make(map[string]int, len(target.Tests)),
		privateNetwork: settings.PrivateNetwork != nil && *settings.PrivateNetwork,
		isolate:        settings.Isolate != nil && *settings.Isolate && r.opts.Order == nil,
		split:          own.Split,
		streamed:       make(map[string][]streamedTest),
		sourceIndex:    sync.OnceValue(func() framework.SourceIndex { return framework.IndexSources(target.ListGoFiles()) }),
		subtestIndex: sync.OnceValue(func() *framework.SubtestIndex {
			return framework.IndexSubtests(target.ImportPath, target.ListOwnGoFiles())
		}),
		shares: make(map[string]*subtestShare),
		groups: c.GroupsFor(target.ImportPath, target.Dir),
	}
	realTime, all := c.RealTimeTests(target.ImportPath, target.Dir)
	p.realTime, p.virtual = realTime, r.opts.Virtual && !all
	if settings.TimeoutEach != nil {
		p.timeoutEach = settings.TimeoutEach.Duration
	}
	if rel, err := filepath.Rel(c.Dir, target.Dir); err == nil && filepath.IsLocal(rel) {
		p.result.Dir = filepath.ToSlash(rel)
	}
	for _, name := range target.Tests {
		p.copies[name]++
	}
	p.tests = p.listSelectedTests()
	return p
}

func (p *pkg) getUnit(test string) shard.Unit {
	return shard.Unit{Package: p.target.ImportPath, Test: test}
}

// countRunsPerRepetition is how many verdicts one mention of a test brings for each of -count.
func (p *pkg) countRunsPerRepetition(name string) int {
	if framework.KindOf(name) == framework.Example {
		return p.copies[name]
	}
	return p.copies[name] * (1 + strings.Count(p.opts.CPU, ","))
}

// countRepetitions is how often a test runs under -count: an example only ever once.
func (p *pkg) countRepetitions(name string, count int) int {
	if framework.KindOf(name) == framework.Example {
		return 1
	}
	return count
}

// handleBuild takes the outcome of the package's build, and returns the jobs to run.
func (p *pkg) handleBuild(b *build.Binary) []*job {
	p.binary = b
	var cached *cacheEntry
	if b.Path != "" {
		p.cache = p.newResultCache()
		if cached = p.cache.load(); cached == nil {
			p.result.Code = p.computeCodeDigest()
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for line := range strings.Lines(b.Output) {
		p.observer.Event(testproc.Event{Action: testproc.BuildOutput, ImportPath: cmp.Or(b.FailedBuild, b.ImportPath), Output: line})
	}
	switch {
	case b.FailedBuild != "":
		p.observer.Event(testproc.Event{Action: testproc.BuildFail, ImportPath: b.FailedBuild})
		p.result.Remark = results.BuildFailed
		p.addError(&results.Failure{Cause: "the build failed", Output: b.Output, Rerun: p.formatPackageRerun()})
		p.markNotRun(p.tests, nil, "the build failed")
	case b.Path == "":
		p.result.Remark = results.NoTestFiles
		if i := strings.Index(b.Summary, "coverage: "); i >= 0 {
			p.result.Covered = strings.TrimSpace(b.Summary[i:])
		}
		p.addCoverage(b.Profile)
	case cached != nil:
		p.replayCached(cached)
	default:
		if b.Output != "" {
			p.result.Warnings = append(p.result.Warnings, strings.TrimSpace(b.Output))
		}
		jobs := separateRepetitions(p.planJobs())
		p.jobs = len(jobs)
		return jobs
	}
	p.finishLocked()
	return nil
}

// computeCodeDigest returns the package's results.Package.Code. Seeds, order, shards and
// counts are not in it: no sound test depends on them.
func (p *pkg) computeCodeDigest() string {
	parts := []string{p.target.Code(), p.record.GoVersion, p.record.Platform, p.opts.Launcher.EnvironmentName, fmt.Sprint(p.virtual, p.privateNetwork)}
	for _, name := range []string{"race", "msan", "asan", "tags", "gcflags", "ldflags"} {
		value, set := p.plan.Flag(name)
		parts = append(parts, fmt.Sprint(value, set))
	}
	// A test that passes without its subtests, or with more time, has not flaked.
	parts = append(parts, p.opts.Timeout.String(), p.timeoutEach.String())
	if p.filter.NarrowsSubtests() {
		parts = append(parts, p.runPattern, p.skipPattern)
	}
	for _, arg := range p.opts.Args {
		if !strings.HasPrefix(arg, "-test.") || strings.HasPrefix(arg, "-test.short") {
			parts = append(parts, arg)
		}
	}
	return build.Digest(parts...)
}

// addError records a failure that belongs to no one test.
func (p *pkg) addError(f *results.Failure) {
	p.failed = true
	// A broken TestMain fails every process of an isolated package alike.
	if !slices.ContainsFunc(p.result.Errors, func(e *results.Failure) bool { return e.Cause == f.Cause }) {
		p.result.Errors = append(p.result.Errors, f)
		if p.result.Remark != results.BuildFailed {
			p.emitOutput("", "detent: "+f.Cause+"\ndetent: rerun: "+f.Rerun+"\n")
		}
	}
}

func (p *pkg) addWarning(text string) {
	if !slices.Contains(p.result.Warnings, text) {
		p.result.Warnings = append(p.result.Warnings, text)
		p.emitOutput("", "detent: "+text+"\n")
	}
}

// addResult records the final result of a top-level test that is in the stream.
func (p *pkg) addResult(t *results.Test) {
	isWorthDividing := p.shares[t.Name] != nil || len(t.Subtests) > 1 && t.Wall.Duration() >= minDividedDuration
	t.Split = t.Split || isWorthDividing && p.hasIndependentSubtests(t.Name)
	p.result.Tests = append(p.result.Tests, t)
	p.closeStreamed(t.Name, false)
	if t.Status != results.NotRun {
		p.emitVerdictLine(t)
	}
	p.emitVerdict(t)
}

// markNotRun gives the status NotRun to each copy of tests beyond the number in runCounts.
func (p *pkg) markNotRun(tests []string, runCounts map[string]int, cause string) {
	details := &results.Failure{Cause: cause}
	for _, name := range tests {
		for range p.copies[name] - runCounts[name] {
			p.result.Tests = append(p.result.Tests, &results.Test{Name: name, Status: results.NotRun, Failure: details})
		}
	}
}

func (p *pkg) addCoverage(profile string) {
	if profile == "" {
		return
	}
	p.coverage = cmp.Or(p.coverage, new(results.Coverage))
	if err := p.coverage.AddProfile(profile); err != nil {
		p.addError(&results.Failure{Cause: err.Error(), Rerun: p.formatPackageRerun()})
	}
}

// finish ends the package, unless it has ended.
func (p *pkg) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finishLocked()
}

func (p *pkg) finishLocked() {
	if p.finished {
		return
	}
	p.finished = true
	stopped := p.jobs > 0 || p.binary == nil || p.result.Remark == results.Stopped
	p.emitStart()
	res := p.result
	for _, s := range p.splits {
		s.finishIncomplete(p)
	}
	if stopped {
		runCounts := make(map[string]int)
		for _, t := range res.Tests {
			runCounts[t.Name]++
		}
		p.markNotRun(p.tests, runCounts, causeStopped)
	}
	if !res.Cached {
		res.Elapsed = results.SecondsOf(time.Since(p.startTime))
		p.computeStatus(stopped)
		p.checkSetupCost()
	}
	if p.coverage != nil {
		_ = p.record.Coverage.Add(p.coverage) // one build has one mode
	}
	p.cache.save()
	p.cache = nil
	p.saveDurations()
	p.emitPackageVerdict()
	p.coverage = nil
	p.observer.Finished(res)
}

// Causes of the status NotRun.
const (
	causeStopped       = "the run was stopped first"
	causeProcessFailed = "its process failed first"
)

// computeStatus computes the package's status from its tests'.
func (p *pkg) computeStatus(stopped bool) {
	res := p.result
	switch {
	case len(res.Errors) > 0 || results.Count(res)[results.Failed] > 0:
		res.Status = results.Failed
	case stopped:
		res.Status, res.Remark = results.NotRun, results.Stopped
	case res.Remark == results.NoTestFiles:
		res.Status = results.Skipped
	case p.skippedRun && !p.calledRun:
		res.Status, res.Remark = results.Skipped, results.SkippedByTestMain
	case len(res.Tests) == 0:
		res.Status, res.Remark = results.Passed, results.NoTestsToRun
	default:
		res.Status = results.Passed
	}
	if p.coverage != nil && res.Remark != results.NoTestFiles {
		res.Covered = p.coverage.FormatSummary()
		if scope, _ := p.plan.Flag("coverpkg"); scope != "" && len(p.coverage.Blocks) > 0 {
			res.Covered += " in " + strings.ReplaceAll(scope, ",", ", ")
		}
	}
}

// checkSetupCost warns if isolating the tests mostly repeats their setup.
func (p *pkg) checkSetupCost() {
	const minSetupTime = 100 * time.Millisecond // for each process
	setup := p.processTime - p.testTime
	if p.isolate && len(p.tests) > 3 && setup > p.testTime && setup > minSetupTime*time.Duration(len(p.tests)) {
		p.addWarning(fmt.Sprintf("starting and ending processes took %.1fs, and the tests %.1fs; with isolate = false for this package in %s, init and TestMain would run once",
			setup.Seconds(), p.testTime.Seconds(), config.FileName))
	}
}
