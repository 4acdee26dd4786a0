// Package suite runs the tests of a build plan: it selects them, orders and
// shards them, schedules their processes, and sees that each one ends with
// exactly one status.
//
// A test that crashes, exits or hangs fails, and a new process takes the tests
// that it kept from running. A test that has failed is never run again.
package suite

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
	"github.com/detent/detent/cmd/detent/internal/shard"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// Options say which tests to run, and how.
type Options struct {
	Config *config.Config
	// Launcher prepares the processes. It must have been started.
	Launcher *launch.Launcher
	// Settings win over the Config's.
	Settings config.Settings

	Run, Skip string   // go test's patterns
	Order     []string // exactly these tests, in this order; the plan must be Ordered
	Shuffle   *int64   // go test's -shuffle seed
	Shard     shard.Shard
	// Quarantine's tests are left out, unless OnlyQuarantined asks for just them. It may be nil.
	Quarantine      *quarantine.List
	OnlyQuarantined bool

	Count    int    // how many times to run each test
	CPU      string // go test's -cpu list
	FailFast bool
	Timeout  time.Duration // for each process, as go test's -timeout; 0 is none
	// Processes, if not 0, is the most that run at once. Otherwise there is one
	// for each core, and more of isolated tests while they only wait.
	Processes int

	// Seed is the engine's, if the plan has the engine. With RandomSeeds each process
	// has a new one instead, which its failures' rerun commands give.
	Seed        uint64
	RandomSeeds bool
	Virtual     bool

	// Args are further flags for the test binaries. They come last.
	Args []string
	// Exec goes before each binary on its command line, as go test's -exec.
	Exec []string
	// Cache reuses the earlier pass of a package whose inputs are the same.
	Cache bool
	// Replay has the events of cached packages' tests kept and sent to the Observer.
	Replay bool

	// NewHooks, if not nil, is called before each process starts.
	NewHooks func(ProcessInfo) ProcessHooks
	// Part and Parts go into the results.
	Part  string
	Parts []string

	// Rerun is how the run was asked for, for the commands that repeat a failure.
	Rerun Invocation

	// Log receives notices. Nil drops them.
	Log io.Writer
}

// An Observer follows a run. Its methods are called one at a time, and block
// the tests while they run.
type Observer interface {
	// Planned comes first, with the number of packages and of top-level test runs.
	Planned(packages, tests int)
	// Event is given the stream that go test -json would print.
	Event(testproc.Event)
	// Finished comes after a package's last event.
	Finished(*results.Package)
}

// An UnknownFlagError is one of [Options.Args] that no test binary accepts.
type UnknownFlagError string

func (e UnknownFlagError) Error() string { return "unknown flag " + string(e) }

// FindUnknownFlag returns an [UnknownFlagError] if output is that of a test binary
// that refused one of args, or else nil.
func FindUnknownFlag(output string, args []string) error {
	m := undefinedFlag.FindStringSubmatch(output)
	if m == nil || !slices.ContainsFunc(args, func(arg string) bool { name, _, _ := build.SplitFlag(arg); return "-"+name == m[1] }) {
		return nil
	}
	return UnknownFlagError(m[1])
}

// A run is the state of one call of Run.
type run struct {
	opts           Options
	plan           *build.Plan
	observer       Observer
	filter         framework.Filter
	timings        shard.Timings
	subtestTimings map[shard.Unit]map[string]time.Duration // see groupSubtestTimings
	record         *results.Run
	redactor       *redact.Redactor
	raceEnabled    bool

	// mu guards what follows, the packages and the observer.
	mu                        sync.Mutex
	failed                    bool
	failureBudget, skipBudget outputBudget
	rejectedFlag              string
}

