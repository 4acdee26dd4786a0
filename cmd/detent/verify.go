package main

import (
	"context"
	"errors"
	"flag"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

func init() {
	register(&command{
		name:    "verify",
		args:    "[flags] ID|TOKEN",
		summary: "check a fix under the forcing that made the test fail",
		help: `Runs the token's test many times under the same kind of forcing, and says which
failure rate that rules out. If the test sleeps longer than it did, goroutines
are also stalled past that sleep, so a sleep that hides a race does not pass.

With neither -runs nor -for, it makes 20,000 runs or stops after 15 seconds.`,
		setup: func(fs *flag.FlagSet) action {
			var c verifyCommand
			c.flags.addTokenFlags(fs)
			fs.IntVar(&c.opts.Runs, "runs", 0, "run the test at most `n` times")
			fs.IntVar(&c.opts.Runs, "schedules", 0, "the same as -runs `n`")
			fs.DurationVar(&c.opts.For, "for", 0, "stop after this much `time`")
			fs.DurationVar(&c.opts.Stall, "stall", 0, "bound stalls by this `time`, not by the token's")
			return c.run
		},
	})
}

type verifyCommand struct {
	flags searchFlags
	opts  explore.VerifyOptions
}

func (c *verifyCommand) run(ctx context.Context, args []string) (int, error) {
	if c.opts.Runs < 0 || c.opts.For < 0 || c.opts.Stall < 0 {
		return exitUsage, errors.New("-runs, -for and -stall cannot be negative")
	}
	return c.flags.useToken(ctx, args, func(t token.Token, target trial.Target, view *report.SearchView) (int, error) {
		stopProgress := view.ShowProgress()
		v, err := explore.Verify(ctx, target, t, c.opts)
		stopProgress()
		if err != nil {
			return exitUsage, err
		}
		view.WriteVerification(t, v)
		switch {
		case v.Finding != nil:
			return exitFailed, nil
		case v.Incomplete:
			return exitUnchecked, nil
		}
		return exitOK, nil
	})
}
