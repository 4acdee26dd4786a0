package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/testrun"
)

func init() {
	register(&command{
		name:    "test",
		args:    "[flags] [packages] [-args flags for the tests]",
		summary: "run tests, as go test does, and give every one a verdict",
		help: `
Runs tests as go test does, with its flags. A test that crashes, exits or hangs
fails, and the others still run. Failures come last, each with a command that
runs it again. -bench, -fuzz, -list, -c and the profiling flags go to go test.

Examples:
  detent test ./...
  detent test -race -shuffle=on -timeout-each=1m ./...
  detent test -modules ./...            every module below here, in one run
  detent test -isolate ./cluster        a process, HOME and TMPDIR for each test
  detent test -virtual ./...            sleeps and timeouts take no real time
  detent test -shard 2/4 -results shard2.json ./...
  detent test -env local,arm64 ./...    in environments that detent.toml declares
  detent test -order TestB,TestA ./store`,
		ownParsing: true,
		setup: func(fs *flag.FlagSet) action {
			newTestFlags(fs) // for help and completion; each parse has a set of its own
			return runTest
		},
	})
}

func runTest(ctx context.Context, args []string) (int, error) {
	line := testCommandLine(args)
	flags, toolchain, err := line.parseWithGOFLAGS(ctx)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return exitOK, err
	case err != nil:
		testrun.RecordFailedStart(flags.opts, err)
		return exitUsage, err
	case flags.findGoTestOnlyFlag() != "":
		return build.Go(ctx, append([]string{"test"}, args...)...)
	}
	status, err := testrun.Run(ctx, testrun.Call{
		Options: flags.opts, CommandLine: line, Toolchain: toolchain, Stdout: os.Stdout, Stderr: os.Stderr,
	})
	return int(status), err
}

// A testCommandLine is the arguments of detent test. It implements [testrun.CommandLine].
type testCommandLine []string

// parseWithGOFLAGS parses the arguments twice, as GOFLAGS depends on -C. Even with
// an error it returns the flags that it could read.
func (line testCommandLine) parseWithGOFLAGS(ctx context.Context) (*testFlags, *build.Toolchain, error) {
	flags, err := parseTestFlags(nil, nil, line)
	if err != nil {
		return flags, nil, err
	}
	if flags.findGoTestOnlyFlag() == "" {
		undo := testrun.RecordStart(flags.opts) // go may spend minutes downloading a toolchain
		defer undo()
	}
	toolchain, err := build.FindToolchain(ctx, flags.opts.Build.Dir, nil)
	if err != nil {
		return flags, nil, err
	}
	flags, err = parseTestFlags(toolchain.Flags(), nil, line)
	return flags, toolchain, err
}

func (line testCommandLine) Parse(goFlags, stepArgs []string) (testrun.Options, error) {
	flags, err := parseTestFlags(goFlags, stepArgs, line)
	return flags.opts, err
}

func (testCommandLine) ParseCommand(args []string) (testrun.Command, error) {
	c := commands[args[0]]
	fs, _ := c.flags()
	_, err := parseFlags(fs, args[1:])
	return func(ctx context.Context) (testrun.Status, error) {
		status, err := c.execute(ctx, args[1:])
		return testrun.Status(status), err
	}, err
}

func (testCommandLine) ExplainUnknownFlag(name string) error {
	fs, _ := commands["test"].flags()
	return unknownFlag(fs, name)
}
