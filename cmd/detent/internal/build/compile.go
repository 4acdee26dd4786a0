package build

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// fileListPackage is go's name for a package that is given as a list of files.
const fileListPackage = "command-line-arguments"

// compile builds targets.
func (p *Plan) compile(ctx context.Context, targets []*Target, ready func(*Binary)) error {
	build := func(targets []*Target, args []string) error {
		g, err := p.startGoTest(ctx, p.setup, args)
		if err != nil {
			return err
		}
		defer g.close()
		return p.collectBinaries(ctx, g, targets, ready)
	}
	var paths []string
	for _, t := range targets {
		paths = append(paths, t.pkg.ImportPath)
	}
	if _, ok := p.Flag("coverpkg"); ok && paths != nil || slices.Contains(paths, fileListPackage) {
		return build(targets, p.patterns) // what -coverpkg matches depends on all the packages that are named
	}
	for _, batch := range splitBatches(paths) {
		if err := build(targets[:len(batch)], batch); err != nil {
			return err
		}
		targets = targets[len(batch):]
	}
	return nil
}

// splitBatches divides args into as few lists as fit on command lines.
func splitBatches(args []string) (lists [][]string) {
	limit := 100 << 10
	if runtime.GOOS == "windows" {
		limit = 24 << 10
	}
	for len(args) > 0 {
		n := 0
		for size := 0; size < limit && n < len(args); n++ {
			size += len(args[n]) + 1
		}
		lists, args = append(lists, args[:n]), args[n:]
	}
	return lists
}

// collectBinaries waits for g to exit, and reports those of its packages that are in targets.
func (p *Plan) collectBinaries(ctx context.Context, g *goTest, targets []*Target, ready func(*Binary)) error {
	defer context.AfterFunc(ctx, g.kill)()
	c := &compilation{
		goTest: g, plan: p, ready: ready,
		waiting: map[string]*Target{}, tools: map[string]*strings.Builder{}, printed: map[string]string{},
	}
	for _, t := range targets {
		c.waiting[t.pkg.ImportPath] = t
	}
	if err := c.read(); err != nil && ctx.Err() == nil {
		return err
	}
	err := g.cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(c.waiting) > 0:
		return goError(cmp.Or(err, io.ErrUnexpectedEOF), g.stderr.String()+c.getToolOutput(""))
	}
	_, _ = g.stderr.WriteTo(p.opts.Log)
	return nil
}

// A compilation follows the events of one go test -json.
type compilation struct {
	*goTest
	plan    *Plan
	ready   func(*Binary)
	waiting map[string]*Target          // by import path
	tools   map[string]*strings.Builder // what the tools printed, by go's name for the package
	printed map[string]string           // what go and captureBinary printed, by import path
}

func (c *compilation) read() error {
	for dec := json.NewDecoder(c.events); dec.More(); {
		var e struct{ Action, Package, ImportPath, Output, FailedBuild string }
		if err := dec.Decode(&e); err != nil {
			return fmt.Errorf("reading the output of go test: %w", err)
		}
		switch e.Action {
		case "build-output":
			if c.plan.Enabled("x") {
				_, _ = io.WriteString(c.plan.opts.Log, e.Output)
			}
			c.tools[e.ImportPath] = cmp.Or(c.tools[e.ImportPath], new(strings.Builder))
			c.tools[e.ImportPath].WriteString(e.Output)
		case "output":
			c.printed[e.Package] += e.Output
		case "pass", "skip", "fail":
			if err := c.finish(e.Package, e.Action == "fail", e.FailedBuild); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *compilation) finish(importPath string, failed bool, failedBuild string) error {
	p, t, printed := c.plan, c.waiting[importPath], c.printed[importPath]
	delete(c.waiting, importPath)
	var dir string
	if _, rest, ok := strings.Cut(printed, capturedPrefix); ok {
		name, _, _ := strings.Cut(rest, "\n")
		dir = filepath.Join(c.dir, name)
	}
	switch {
	case t == nil:
		return nil
	case failed && failedBuild == "":
		return fmt.Errorf("building %s:\n%s", importPath, strings.TrimSpace(c.getToolOutput("")+printed))
	case failed:
		c.ready(&Binary{Target: t, FailedBuild: failedBuild, Output: cmp.Or(c.joinToolOutput(importPath, failedBuild), printed)})
		return nil
	}

	e := entry{Output: c.joinToolOutput(importPath, "")}
	if dir == "" {
		e.Summary, e.Profile = printed, c.readCoverBlocks(t)
	}
	b, err := p.store(t, dir, e)
	if err != nil {
		return fmt.Errorf("caching the test binary of %s: %w", importPath, err)
	}
	c.ready(b)
	return nil
}

// joinToolOutput returns what the tools printed about a package, its tests and the
// dependency that failed, if any.
func (c *compilation) joinToolOutput(importPath, failedBuild string) string {
	variant := " [" + importPath + ".test]"
	names := []string{importPath, importPath + variant, importPath + "_test" + variant, importPath + ".test"}
	if failedBuild != "" && !slices.Contains(names, failedBuild) {
		names = append(names, failedBuild)
	}
	var out string
	for _, name := range names {
		if !c.plan.Enabled("x") || name == failedBuild {
			out += c.getToolOutput(name)
		}
	}
	return out
}

func (c *compilation) getToolOutput(name string) string {
	if text := c.tools[name]; text != nil {
		return text.String()
	}
	return ""
}

// readCoverBlocks returns the coverage blocks that go wrote for a package without tests.
func (c *compilation) readCoverBlocks(t *Target) string {
	profile, _ := os.ReadFile(c.profile())
	var blocks strings.Builder
	for line := range strings.Lines(string(profile)) {
		if path.Dir(line) == t.pkg.ImportPath {
			blocks.WriteString(line)
		}
	}
	return blocks.String()
}
