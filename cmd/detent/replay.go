package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

func init() {
	register(&command{
		name:    "replay",
		args:    "[flags] ID|TOKEN",
		summary: "run a failure again, and show the steps that led to it",
		help: `Runs the test that a token names, under the same conditions. The exit status is
1 if the failure comes back, 0 if the same run now passes, and 3 if the test
takes other steps. After a fix, use detent verify.

Examples:

    detent replay dt1_...
    detent replay -debug dt1_...     then: dlv connect 127.0.0.1:2345`,
		setup: func(fs *flag.FlagSet) action {
			var c replayCommand
			c.flags.addTokenFlags(fs)
			fs.BoolVar(&c.flags.view.AllSteps, "v", false, "show every step")
			fs.BoolVar(&c.flags.opts.Debug, "debug", false, "run under Delve, which waits for a client")
			fs.StringVar(&c.listen, "listen", "127.0.0.1:2345", "the `address` at which Delve waits")
			return c.run
		},
	})
}

type replayCommand struct {
	flags  searchFlags
	listen string
}

func (c *replayCommand) run(ctx context.Context, args []string) (int, error) {
	var debugger *trial.Debugger
	if c.flags.opts.Debug {
		dlv, err := exec.LookPath("dlv")
		if err != nil {
			return exitUsage, errors.New("-debug needs Delve in PATH: go install github.com/go-delve/delve/cmd/dlv@latest")
		}
		debugger = &trial.Debugger{Program: dlv, Listen: c.listen, Output: os.Stderr}
	}
	return c.flags.useToken(ctx, args, func(t token.Token, target trial.Target, view *report.SearchView) (int, error) {
		if debugger != nil {
			fmt.Fprintf(os.Stderr, "detent: waiting for a debugger: dlv connect %s\n", c.listen)
		}
		return runReplay(ctx, t, target, view, debugger)
	})
}

func runReplay(ctx context.Context, t token.Token, target trial.Target, view *report.SearchView, debugger *trial.Debugger) (int, error) {
	replay, err := explore.RunReplay(ctx, target, t, debugger)
	if err != nil {
		return exitUsage, err
	}
	view.WriteReplay(t, target.Package.Setup, replay)
	switch replay.Status {
	case explore.Reproduced:
		return exitFailed, nil
	case explore.NowPasses:
		return exitOK, nil
	}
	return exitUnchecked, nil
}
