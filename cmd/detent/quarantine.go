package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/token"
)

func init() {
	register(&command{
		name:    "quarantine",
		args:    "add|list|remove [flags] [TEST] [package] [ID|TOKEN]",
		summary: "keep a flaky test out of the gating run, for a limited time",
		help: `
Edits ` + quarantine.FileName + `, which you commit and may edit by hand.
detent test leaves its tests out and counts them; detent test -quarantined runs
just them. An entry that has expired, or whose test has gone, fails the run.

The package can be left out if only one has the test, and the test if a token
from explore or diagnose is given. remove offers to verify the fix first.

Examples:
  detent quarantine add TestCheckout ./cart -reason "races with the cache" -issue https://...
  detent quarantine add TestParse/empty_file -reason "time zone" -expires 14d
  detent quarantine list
  detent quarantine remove -verify TestCheckout`,
		setup: func(fs *flag.FlagSet) action {
			c := quarantineCommand{flags: fs}
			fs.StringVar(&c.entry.Reason, "reason", "", "for add: `why` the test is flaky, as far as is known")
			fs.StringVar(&c.entry.Issue, "issue", "", "for add: a `link` to where the fix is tracked")
			fs.StringVar(&c.expires, "expires", "30d", "for add: the last `day`, as 2027-01-31 or as days from now")
			fs.BoolVar(&c.verify, "verify", false, "for remove: keep the entry unless the fix is verified (default ask, on a terminal)")
			return c.run
		},
	})
}

type quarantineCommand struct {
	flags   *flag.FlagSet
	entry   quarantine.Entry
	expires string
	verify  bool

	project report.Project
	list    *quarantine.List
}

func (c *quarantineCommand) run(ctx context.Context, args []string) (status int, err error) {
	flagsOf := map[string][]string{"add": {"reason", "issue", "expires"}, "list": {}, "remove": {"verify"}}
	if len(args) == 0 || flagsOf[args[0]] == nil {
		return exitUsage, errors.New("expected add, list or remove")
	}
	verb, args := args[0], args[1:]
	c.flags.Visit(func(f *flag.Flag) {
		if !slices.Contains(flagsOf[verb], f.Name) {
			err = fmt.Errorf("%s has no -%s", verb, f.Name)
		}
	})
	if err != nil {
		return exitUsage, err
	}
	if c.project, err = openReportProject(ctx, ""); err != nil {
		return exitUsage, err
	}
	if c.list, err = quarantine.Load(c.project.Config.Dir); err != nil {
		return exitUsage, err
	}
	if verb == "list" {
		if len(args) > 0 {
			return exitUsage, errors.New("list takes no arguments")
		}
		if c.project.WriteQuarantine(os.Stdout, c.list, time.Now()) {
			return exitFailed, nil
		}
		return exitOK, nil
	}
	if err := c.parseArguments(args); err != nil {
		return exitUsage, err
	}
	if verb == "add" {
		return exitOK, c.add()
	}
	return c.remove(ctx)
}

// parseArguments takes a test, a package and a token, in any order.
func (c *quarantineCommand) parseArguments(args []string) error {
	e := &c.entry
	for _, arg := range args {
		arg, err := c.project.ResolveToken(arg)
		if err != nil {
			return err
		}
		field, what := &e.Package, "package"
		if strings.HasPrefix(arg, token.Prefix) {
			field, what = &e.Replay, "token"
		} else if quarantine.IsTestName(arg) {
			field, what = &e.Name, "test"
		}
		if *field != "" {
			return fmt.Errorf("expected one %s, not both %s and %s", what, *field, arg)
		}
		*field = arg
	}
	if e.Replay != "" {
		parsed, err := token.Parse(e.Replay)
		if err != nil {
			return err
		}
		if e.Name == "" {
			e.Name = parsed.Test
		} else if e.Top() != parsed.Test && quarantine.NormalName(e.Name) != parsed.Test {
			return fmt.Errorf("the token is for %s, not %s", parsed.Test, e.Name)
		}
		if e.Package == "" {
			e.Package = parsed.Package
		}
	}
	if e.Name == "" {
		return errors.New("expected the name of a test, such as TestCheckout, or a token")
	}
	var err error
	switch {
	case e.Package == "":
	case strings.HasPrefix(e.Package, ".") || filepath.IsAbs(e.Package):
		e.Package, err = c.list.ResolveDir(e.Package)
	default:
		e.Package, err = c.list.ResolvePackage(e.Package)
	}
	return err
}

