package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/lintrun"
	"github.com/detent/detent/cmd/detent/lint"
)

func init() {
	var checks strings.Builder
	for _, c := range lint.Checks() {
		fmt.Fprintf(&checks, "    %-9s %s\n", c.Name, c.Summary)
	}
	register(&command{
		name:    "lint",
		args:    "[flags] [packages]",
		summary: "find the code that makes tests flaky",
		help: "The checks:\n\n" + checks.String() + `
A comment with a reason silences one, on its own line or on the next:

    //detent:ignore sleep the kernel's timer is what is under test

Examples:

    detent lint ./...
    detent lint -since origin/main ./...
    go vet -vettool=$(which detent) ./...`,
		setup: func(fs *flag.FlagSet) action {
			var c lintCommand
			fs.BoolVar(&c.fix, "fix", false, "apply the safe fixes, and report what is left")
			fs.BoolVar(&c.json, "json", false, "print one JSON object a finding")
			fs.BoolVar(&c.sarif, "sarif", false, "print a SARIF log, for code scanning")
			fs.StringVar(&c.since, "since", "", "report only on lines changed since this git `revision`")
			addDirFlag(fs, &c.opts.Dir)
			addModulesFlag(fs, &c.opts.Modules)
			forwardFlags(fs, &c.opts.Flags, "-", "race", "mod modfile tags")
			return c.run
		},
	})
}

type lintCommand struct {
	fix, json, sarif bool
	since            string
	opts             build.Options
	settings         lint.Settings
}

func (c *lintCommand) run(ctx context.Context, patterns []string) (status int, err error) {
	write := lintrun.WriteText
	switch {
	case c.json && c.sarif:
		return exitUsage, errors.New("choose one of -json and -sarif")
	case c.json:
		write = lintrun.WriteJSON
	case c.sarif:
		write = lintrun.WriteSARIF
	}
	c.opts.Patterns, c.opts.Log = patterns, os.Stderr
	toolchain, conf, err := openProjectIn(ctx, c.opts.Dir)
	if err != nil {
		return exitUsage, err
	}
	c.opts.Toolchain, c.settings = toolchain, conf.LintSettings()
	findings, complete, err := c.find(ctx)
	fixable := func(f lintrun.Finding) bool { return f.Fixable }
	if err == nil && c.fix && slices.ContainsFunc(findings, fixable) {
		var fixed int
		if fixed, err = lintrun.Fix(findings); err == nil {
			fmt.Fprintf(os.Stderr, "detent lint: fixed %d of %d\n", fixed, len(findings))
			findings, complete, err = c.find(ctx)
		}
	}
	if err != nil {
		return exitUsage, err
	}
	dir, _ := os.Getwd()
	if err := write(os.Stdout, dir, findings); err != nil {
		return exitFailed, err
	}
	if slices.ContainsFunc(findings, fixable) {
		fmt.Fprintln(os.Stderr, "detent lint: -fix can correct some of these")
	}
	if len(findings) > 0 || !complete {
		return exitFailed, nil
	}
	return exitOK, nil
}

func (c *lintCommand) find(ctx context.Context) (findings []lintrun.Finding, complete bool, err error) {
	findings, complete, err = lintrun.Find(ctx, c.opts, c.settings)
	if err == nil && c.since != "" {
		findings, err = lintrun.Since(ctx, c.opts.Dir, c.since, findings)
	}
	return findings, complete, err
}

// loadLintSettings is called for each package, where asking go for the project's root would cost too much.
func loadLintSettings() (lint.Settings, error) {
	dir, err := os.Getwd()
	if err != nil {
		return lint.Settings{}, err
	}
	conf, err := config.Load(dir, filepath.VolumeName(dir)+string(filepath.Separator))
	if err != nil {
		return lint.Settings{}, err
	}
	return conf.LintSettings(), nil
}

// serveVet is detent as go vet's tool.
func serveVet(args []string) int {
	if err := lintrun.ServeVet(args, loadLintSettings); err != nil {
		fmt.Fprintln(os.Stderr, "detent:", err)
		return exitUsage
	}
	return exitOK
}
