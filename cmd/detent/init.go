package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/testrun"
)

func init() {
	register(&command{
		name:    "init",
		args:    "[-virtual] [packages]",
		summary: "write a detent.toml, and try the tests on virtual time",
		help: `
Writes a short, commented detent.toml beside go.mod or go.work.

With -virtual it first runs the tests (./... unless you name packages) on real
and on virtual time, and prints the time saved. It then sets virtual = true, and
lists each test that needs real time with the reason. This also works on a
detent.toml that you already have.`,
		setup: func(fs *flag.FlagSet) action {
			var opts build.Options
			virtual := fs.Bool("virtual", false, "try the tests on virtual time, and turn it on")
			addBuildFlags(fs, &opts.Flags)
			return func(ctx context.Context, packages []string) (int, error) {
				opts.Patterns = packages
				return runInit(ctx, opts, *virtual)
			}
		},
	})
}

func runInit(ctx context.Context, opts build.Options, virtual bool) (int, error) {
	toolchain, conf, err := openProject(ctx)
	switch {
	case err != nil:
		return exitUsage, err
	case toolchain.Root() == "" && len(build.ListModules(conf.Dir)) == 0:
		return exitUsage, errors.New("there is no go.mod here, above or below; run this in a module")
	case virtual:
		opts.Toolchain, opts.Log = toolchain, os.Stderr
		opts.Modules = toolchain.Root() == ""
		if opts.Patterns == nil {
			opts.Patterns = []string{"./..."}
		}
		return initVirtual(ctx, opts, conf)
	case opts.Patterns != nil:
		return exitUsage, errors.New("packages are only for -virtual")
	case conf.Exists():
		return exitUsage, fmt.Errorf("%s already exists", conf.Path())
	}
	if err := conf.Create(); err != nil {
		return exitUsage, err
	}
	fmt.Printf("Wrote %s. To see what virtual time would save: detent init -virtual\n", conf.Path())
	return exitOK, nil
}

func initVirtual(ctx context.Context, opts build.Options, conf *config.Config) (int, error) {
	comparison, err := testrun.CompareVirtual(ctx, opts, conf)
	if err != nil {
		return exitFailed, errors.New(report.Printable(err.Error()))
	}
	comparison.Write(os.Stdout)
	if err := conf.EnableVirtual(comparison.Exceptions); err != nil {
		return exitUsage, err
	}
	fmt.Printf("Set virtual = true in %s.\n", conf.Path())
	return exitOK, nil
}