// Run builds and runs the plan's tests. Failures are in the results. If the run
// is stopped midway they are still complete: the tests that never started are NotRun.
//
// An error is a mistake in the options, or go's refusal to build at all. It comes
// with results if it showed only once the run had begun.
func Run(ctx context.Context, plan *build.Plan, opts Options, observer Observer) (*results.Run, error) {
	opts.Log = cmp.Or[io.Writer](opts.Log, io.Discard)
	r := &run{opts: opts, plan: plan, observer: observer, redactor: opts.Launcher.Redactor(), raceEnabled: plan.Enabled("race")}
	r.record = &results.Run{
		Started: time.Now(), GoVersion: plan.Toolchain.GOVERSION, Platform: plan.Toolchain.GOOS + "/" + plan.Toolchain.GOARCH,
		Seed: opts.Seed, Virtual: opts.Virtual, Shuffle: opts.Shuffle, Shard: opts.Shard, Part: opts.Part, Parts: opts.Parts,
		Filtered: opts.Run != "" || opts.Skip != "" || opts.Order != nil,
	}
	if plan.Covered() {
		r.record.Coverage = &results.Coverage{Mode: plan.CoverMode()}
	}

	packages, err := r.selectTests()
	if err != nil {
		return nil, err
	}
	tests := 0
	for _, p := range packages {
		for _, name := range p.tests {
			tests += p.countRunsPerRepetition(name) * p.countRepetitions(name, opts.Count)
		}
	}
	observer.Planned(len(packages), tests)

	err = r.execute(ctx, packages)
	for _, p := range packages {
		p.finish() // those that were stopped
	}
	r.checkQuarantinedSubtests(packages)
	r.record.Interrupted = ctx.Err() != nil
	r.record.Elapsed = results.SecondsOf(time.Since(r.record.Started))
	return r.record, cmp.Or(err, r.checkOutcome(packages))
}

// execute builds the packages and runs each as soon as it is ready.
func (r *run) execute(ctx context.Context, packages []*pkg) error {
	s := newScheduler(cmp.Or(r.opts.Processes, runtime.GOMAXPROCS(0)), r.opts.Processes == 0, &r.opts.Launcher.Groups)
	byTarget := make(map[*build.Target]*pkg)
	for _, p := range packages {
		byTarget[p.target] = p
	}
	if s.slots > 1 && len(packages) > 1 {
		packages = slices.Clone(packages)
		slices.SortStableFunc(packages, func(a, b *pkg) int { return cmp.Compare(b.estimateDuration(""), a.estimateDuration("")) })
	}
	var targets []*build.Target
	for _, p := range packages {
		targets = append(targets, p.target)
	}

	building, stopBuilding := context.WithCancel(ctx)
	defer stopBuilding()
	stopIfFailed := func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.failed && r.opts.FailFast {
			stopBuilding()
			s.stop()
		}
	}
	var buildErr error
	go func() {
		defer s.noMore()
		buildErr = r.plan.Build(building, targets, func(b *build.Binary) {
			s.add(byTarget[b.Target].handleBuild(b))
			stopIfFailed()
		})
	}()
	s.run(ctx, func(j *job, launched func(*testproc.Process)) []*job {
		defer stopIfFailed()
		return j.run(ctx, launched)
	})
	if building.Err() != nil {
		return nil
	}
	return buildErr
}

// checkOutcome returns an error if the run did not test what the options asked for.
func (r *run) checkOutcome(packages []*pkg) error {
	ran, reachedDepth := false, false
	for _, p := range packages {
		for _, top := range p.result.Tests {
			ran = ran || top.Status != results.NotRun
			for t := range top.All() {
				// What failed or skipped may have done so before it reached the subtest.
				reachedDepth = reachedDepth || t.Status != results.Passed || r.filter.Reaches(t.Name)
			}
		}
	}
	switch {
	case r.record.Interrupted:
	case !ran && r.rejectedFlag != "":
		return UnknownFlagError(r.rejectedFlag)
	case !ran || reachedDepth || r.opts.OnlyQuarantined || r.opts.Shard.Total > 0 || r.record.Failed():
	case len(r.record.Quarantined) > 0:
		return r.newAllQuarantinedError()
	case r.opts.Skip == "":
		return fmt.Errorf("-run %s matches no subtest", self.Quote(r.opts.Run))
	}
	return nil
}

func (r *run) printNotice(format string, args ...any) {
	fmt.Fprintf(r.opts.Log, "detent: "+format+"\n", args...)
}
