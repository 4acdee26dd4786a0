package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/report"
)

func init() {
	register(&command{
		name:    "report",
		args:    "[flags] [results files or directories]",
		summary: "merge shards; show flake rates, slow tests and the odds of a green run",
		help: `
Merges the results of the shards of one run, and fails if a test failed, ran in
two shards or ran in none. Without arguments it takes this project's last run.

The results also go into the project's history, from which it shows the tests
that have both passed and failed on the same code, and the slowest ones.

Examples:
  detent report shards/ -junitfile junit.xml -coverprofile cover.out
  detent report -html report.html
  detent report -history downloads/     take in the results, logs or JUnit files of CI runs
  detent report -update-timings`,
		setup: func(fs *flag.FlagSet) action {
			r := report.Request{Window: report.DefaultWindow, Stdout: os.Stdout, Stderr: os.Stderr}
			r.Outputs.AddFlags(fs)
			fs.StringVar(&r.Outputs.Coverage, "coverprofile", "", "write the shards' merged coverage to `file`")
			fs.BoolVar(&r.OnlyHistory, "history", false, "show just the history, and merge or judge no run")
			fs.Func("days", fmt.Sprintf("look at the `n` days up to the latest run (default %d)", report.DefaultWindow/day),
				atLeast(1, func(n int) { r.Window = time.Duration(min(n, 100*365)) * day }))
			return func(ctx context.Context, paths []string) (int, error) {
				r.Paths = paths
				return runReport(ctx, r)
			}
		},
	})
}

const day = 24 * time.Hour

func runReport(ctx context.Context, r report.Request) (int, error) {
	project, err := openReportProject(ctx, "")
	if err != nil {
		return exitUsage, err
	}
	failed, err := project.Report(r)
	if failed {
		return exitFailed, err
	}
	return exitOK, err
}

// openReportProject does not need Go, which a job that only merges may not have.
func openReportProject(ctx context.Context, dir string) (report.Project, error) {
	var root string
	if toolchain, err := build.FindToolchain(ctx, dir, nil); err == nil {
		root = toolchain.Root()
	}
	conf, err := config.Load(cmp.Or(dir, "."), root)
	if err != nil {
		return report.Project{}, err
	}
	return report.NewProject(conf), nil
}
