package main

import (
	"context"
	"errors"
	"flag"

	"github.com/detent/detent/cmd/detent/internal/diagnose"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/shard"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

func init() {
	register(&command{
		name:    "diagnose",
		args:    "[flags] [packages]",
		summary: "find out why a test is flaky",
		help: `Changes one thing at a time until a failure comes and goes, and prints its cause
(order, time, race, random or environment), the culprit, the evidence and a
command that replays it. The tests need no change.

Without -run it searches whole packages, cheapest experiments first.
Without -for it stops after about a minute, or a second a test if that is more.

With -from it reads a CI log, and searches until the failure in that log appears.
The exit status is then 1 if it does, and 3 if not.

Examples:

    detent diagnose -from ci.log
    detent diagnose -run TestCheckout ./cart
    detent diagnose -for 10m ./...`,
		setup: func(fs *flag.FlagSet) action {
			var c diagnoseCommand
			c.flags.addSelectionFlags(fs)
			fs.DurationVar(&c.opts.For, "for", 0, "share this much `time` among the tests")
			fs.DurationVar(&c.opts.Stall, "stall", diagnose.DefaultStall, "the most `time` that a run is stalled for; 0 turns stalls off")
			fs.BoolVar(&c.opts.All, "all", false, "go on past a test's first cause, and report each")
			fs.Var(&c.opts.Consent, "vary", "also set and unset the environment variable `NAME`, or try NAME=VALUE; may be repeated")
			fs.BoolVar(&c.flags.view.Verbose, "v", false, "say what was tried on the tests that never failed")
			fs.Var(&c.shard, "shard", "diagnose part `I/N` of the top-level tests, with I from 1, or auto in CI")
			fs.StringVar(&c.logPath, "from", "", "reproduce the failures in this CI log or JUnit `file`; - is standard input")
			return func(ctx context.Context, patterns []string) (int, error) {
				c.opts.ExtendStall = true
				fs.Visit(func(f *flag.Flag) { c.opts.ExtendStall = c.opts.ExtendStall && f.Name != "stall" })
				return c.run(ctx, patterns)
			}
		},
	})
}

type diagnoseCommand struct {
	flags   searchFlags
	opts    diagnose.Options
	shard   shard.Shard
	logPath string
}

func (c *diagnoseCommand) run(ctx context.Context, patterns []string) (int, error) {
	if c.opts.For < 0 || c.opts.Stall < 0 {
		return exitUsage, errors.New("-for and -stall cannot be negative")
	}
	if c.logPath != "" {
		return c.reproduceLog(ctx, patterns)
	}
	return c.flags.searchPackages(ctx, patterns, func(session *trial.Session, view *report.SearchView) error {
		var targets []trial.Target
		for index := max(c.shard.Index, 1) - 1; index < len(session.Targets); index += max(c.shard.Total, 1) {
			targets = append(targets, session.Targets[index])
		}
		stopProgress := view.ShowProgress()
		err := diagnose.Run(ctx, targets, session.Options.Workers, c.opts, &session.Progress, view.AddDiagnosis)
		stopProgress()
		if err == nil {
			view.WriteDiagnosisSummary()
		}
		return err
	})
}
