package suite

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/spool"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// killMargin is how long after -timeout a process is stopped from outside, as by go test.
const killMargin = time.Minute

// A job is one test process to be started.
type job struct {
	pkg   *pkg
	tests []string // top-level tests, in order
	// count is how often it runs them, starting with repetition first.
	count, first int
	// all is set if tests is all that -run and -skip select in the binary.
	all  bool
	part *splitPart // nil unless it runs some of one test's subtests

	// isSeparated is set if each of its other repetitions has a job of its own.
	isSeparated bool
	// resumeFlags leave out the subtests that an earlier process started. See planResumption.
	resumeFlags []string

	seed uint64 // the engine's, for repetition 0; set when the job starts

	expectedDuration time.Duration // the longest job starts first
	rerunSelection   []string      // see formatTestRerun
}

// planJobs divides the package's tests among processes.
func (p *pkg) planJobs() []*job {
	if !p.isolate || len(p.tests) == 0 {
		// Virtual tests that sleep move their process's date ahead of the real one.
		if realTime, virtual := p.partitionByClock(); p.virtual && p.opts.Order == nil && len(realTime) > 0 && len(virtual) > 0 {
			return append(p.planSharedJobs(virtual, p.opts.Count, 0), p.planSharedJobs(realTime, p.opts.Count, 0)...)
		}
		if p.opts.Order == nil && len(p.result.Elsewhere) == 0 {
			return []*job{{pkg: p, tests: p.tests, count: p.opts.Count, all: true, expectedDuration: p.estimateDuration("")}}
		}
		return p.planSharedJobs(p.tests, p.opts.Count, 0)
	}
	var jobs []*job
	for i, name := range p.tests {
		j := job{pkg: p, tests: p.tests[i : i+1], count: p.opts.Count}
		if p.opts.Shuffle == nil {
			j.expectedDuration = p.estimateDuration(name)
		}
		if parts := p.planSplitJobs(j); parts != nil {
			jobs = append(jobs, parts...)
		} else {
			jobs = append(jobs, &j)
		}
	}
	return jobs
}

// separateRepetitions gives each repetition of a job its own process, if one of its tests cannot run twice in one.
func separateRepetitions(jobs []*job) (separated []*job) {
	for _, j := range jobs {
		if j.count <= 1 || !slices.ContainsFunc(j.tests, func(test string) bool { return framework.RunsOncePerProcess(j.pkg.target, test) }) {
			separated = append(separated, j)
			continue
		}
		for i := range j.count {
			single := *j
			single.count, single.first, single.isSeparated = 1, j.first+i, true
			if i > 0 { // an example runs once whatever -count says
				single.tests = slices.DeleteFunc(slices.Clone(j.tests), func(test string) bool { return framework.KindOf(test) == framework.Example })
				single.all = j.all && len(single.tests) == len(j.tests)
			}
			separated = append(separated, &single)
		}
	}
	return separated
}

// partitionByClock divides the tests into those that [[realtime]] lists and the rest.
func (p *pkg) partitionByClock() (realTime, virtual []string) {
	for _, name := range p.tests {
		if slices.Contains(p.realTime, name) {
			realTime = append(realTime, name)
		} else {
			virtual = append(virtual, name)
		}
	}
	return realTime, virtual
}

// planSharedJobs returns one job for tests, or several if their names do not fit
// on one command line.
func (p *pkg) planSharedJobs(tests []string, count, first int) []*job {
	argBudget := 96 << 10
	if runtime.GOOS == "windows" {
		argBudget = 24 << 10
	}
	argBudget /= 1 + strings.Count(p.runPattern, "|")
	var jobs []*job
	for len(tests) > 0 || jobs == nil {
		n := 0
		for size := 0; n < len(tests) && (size < argBudget || p.isOrdered()); n++ {
			size += len(tests[n]) + 1
		}
		jobs = append(jobs, &job{pkg: p, tests: tests[:n], count: count, first: first, expectedDuration: p.estimateDuration("")})
		tests = tests[n:]
	}
	return jobs
}

// isOrdered reports whether processes are told their tests by [testproc.Spec.Order].
func (p *pkg) isOrdered() bool {
	return len(p.tests) > 0 && p.opts.Order != nil
}

