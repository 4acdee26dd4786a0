// Detent runs Go tests without losing a verdict, and finds out why a test is flaky.
//
// Run "detent help" for the commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/lintrun"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/self"
	"github.com/detent/detent/cmd/detent/internal/suite"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// Exit statuses.
const (
	exitOK          = 0
	exitFailed      = 1 // a test or a build failed, or something was found
	exitUsage       = 2 // the call or the configuration is wrong
	exitUnchecked   = 3 // a replay diverged, a token no longer applies, or nothing could be checked
	exitInterrupted = 130
)

// A command is one of detent's verbs. Each has a file, which registers it in init.
type command struct {
	name    string
	args    string // what follows the name in the usage line
	summary string // one line, lower case, without a full stop
	help    string // paragraphs and examples, shown above the flags

	// setup declares the command's flags and returns its action.
	setup func(*flag.FlagSet) action
	// ownParsing hands the action its arguments as typed, flags included.
	ownParsing bool
}

// An action runs a command on the arguments that are not flags. Its context
// ends on Ctrl-C or SIGTERM. It returns the exit status; an error is printed,
// and makes the status exitUsage if it is exitOK.
type action func(ctx context.Context, args []string) (status int, err error)

var commands = map[string]*command{}

func register(c *command) { commands[c.name] = c }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) == 0 {
		printOverview(os.Stderr)
		return exitUsage
	}
	if lintrun.IsVetCall(args) {
		return serveVet(args)
	}
	name := args[0]
	switch name {
	case "-h", "-help", "--help":
		name = "help"
	case "-version", "--version":
		name = "version"
	}
	c, err := findCommand(name)
	if err != nil {
		fmt.Fprintln(os.Stderr, "detent:", err)
		return exitUsage
	}

	self.Locate()
	ctx := interruptible()
	status, err := c.execute(ctx, args[1:])
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case errors.Is(err, flag.ErrHelp):
		printHelp(os.Stdout, c)
		return exitOK
	case err != nil:
		fmt.Fprintf(os.Stderr, "detent %s: %s\n", c.name, redact.New(os.Environ(), nil).Redact(err.Error()))
		if status == exitOK {
			return exitUsage
		}
	}
	return status
}

// flags returns the command's flags and the action that reads them.
func (c *command) flags() (*flag.FlagSet, action) {
	fs := flag.NewFlagSet(c.name, flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	return fs, c.setup(fs)
}

func (c *command) execute(ctx context.Context, args []string) (int, error) {
	fs, act := c.flags()
	if !c.ownParsing {
		var err error
		if args, err = parseFlags(fs, args); err != nil {
			return exitUsage, err
		}
	}
	status, err := act(ctx, args)
	if rejected, ok := errors.AsType[suite.UnknownFlagError](err); ok {
		err = unknownFlag(fs, string(rejected[1:]))
	}
	return status, err
}

// openProject finds the toolchain and the configuration for the working directory.
func openProject(ctx context.Context) (*build.Toolchain, *config.Config, error) {
	return openProjectIn(ctx, "")
}

// openProjectIn is openProject for dir, where "" is the working directory.
func openProjectIn(ctx context.Context, dir string) (*build.Toolchain, *config.Config, error) {
	toolchain, err := build.FindToolchain(ctx, dir, nil)
	if err != nil {
		return nil, nil, err
	}
	conf, err := config.Load(dir, toolchain.Root())
	return toolchain, conf, err
}

// interruptible returns a context that ends at the first signal to stop. A
// second one ends detent at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		if <-signals == syscall.SIGQUIT {
			cancel(testproc.ErrQuit)
		} else {
			cancel(testproc.ErrInterrupted)
		}
		<-signals
		os.Exit(exitInterrupted)
	}()
	return ctx
}
