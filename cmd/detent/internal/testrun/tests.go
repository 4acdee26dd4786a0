package testrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/environment"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/suite"
)

// A stepOutcome is how a step ended.
type stepOutcome struct {
	status Status
	err    error
	run    *results.Run // nil for another command than test
	saved  bool         // run is now the project's last run
}

// A view shows a run as it proceeds, and its results, which may be nil, when it is closed.
type view interface {
	suite.Observer
	Close(*results.Run) error
}

// runTests runs the tests in one environment, or in none, and saves the results.
func (r *runner) runTests(ctx context.Context, opts Options) stepOutcome {
	failStart := func(err error) stepOutcome {
		return stepOutcome{status: Invalid, err: err, run: writePlaceholder(r.project, opts, err).run, saved: true}
	}
	launcher, err := launch.New(r.project.Config, strings.Join(opts.Environments, ""))
	if err != nil {
		return failStart(err)
	}
	plan, err := r.loadPlan(ctx, launcher, &opts)
	if err != nil {
		return failStart(err)
	}
	defer plan.Close()

	project := report.Project{Config: launcher.Config, Redactor: launcher.Redactor()}
	view, notices := r.newView(project, opts)
	opts.Suite.Log = notices
	run, runErr := runSuite(ctx, launcher, plan, opts.Suite, view)
	if rejected, ok := errors.AsType[suite.UnknownFlagError](runErr); ok {
		runErr = r.CommandLine.ExplainUnknownFlag(string(rejected[1:]))
	}
	if run == nil {
		return failStart(errors.Join(runErr, view.Close(nil)))
	}

	outcome, shown := stepOutcome{run: run}, run
	_, serviceFailed := errors.AsType[*environment.ServiceError](runErr)
	switch {
	case serviceFailed:
		outcome.status = Invalid
		run.Problems = append(run.Problems, runErr.Error())
	case runErr != nil:
		outcome.status, outcome.err = Invalid, runErr
		shown = nil
		if results.Count(run.Packages...)[results.Failed] > 0 {
			shown = new(*run) // without the problem, which the caller prints
		}
		run.Problems = append(slices.Clip(run.Problems), runErr.Error())
	case run.Failed():
		outcome.status = Failed
	}
	// The files come first: the console's reader may have exited.
	outcome.saved, err = saveResults(project, opts.Outputs, run, notices)
	if opts.JSON && shown != nil {
		report.WriteNotices(notices, shown)
	}
	outcome.err = errors.Join(outcome.err, err, view.Close(shown))
	return outcome
}

// loadPlan completes opts and lists their packages.
func (r *runner) loadPlan(ctx context.Context, launcher *launch.Launcher, opts *Options) (*build.Plan, error) {
	opts.Build.Log = r.Stderr
	if opts.Build.Dir == r.Options.Build.Dir {
		opts.Build.Toolchain = r.Toolchain
	}
	if err := launcher.ConfigureBuild(ctx, &opts.Build); err != nil {
		return nil, err
	}
	if err := opts.complete(launcher.Config); err != nil {
		return nil, err
	}
	plan, err := build.Load(ctx, opts.Build)
	if err != nil {
		return nil, err
	}
	if len(opts.TestFlagNames) > 0 && !slices.ContainsFunc(plan.Targets, func(t *build.Target) bool { return t.HasTestFiles }) {
		plan.Close()
		return nil, r.CommandLine.ExplainUnknownFlag(opts.TestFlagNames[0])
	}
	return plan, nil
}

func (r *runner) newView(project report.Project, opts Options) (v view, notices io.Writer) {
	if opts.JSON {
		return report.NewJSON(r.Stdout, project.Redactor), r.Stderr
	}
	console := report.NewConsole(r.Stdout, report.ConsoleOptions{
		Verbose: opts.Verbose, Root: project.Config.Dir, BuildDir: opts.Build.Dir, Redactor: project.Redactor,
	})
	return console, console.Notices(r.Stderr)
}

// runSuite is [suite.Run] with the launcher's services up, and with the evidence of
// failures saved. It closes the launcher. If a service fails, the error is an
// [environment.ServiceError], and the tests that it cut short are NotRun rather than failed.
func runSuite(ctx context.Context, launcher *launch.Launcher, plan *build.Plan, opts suite.Options, observer suite.Observer) (*results.Run, error) {
	defer launcher.Close()
	servicesCtx, err := launcher.Start(ctx, plan.Toolchain, opts.Log)
	if err != nil {
		return nil, err
	}
	recorder := newRecorder(launcher, plan, opts)
	opts.Launcher, opts.NewHooks = launcher, recorder.newHooks
	fingerprint := newFingerprint(ctx, launcher, plan, opts)
	run, err := suite.Run(servicesCtx, plan, opts, observer)
	if run == nil {
		return nil, err
	}
	attachFingerprint(run, fingerprint, opts.Config.Dir)
	if serviceErr := launcher.ServiceError(); serviceErr != nil {
		run.Interrupted, err = ctx.Err() != nil, serviceErr
		recorder.saveServiceLogs(run)
	}
	run.Redact(launcher.Redactor())
	return run, err
}

// saveResults saves run as the project's last run, adds it to the history and writes outputs.
// Only a shard without -results needs the first to succeed.
func saveResults(project report.Project, outputs report.Outputs, run *results.Run, notices io.Writer) (saved bool, err error) {
	saveErr := project.SaveRun(run)
	switch {
	case saveErr == nil || outputs.Results != "":
	case run.Shard.Total > 0:
		err = fmt.Errorf("the shard's results were not saved: %w; name another file with -results", saveErr)
	default:
		fmt.Fprintf(notices, "detent: the results were not saved: %v\n", saveErr)
	}
	if err := project.RecordRun(run); err != nil {
		fmt.Fprintf(notices, "detent: the history was not updated: %v\n", err)
	}
	return saveErr == nil, errors.Join(err, project.WriteOutputs(outputs, run))
}