func (c *quarantineCommand) add() (err error) {
	e, now := c.entry, time.Now()
	if strings.TrimSpace(e.Reason) == "" {
		return errors.New(`say why, with -reason "..."`)
	}
	e.Added = quarantine.Day(now)
	if e.Expires, err = quarantine.ParseExpiry(c.expires, now); err != nil {
		return fmt.Errorf("-expires: %w", err)
	}
	if e.Package, err = c.list.FindPackage(e); err != nil {
		return err
	}
	if e.Replay == "" {
		e.Replay = c.project.FindToken(c.list, e)
	}
	err = quarantine.Edit(c.project.Config, func(list *quarantine.List) (err error) {
		e, err = list.Add(e, c.project.Redactor)
		return err
	})
	if err == nil {
		c.project.WriteEntryAdded(os.Stdout, e)
	}
	return err
}

func (c *quarantineCommand) remove(ctx context.Context) (int, error) {
	e, err := c.list.FindEntry(c.entry.Package, c.entry.Name)
	if err != nil {
		return exitUsage, err
	}
	checks := c.listChecks(e)
	if c.verify || checks != nil && c.askToVerify(ctx, e) {
		if status, err := runChecks(ctx, e, checks); status != exitOK || err != nil {
			c.project.WriteEntryKept(os.Stdout, e)
			return status, err
		}
		checks = nil
	}
	if ctx.Err() != nil {
		return exitInterrupted, nil
	}
	if err := quarantine.Edit(c.project.Config, func(list *quarantine.List) error { return list.Remove(e) }); err != nil {
		return exitUsage, err
	}
	c.project.WriteEntryRemoved(os.Stdout, e, checks)
	return exitOK, nil
}

// listChecks returns the arguments of the commands that verify a fix of e, or
// nil if its test no longer exists.
func (c *quarantineCommand) listChecks(e quarantine.Entry) [][]string {
	if !c.list.TestExists(e) {
		return nil
	}
	diagnosis := []string{"diagnose", "-run", framework.Pattern(e.Name), c.list.Dir(e)}
	if c.list.IsInNestedModule(e) {
		diagnosis = append(diagnosis, "-modules")
	}
	for _, text := range []string{c.entry.Replay, e.Replay, c.project.FindToken(c.list, e)} {
		parsed, err := token.Parse(text)
		if err != nil {
			continue
		}
		switch pkg, _ := c.list.ResolvePackage(parsed.Package); {
		case pkg != e.Package:
		case parsed.Test == e.Name:
			return [][]string{{"verify", text}}
		case parsed.Test == e.Top(): // it can pass without running e's subtest
			return [][]string{{"verify", text}, diagnosis}
		}
	}
	return [][]string{diagnosis}
}

func runChecks(ctx context.Context, e quarantine.Entry, checks [][]string) (status int, err error) {
	if checks == nil {
		return exitUnchecked, fmt.Errorf("%s has no %s, so there is nothing to verify", e.Package, e.Top())
	}
	for _, args := range checks {
		if status, err = commands[args[0]].execute(ctx, args[1:]); status != exitOK || err != nil {
			break
		}
	}
	return status, err
}

// askToVerify prompts only on a terminal, and only if -verify was not given.
func (c *quarantineCommand) askToVerify(ctx context.Context, e quarantine.Entry) bool {
	if c.flags.NFlag() > 0 || !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	c.project.WriteVerifyPrompt(os.Stderr, e)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- answer
	}()
	select {
	case answer := <-answers:
		return !strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "n")
	case <-ctx.Done():
		return false
	}
}