// groups returns the groups that the job's tests are in.
func (j *job) groups() []config.Group {
	groups := launch.FilterGroups(j.pkg.groups, j.tests)
	if !j.pkg.isolate {
		// Tests that were written to share a process may not be fit to overlap in two.
		groups = append(groups, config.Group{Name: "\x00" + j.pkg.target.ImportPath, Limit: 1})
	} else if j.isSeparated { // nor may the repetitions of one test
		groups = append(groups, config.Group{Name: "\x00" + j.pkg.target.ImportPath + "." + j.tests[0], Limit: 1})
	}
	return groups
}

// run runs the job's process, and returns the jobs for the tests that it did not finish.
func (j *job) run(ctx context.Context, launched func(*testproc.Process)) (next []*job) {
	p := j.pkg
	j.seed = p.opts.Seed
	if p.opts.RandomSeeds {
		j.seed = wire.NewDrawSeed()
	}
	p.mu.Lock()
	p.emitStart()
	p.mu.Unlock()
	process := &jobProcess{collector: newResultCollector(j), rawOutput: spool.Spool{Limit: rawLogLimit}}
	defer process.rawOutput.Close()
	err := j.execute(ctx, process, launched)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil && ctx.Err() != nil:
		return nil // the job stays counted, which marks the package as stopped
	case err != nil:
		process.collector.failProcess(err.Error(), "")
		process.collector.markRestNotRun("its process could not be started")
	default:
		next = p.recordProcess(process)
	}
	p.jobs += len(next) - 1
	if p.jobs == 0 {
		p.finishLocked()
	}
	return next
}

// A jobProcess holds what a job's process produces.
type jobProcess struct {
	collector *resultCollector
	hooks     ProcessHooks // may be nil
	rawOutput spool.Spool
	exit      *testproc.Exit
	profile   string
	testLog   *testproc.TestLog // nil if the process was not asked for one
}

// recordProcess adds the outcome of a process that has exited to the package.
func (p *pkg) recordProcess(process *jobProcess) (next []*job) {
	p.addCoverage(process.profile)
	p.cache.addInputs(process.testLog)
	if process.testLog != nil && p.opts.Shard.Total > 0 {
		p.result.AddInputs(p.opts.Config.Dir, process.testLog.Files())
	}
	c, errorCount := process.collector, len(p.result.Errors)
	next = c.handleExit(process.exit, process.testLog)
	if failures := c.listFailures(p.result.Errors[errorCount:]); process.hooks != nil && len(failures) > 0 {
		process.hooks.Failed(failures, &process.rawOutput)
	}
	p.processTime += process.exit.Elapsed
	for _, t := range c.finished {
		p.testTime += t.runTime
	}
	return next
}

// outputPaths names the files that a process writes for detent; "" for one that it does not write.
type outputPaths struct{ profile, testLog string }

