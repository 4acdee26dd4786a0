package main

import (
	"cmp"
	"context"
	"errors"
	"flag"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

func init() {
	register(&command{
		name:    "explore",
		args:    "[flags] [packages]",
		summary: "run tests under many schedules, and find one that fails",
		help: `Runs each test many times on virtual time, each time with another order of its
goroutines, select cases, timers, maps and random draws. A failure is confirmed
in a fresh process, shrunk to the fewest forced switches, and given a token.

With neither -schedules nor -for, a test gets 1,000 schedules or 10 seconds.
Without -schedules, one that leaves a seed nothing to choose runs once.

Examples:

    detent explore ./...
    detent explore -run TestPool -for 1m -race ./pool`,
		setup: func(fs *flag.FlagSet) action {
			var c exploreCommand
			c.flags.addSelectionFlags(fs)
			fs.IntVar(&c.opts.Schedules, "schedules", 0, "run each test at most `n` times")
			fs.DurationVar(&c.opts.For, "for", 0, "share this much `time` among the tests")
			fs.Uint64Var(&c.opts.Seed, "seed", 0, "start at seed `n`, to try schedules that an earlier run did not")
			fs.Var(&c.opts.Shard, "shard", "run part `I/N` of the work, with I from 1, or auto in CI")
			fs.BoolVar(&c.opts.Leaks, "leaks", false, "fail a test that leaves a goroutine blocked forever")
			fs.DurationVar(&c.opts.Stall, "stall", 0, "also stall goroutines for this much `time` in all, as a slow machine would")
			fs.BoolVar(&c.replay, "replay", false, "replay each failure from its token, and show its steps")
			fs.BoolVar(&c.flags.view.Verbose, "v", false, "list the tests that pass too")
			return c.run
		},
	})
}

type exploreCommand struct {
	flags  searchFlags
	opts   explore.Options
	replay bool
}

func (c *exploreCommand) run(ctx context.Context, patterns []string) (int, error) {
	if c.opts.Schedules < 0 || c.opts.For < 0 || c.opts.Stall < 0 {
		return exitUsage, errors.New("-schedules, -for and -stall cannot be negative")
	}
	if c.flags.view.JSON && c.replay {
		return exitUsage, errors.New("-replay prints text, so it cannot go with -json")
	}
	return c.flags.searchPackages(ctx, patterns, func(session *trial.Session, view *report.SearchView) error {
		var replayErr error
		stopProgress := view.ShowProgress()
		err := explore.Explore(ctx, session.Targets, session.Options.Workers, c.opts, &session.Progress, func(e *explore.Exploration) {
			view.AddExploration(e)
			if c.replay && e.Finding != nil && replayErr == nil {
				_, replayErr = runReplay(ctx, e.Finding.Token, e.Profile.Target, view, nil)
			}
		})
		stopProgress()
		if err = cmp.Or(err, replayErr); err == nil {
			view.WriteExplorationSummary()
		}
		return err
	})
}
