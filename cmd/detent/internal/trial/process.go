package trial

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/suite"
	"github.com/detent/detent/cmd/detent/internal/testproc"
	"github.com/detent/detent/cmd/detent/internal/token"
)

// Files in the temporary directory of a process.
const (
	planFile    = "plan"
	reportFile  = "report"
	testLogFile = "log"
	mirrorDir   = "m"
)

// A processRunner is the [Runner] that starts real processes.
type processRunner struct {
	session *Session
	pkg     *Package
	binary  *build.Binary
	salt    uint32

	services serviceTracker

	raceMu     sync.Mutex
	racePlan   *build.Plan
	raceBinary *build.Binary
	raceErr    error
}

// NewSalt returns a random value for [token.Conditions.Salt].
func NewSalt() uint32 { return max(rand.Uint32(), 1) }

func (r *processRunner) BuildWithRace(ctx context.Context) error {
	r.raceMu.Lock()
	defer r.raceMu.Unlock()
	if r.raceBinary != nil || r.raceErr != nil {
		return r.raceErr
	}
	var binaries []*build.Binary
	plan, err := r.session.load(ctx, r.session.plan.Toolchain, []string{r.pkg.ImportPath}, "-race")
	if err == nil {
		binaries, err = plan.BuildAll(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		r.raceErr = err
	case binaries[0].FailedBuild != "":
		r.raceErr = &BuildError{binaries[0]}
	default:
		r.racePlan, r.raceBinary = plan, binaries[0]
	}
	return r.raceErr
}

func (r *processRunner) runProcess(ctx context.Context, spec Spec) (*Result, error) {
	if spec.Conditions.Mode == token.Virtual {
		spec.Conditions.Salt = cmp.Or(spec.Conditions.Salt, r.salt)
	}
	spec.Timeout = cmp.Or(spec.Timeout, r.pkg.MaxTimeout)
	if spec.Conditions.Vary&choose.Delay != 0 {
		spec.Timeout += time.Duration(spec.Conditions.Stall) // a delay takes real time
	}
	prepared, err := r.session.Launcher.Prepare(ctx, r.newRequest(spec))
	if err != nil {
		return nil, err
	}
	defer prepared.Release()
	select {
	case r.session.slots <- struct{}{}:
		defer func() { <-r.session.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	dir, err := prepared.TempDir()
	if err != nil {
		return nil, err
	}
	if err := r.completeSpec(&prepared.Spec, spec, dir); err != nil {
		return nil, err
	}
	output := newTranscript(spec, r.pkg)
	exit, err := execute(ctx, prepared.Spec, spec.Conditions, output.add)
	if err != nil {
		return nil, err
	}
	if launcher := r.session.Launcher; launcher.ServiceError() != nil || exit.Code != 0 && !launcher.Services().Alive() {
		return nil, launcher.ServiceError()
	}

	text, _ := os.ReadFile(filepath.Join(dir, reportFile)) // a process without a plan writes none
	report, err := wire.DecodeReport(text)
	if err != nil {
		return nil, err
	}
	result := output.finish(exit, report)
	if err := suite.FindUnknownFlag(result.Output, r.session.Options.Args); err != nil && len(result.Verdicts) == 0 {
		return nil, err
	}
	if spec.ListInputs {
		log := testproc.ReadTestLog(filepath.Join(dir, testLogFile), r.pkg.Dir)
		result.Variables, result.Files = log.Variables(), log.Files()
	}
	result.CreatedFiles = listCreatedFiles(r.pkg.Root, filepath.Join(dir, mirrorDir), spec.HiddenFiles)
	r.session.Progress.Processes.Add(1)
	r.session.Progress.Runs.Add(int64(max(report.Runs, 1)))
	return result, nil
}

// execute runs a process to its end, on one core or under load if c says so.
func execute(ctx context.Context, spec testproc.Spec, c token.Conditions, emit func(testproc.Event)) (*testproc.Exit, error) {
	var process *testproc.Process
	start := func() (err error) {
		process, err = testproc.Launch(ctx, spec, emit)
		return err
	}
	var err error
	if slices.Contains(c.Settings, token.Setting{Name: token.Cores, Value: "1"}) {
		err = startOnOneCore(start)
	} else {
		err = start()
	}
	if err != nil {
		return nil, err
	}
	if c.Load {
		defer startCPULoad(process, time.Duration(c.Stall))()
	}
	exit := process.Wait()
	if exit.Killed {
		return nil, context.Cause(ctx)
	}
	return exit, nil
}