// execute runs the job's process to its end, and fills in out.
func (j *job) execute(ctx context.Context, out *jobProcess, launched func(*testproc.Process)) error {
	p := j.pkg
	prepared, err := p.opts.Launcher.Prepare(ctx, launch.Request{
		Binary: p.binary, Tests: j.tests, GroupsAcquired: true, Engine: j.engineSettings(), Exec: p.opts.Exec,
		Settings: p.opts.Settings.Override(config.Settings{Isolate: &p.isolate}),
	})
	if err != nil {
		return err
	}
	defer prepared.Release()
	paths, err := p.addOutputFiles(prepared)
	if err != nil {
		return err
	}
	j.addFlags(&prepared.Spec)
	prepared.Spec.Raw = &out.rawOutput
	if p.opts.NewHooks != nil {
		out.hooks = p.opts.NewHooks(ProcessInfo{Process: prepared, Run: p.record, Seed: j.seed})
	}

	process, err := testproc.Launch(ctx, prepared.Spec, func(e testproc.Event) {
		if out.hooks != nil && !out.hooks.Event(e) {
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		out.collector.handleEvent(e)
	})
	if err != nil {
		return err
	}
	launched(process)
	out.exit = process.Wait()
	out.exit.TimedOut = out.exit.TimedOut || out.collector.hasExceededTimeout(out.exit)
	if out.hooks != nil {
		out.hooks.Exited(out.exit)
	}
	out.profile = readOptionalFile(paths.profile)
	if paths.testLog != "" {
		out.testLog = new(testproc.ReadTestLog(paths.testLog, p.target.Dir))
	}
	return nil
}

// addOutputFiles has the process write the files that the run needs, and returns their paths.
func (p *pkg) addOutputFiles(process *launch.Process) (paths outputPaths, err error) {
	// The cache and the shards need the tests' inputs. The test log also shows whether
	// m.Run returned, but that alone does not justify its mutex, which can hide a race.
	sharesFiles := process.Spec.Launcher == nil && p.binary.Launcher == nil
	needsTestLog := p.cache != nil || sharesFiles && (p.opts.Shard.Total > 0 || !p.raceEnabled)
	if !needsTestLog && !p.plan.Covered() {
		return paths, nil
	}
	dir, err := process.TempDir()
	if err != nil {
		return paths, err
	}
	spec := &process.Spec
	if needsTestLog {
		paths.testLog = filepath.Join(dir, "testlog")
		spec.Args = append(spec.Args, "-test.testlogfile="+paths.testLog)
	}
	if p.plan.Covered() {
		counters, err := createCoverDir(dir, p.binary.CoverFiles)
		if err != nil {
			return paths, err
		}
		paths.profile = filepath.Join(dir, "profile")
		spec.Args = append(spec.Args, "-test.gocoverdir="+counters, "-test.coverprofile="+paths.profile)
		spec.Env = append(spec.Env, "GOCOVERDIR="+counters)
	}
	return paths, nil
}

func readOptionalFile(path string) string {
	if path == "" {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

func createCoverDir(parent string, files []string) (string, error) {
	dir := filepath.Join(parent, "cover")
	if err := os.Mkdir(dir, 0o777); err != nil {
		return "", err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(file)), data, 0o666); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// addFlags adds the job's selection, flags and timeout to spec. The user's flags come last, and so win.
func (j *job) addFlags(spec *testproc.Spec) {
	p, opts := j.pkg, j.pkg.opts
	if opts.Timeout > 0 {
		spec.Timeout = opts.Timeout + killMargin
	}
	addFlag := func(name, value string) {
		if value != "" {
			spec.Args = append(spec.Args, "-test."+name+"="+value)
		}
	}

	run, skip := p.runPattern, p.skipPattern
	switch {
	case j.part != nil && j.part.subtests != nil:
		run, skip = j.part.getPatterns(skip)
	case p.isOrdered():
		spec.Order = j.tests
	case !j.all:
		run, skip = p.formatPatterns(j.tests, skip)
	}
	addFlag("run", run)
	addFlag("skip", skip)
	addFlag("timeout", opts.Timeout.String())
	addFlag("cpu", opts.CPU)
	if j.count != 1 {
		addFlag("count", strconv.Itoa(j.count))
	}
	if opts.FailFast {
		addFlag("failfast", "true")
	}
	if opts.Shuffle != nil && !p.isolate {
		addFlag("shuffle", fmt.Sprint(*opts.Shuffle)) // it shuffles before it applies -run
	}
	spec.Args = slices.Concat(spec.Args, j.resumeFlags, p.listShareFlags(j.tests), opts.Args)
}

func (j *job) engineSettings() launch.Engine {
	seed := j.seed + uint64(j.first)
	switch {
	case j.pkg.opts.Virtual:
		return launch.Engine{Mode: launch.Virtual, Seed: seed, Salt: rand.Uint32()}
	case j.pkg.plan.Engine:
		return launch.Engine{Mode: launch.Bubbles, Seed: seed}
	}
	return launch.Engine{}
}

// engineCacheKey returns the engine settings on which a cached pass depends. A
// random seed is not one, as Go's own random map order is not in go test's key.
func (p *pkg) engineCacheKey() string {
	seed := strconv.FormatUint(p.opts.Seed, 10)
	if p.opts.RandomSeeds {
		seed = "random"
	}
	return fmt.Sprint(seed, p.virtual, p.realTime)
}
