package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// searchFlags holds the flags that explore, diagnose, replay and verify share.
type searchFlags struct {
	opts      trial.Options
	view      report.SearchOptions
	junitPath string
}

func (f *searchFlags) addCommonFlags(fs *flag.FlagSet) {
	opts := &f.opts
	opts.Log = os.Stderr
	addDirFlag(fs, &opts.Dir)
	fs.StringVar(&opts.Environment, "env", "", "run in [env.`NAME`] of detent.toml, with its services")
	fs.DurationVar(&opts.Timeout, "timeout-each", 0, "count one run of a test as hung after this much real `time` (default 30s)")
	fs.Func("args", "pass the remaining `arguments` to the tests", func(arg string) error {
		opts.Args = append(opts.Args, arg)
		return nil
	})
	addBuildFlags(fs, &opts.Flags)
}

func (f *searchFlags) addSelectionFlags(fs *flag.FlagSet) {
	f.addCommonFlags(fs)
	addModulesFlag(fs, &f.opts.Modules)
	fs.StringVar(&f.opts.Run, "run", "", "only the tests and subtests that match this `pattern`, as for go test")
	fs.StringVar(&f.opts.Skip, "skip", "", goFlagUsage)
	fs.BoolVar(&f.opts.Short, "short", false, goFlagUsage)
	fs.IntVar(&f.opts.Workers, "p", 0, "run at most `n` processes at once (default one a core)")
	fs.BoolVar(&f.view.JSON, "json", false, "print one JSON object a test")
	fs.StringVar(&f.junitPath, "junitfile", "", "write JUnit XML to `file`")
}

func (f *searchFlags) addTokenFlags(fs *flag.FlagSet) {
	f.addCommonFlags(fs)
	fs.Var(&f.opts.Consent, "vary", "allow the token to change the environment variable `NAME`, or NAME=VALUE")
}

// searchPackages builds the tests that patterns select, and calls search. It returns the exit status.
func (f *searchFlags) searchPackages(ctx context.Context, patterns []string, search func(*trial.Session, *report.SearchView) error) (int, error) {
	f.opts.Patterns = patterns
	session, err := trial.Open(ctx, f.opts)
	if err != nil {
		return exitUsage, err
	}
	defer session.Close()
	view := report.NewSearchView(os.Stdout, os.Stderr, session, f.view)
	if len(session.Targets) > 0 {
		if err := search(session, view); err != nil {
			return getErrorStatus(err), err
		}
	}
	if err := f.writeJUnit(view); err != nil {
		return exitUsage, err
	}
	switch tally := view.Tally; {
	case tally.Failed > 0 || len(session.BuildErrors) > 0:
		return exitFailed, nil
	case tally.Missing == len(session.Targets) && tally.Missing > 0:
		return exitUsage, fmt.Errorf("no subtest matches -run %q", f.opts.Run)
	case len(session.Targets) == 0 && f.opts.Run != "":
		return exitUsage, fmt.Errorf("no test matches -run %q", f.opts.Run)
	case len(session.Targets) == 0:
		return exitUsage, errors.New("the packages have no tests")
	// A skipped test is ordinary in a whole package, but not if the user asked for it.
	case tally.TimedOut > 0 || tally.Unchecked > 0 && (f.opts.Run != "" || tally.Passed == 0):
		return exitUnchecked, nil
	}
	return exitOK, nil
}

func (f *searchFlags) writeJUnit(view *report.SearchView) error {
	if f.junitPath == "" {
		return nil
	}
	if filepath.IsAbs(f.junitPath) {
		return view.WriteJUnit(f.junitPath)
	}
	return view.WriteJUnit(filepath.Join(f.opts.Dir, f.junitPath))
}

// useToken builds the test that the token in args names, and returns the status of use.
func (f *searchFlags) useToken(ctx context.Context, args []string, use func(token.Token, trial.Target, *report.SearchView) (int, error)) (int, error) {
	if len(args) == 0 {
		return exitUsage, errors.New("expected a token or a finding's ID, as explore and diagnose print")
	}
	text := strings.Join(args, "")
	if token.IsID(text) {
		project, err := openReportProject(ctx, f.opts.Dir)
		if err == nil {
			text, err = project.ResolveToken(text)
		}
		if err != nil {
			return getErrorStatus(err), err
		}
	}
	t, err := token.Parse(text)
	if err != nil {
		return exitUsage, err
	}
	session, err := trial.OpenToken(ctx, t, f.opts)
	if err != nil {
		return getErrorStatus(err), err
	}
	defer session.Close()
	status, err := use(t, session.Targets[0], report.NewSearchView(os.Stdout, os.Stderr, session, f.view))
	if err != nil {
		return getErrorStatus(err), err
	}
	return status, nil
}

func getErrorStatus(err error) int {
	_, unchecked := errors.AsType[*explore.UncheckedError](err)
	_, unbuilt := errors.AsType[*trial.BuildError](err)
	_, notRun := errors.AsType[*trial.NotRunError](err)
	switch {
	case unchecked, errors.Is(err, trial.ErrStale), errors.Is(err, report.ErrUnknownID):
		return exitUnchecked
	case unbuilt, notRun:
		return exitFailed
	}
	return exitUsage
}
