package main

import (
	"context"
	"fmt"
	"os"

	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/diagnose"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// maxLoggedTests bounds the time for a log in which one fault has failed many tests.
const maxLoggedTests = 10

// reproduceLog is diagnose -from.
func (c *diagnoseCommand) reproduceLog(ctx context.Context, patterns []string) (int, error) {
	log, err := readLog(ctx, c.logPath)
	if err != nil {
		return exitUsage, err
	}
	name := c.logPath
	if name == "-" {
		name = "standard input"
	}
	if len(log.Failures) == 0 {
		return exitUnchecked, report.ExplainMissingFailure(name, log)
	}
	opts := c.flags.opts
	opts.Patterns = patterns
	tests, unresolved, err := diagnose.ResolveLog(ctx, log.Failures, opts)
	if err != nil {
		return exitUsage, err
	}
	scope := "this project"
	if len(patterns) > 0 || opts.Run != "" || opts.Skip != "" {
		scope = "the selected tests"
	}
	if len(tests) == 0 {
		return exitUnchecked, fmt.Errorf("no failure in %s is from %s: it has %s; run this in a checkout of the log's project and commit",
			name, scope, report.FormatLoggedTests(unresolved))
	}
	if unresolved != nil {
		fmt.Fprintf(os.Stderr, "detent: left out, as not from %s: %s\n", scope, redact.New(os.Environ(), nil).Redact(report.FormatLoggedTests(unresolved)))
	}
	if len(tests) > maxLoggedTests {
		fmt.Fprintf(os.Stderr, "detent: searching for the first %d of %d failures; -run selects others\n", maxLoggedTests, len(tests))
		tests = tests[:maxLoggedTests]
	}
	return c.reproduceTests(ctx, tests)
}

func (c *diagnoseCommand) reproduceTests(ctx context.Context, tests []diagnose.LoggedTest) (int, error) {
	session, err := trial.Open(ctx, diagnose.ConfigureSession(c.flags.opts, tests))
	if err != nil {
		return exitUsage, err
	}
	defer session.Close()
	view := report.NewSearchView(os.Stdout, os.Stderr, session, c.flags.view)
	if len(session.Targets) == 0 { // the view has printed the build errors
		return exitUnchecked, nil
	}
	stopProgress := view.ShowProgress()
	err = diagnose.Reproduce(ctx, session, tests, c.opts, view.AddReproduction)
	stopProgress()
	if err == nil {
		err = c.flags.writeJUnit(view)
	}
	switch {
	case err != nil:
		return exitUnchecked, err
	case view.WriteReproductionSummary() > 0:
		return exitFailed, nil
	}
	return exitUnchecked, nil
}

// readLog returns when ctx ends, even if standard input never does.
func readLog(ctx context.Context, path string) (*cilog.Log, error) {
	file, err := report.OpenLog(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	type result struct {
		log *cilog.Log
		err error
	}
	done := make(chan result, 1)
	go func() {
		log, err := cilog.Read(file)
		done <- result{log, err}
	}()
	select {
	case r := <-done:
		if r.err != nil {
			return nil, fmt.Errorf("%s: %w", path, r.err)
		}
		return r.log, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
