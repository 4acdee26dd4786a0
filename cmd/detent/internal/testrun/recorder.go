package testrun

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/suite"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A recorder saves the raw logs and the artifacts of one run's failures.
type recorder struct {
	launcher *launch.Launcher
	plan     *build.Plan
	opts     suite.Options

	logs, artifacts runDir
}

func newRecorder(launcher *launch.Launcher, plan *build.Plan, opts suite.Options) *recorder {
	return &recorder{
		launcher: launcher, plan: plan, opts: opts,
		logs:      runDir{conf: launcher.Config, parent: "logs", keptRuns: 10},
		artifacts: runDir{conf: launcher.Config, parent: "artifacts", keptRuns: 20},
	}
}

// A processRecorder implements [suite.ProcessHooks].
type processRecorder struct {
	*recorder
	process *launch.Process
	run     *results.Run
	seed    uint64 // for repetition 0

	// stagingDir is the -test.outputdir for t.ArtifactDir, if detent and not the user asked for one.
	stagingDir string
	// serviceFailed is set if a service failed under the process, whose verdicts then mean nothing.
	serviceFailed bool
	timedOut      bool

	startedTests []string               // top-level, in order
	whole        interval               // of the process
	running      map[int]*interval      // by the serial of a top-level test
	failed       map[string][]*interval // one for each repetition that failed
}

// An interval is what happened while a top-level test, or a whole process, ran.
type interval struct {
	test             string
	logStart, logEnd []int64           // an offset in each service's log
	artifactDirs     map[string]string // t.ArtifactDir, by test or subtest
	startedCount     int               // len(startedTests) at its end
}

// newHooks is [suite.Options.NewHooks].
func (r *recorder) newHooks(info suite.ProcessInfo) suite.ProcessHooks {
	p := &processRecorder{
		recorder: r, process: info.Process, run: info.Run, seed: info.Seed,
		running: map[int]*interval{}, failed: map[string][]*interval{},
	}
	spec, platform := &p.process.Spec, p.run.Platform
	// An exec command may run the binary on a machine that lacks our directory.
	sharesFiles := r.opts.Exec == nil && r.launcher.Environment.Exec == nil &&
		(strings.HasPrefix(platform, runtime.GOOS+"/") || platform == "js/wasm")
	if sharesFiles && !slices.ContainsFunc(spec.Args, isOutputFlag) {
		if dir, err := r.launcher.SharedDir(); err == nil {
			p.stagingDir = dir
			spec.Args = append([]string{"-test.artifacts", "-test.outputdir=" + dir}, spec.Args...)
		}
	}
	p.whole.logStart = r.getServiceLogSizes()
	return p
}

func isOutputFlag(arg string) bool {
	return strings.HasPrefix(arg, "-test.artifacts") || strings.HasPrefix(arg, "-test.outputdir")
}

func (r *recorder) getServiceLogSizes() (sizes []int64) {
	for _, service := range r.launcher.Services().Instances {
		sizes = append(sizes, service.LogSize())
	}
	return sizes
}

func (p *processRecorder) Event(e testproc.Event) bool {
	if p.serviceFailed {
		return false
	}
	staged := p.stagingDir != ""
	switch current := p.running[e.TopSerial]; {
	case e.Action == testproc.Output:
		if e.Frame && strings.HasPrefix(strings.TrimSpace(e.Output), "--- FAIL") {
			p.serviceFailed = !p.launcher.Services().Alive()
		}
		return !p.serviceFailed && (!staged || !e.Frame || !strings.HasPrefix(e.Output, "=== ARTIFACTS"))
	case e.Action == testproc.Started && e.IsTopLevel():
		p.startedTests = append(p.startedTests, strings.Clone(e.Test))
		p.running[e.Serial] = &interval{test: e.Test, logStart: p.getServiceLogSizes()}
	case current == nil:
	case e.Action == testproc.Artifacts:
		if current.artifactDirs == nil {
			current.artifactDirs = map[string]string{}
		}
		current.artifactDirs[e.Test] = e.Path
		return !staged
	case e.Action.Ends() && e.IsTopLevel():
		p.endTest(e.Serial, e.Action)
	}
	return true
}

func (p *processRecorder) endTest(serial int, verdict testproc.Action) {
	ended := p.running[serial]
	delete(p.running, serial)
	if verdict == testproc.Fail {
		ended.logEnd, ended.startedCount = p.getServiceLogSizes(), len(p.startedTests)
		p.failed[ended.test] = append(p.failed[ended.test], ended)
		return
	}
	for _, dir := range ended.artifactDirs {
		// dir comes from the test's output, which may be that of a child with an -outputdir of its own.
		if rel, err := filepath.Rel(filepath.Join(p.stagingDir, "_artifacts"), dir); p.stagingDir != "" && err == nil && filepath.IsLocal(rel) && rel != "." {
			_ = os.RemoveAll(dir)
		}
	}
}

func (p *processRecorder) Exited(exit *testproc.Exit) {
	p.timedOut = exit.TimedOut
	p.whole.logEnd, p.whole.startedCount = p.getServiceLogSizes(), len(p.startedTests)
	for serial := range p.running {
		p.endTest(serial, testproc.Fail)
	}
	if p.serviceFailed || !exit.Passed() && !exit.Killed && !p.launcher.Services().Alive() {
		exit.Killed = true
	}
}

// popInterval returns the interval of the next failed run of a top-level test.
func (p *processRecorder) popInterval(name string) interval {
	next := p.whole
	if intervals := p.failed[name]; len(intervals) > 0 {
		next, p.failed[name] = *intervals[0], intervals[1:]
	}
	if p.process.Isolated { // the process's offsets are exact, whereas an event is read a moment late
		next.logStart, next.logEnd = p.whole.logStart, p.whole.logEnd
	}
	return next
}
