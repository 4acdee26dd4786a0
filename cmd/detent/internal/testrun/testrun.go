// Package testrun carries out one call of detent test. It expands an event or a
// matrix of environments into steps, runs each, and saves the results, the history
// and the artifacts of failures.
//
// It changes no process state, so [Run] may be called any number of times.
package testrun

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/report"
)

// A Status is the outcome of a call or a step. A higher one is worse. The values are exit statuses.
type Status int

// The statuses.
const (
	Passed  Status = iota
	Failed         // a test or a build failed
	Invalid        // the options or the configuration are wrong, or a service failed
)

// A CommandLine is the source of a call's Options. Events and environments add arguments to it.
type CommandLine interface {
	// Parse returns new Options from goFlags (the words of GOFLAGS), then stepArgs,
	// and then the call's own arguments. A later flag wins.
	Parse(goFlags, stepArgs []string) (Options, error)
	// ParseCommand checks a line of an event that is another command than test.
	ParseCommand(args []string) (Command, error)
	// ExplainUnknownFlag returns the error for a flag that neither detent nor the tests define.
	ExplainUnknownFlag(name string) error
}

// A Command runs a step of an event.
type Command func(ctx context.Context) (Status, error)

// A Call is one call of detent test.
type Call struct {
	Options     Options
	CommandLine CommandLine
	// Toolchain is that of Options.Build.Dir.
	Toolchain      *build.Toolchain
	Stdout, Stderr io.Writer
}

// Run runs the call. However that ends, even by SIGKILL, neither its output files
// nor the project's last run still hold the results of an earlier call.
func Run(ctx context.Context, call Call) (Status, error) {
	conf, err := config.Load(cmp.Or(call.Options.Build.Dir, "."), call.Toolchain.Root())
	if err != nil {
		RecordFailedStart(call.Options, err)
		return Invalid, err
	}
	r := &runner{Call: call, project: report.NewProject(conf)}
	r.Options.Outputs = r.Options.resolveOutputs()
	r.placeholder = writePlaceholder(r.project, r.Options, errUnfinished)

	steps, err := r.planSteps()
	switch {
	case err != nil:
		r.placeholder.replace(err)
		return Invalid, err
	case r.Options.Event == "" && len(steps) == 1:
		outcome := r.runTests(ctx, steps[0].opts)
		if outcome.saved {
			r.placeholder.removeLastRun()
		}
		return outcome.status, outcome.err
	}
	return r.runSteps(ctx, steps)
}

var errUnfinished = errors.New("it was stopped, or is still running")

// A runner is the state of one call of Run.
type runner struct {
	Call
	project     report.Project
	placeholder *placeholder
}
