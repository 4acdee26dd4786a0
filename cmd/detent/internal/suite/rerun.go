package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
)

// An Invocation is the part of a command line that a rerun repeats as it is.
type Invocation struct {
	Dir   string   // that of -C, which Flags has too; "" without it
	Flags []string // those that say how tests are built and run, not which
	Files []string // the package, if it was given as a list of files
	Args  []string // what goes after the package, for the test binary
}

// formatCommand returns a command that runs the package with the given selection.
func (p *pkg) formatCommand(count int, seed uint64, selection ...string) string {
	words := append([]string{"test"}, selection...)
	if p.opts.Skip != "" && !slices.Contains(selection, "-skip") {
		words = append(words, "-skip", p.opts.Skip)
	}
	words = append(words, fmt.Sprintf("-count=%d", count))
	if p.plan.Engine {
		words = append(words, fmt.Sprintf("-seed=%d", seed))
	}
	if p.opts.Virtual || p.opts.Config.Virtual {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("-virtual=%t", p.opts.Virtual), "=true"))
	}
	name := p.opts.Rerun.Files
	if name == nil {
		name = []string{p.target.ImportPath}
	}
	return self.Command(slices.Concat(words, p.opts.Rerun.Flags, name, p.opts.Rerun.Args)...)
}

func (p *pkg) getUserSelection() []string {
	if p.opts.Run == "" {
		return nil
	}
	return []string{"-run", p.opts.Run}
}

func (p *pkg) formatPackageRerun() string {
	return p.formatCommand(p.opts.Count, p.opts.Seed, p.getUserSelection()...)
}

// formatProcessRerun returns a command that runs all the job's tests again, in their order.
func (j *job) formatProcessRerun() string {
	return j.pkg.formatCommand(j.first+j.count, j.seed, j.getSelection()...)
}

// getSelection returns the flags that choose the job's tests and their order.
func (j *job) getSelection() []string {
	p := j.pkg
	switch {
	case len(j.tests) == 0:
		return p.getUserSelection()
	case p.opts.Shuffle != nil && !p.isolate && j.all:
		return append(p.getUserSelection(), fmt.Sprintf("-shuffle=%d", *p.opts.Shuffle))
	case p.isOrdered():
		return append(p.getUserSelection(), "-order", strings.Join(j.tests, ","))
	case p.opts.Shuffle != nil && !p.isolate:
		return append(p.formatSelection(j.tests), fmt.Sprintf("-shuffle=%d", *p.opts.Shuffle))
	case j.all:
		return p.getUserSelection()
	}
	return p.formatSelection(j.tests)
}

// formatSelection returns the flags that choose this shard's share of tests.
func (p *pkg) formatSelection(tests []string) []string {
	run, skip := p.formatPatterns(tests, p.opts.Skip)
	if skip == p.opts.Skip {
		return []string{"-run", run}
	}
	return []string{"-run", run, "-skip", skip}
}

// formatTestRerun returns a command that runs a failed top-level test again. It keeps the
// repetitions before the one that failed, and any order that was asked for,
// since the failure may come from them.
func (j *job) formatTestRerun(t *results.Test) string {
	p, count := j.pkg, t.Repetition+1
	if !p.isolate && (p.opts.Shuffle != nil || p.opts.Order != nil) {
		if j.rerunSelection == nil {
			j.rerunSelection = j.getSelection()
		}
		return p.formatCommand(count, j.seed, j.rerunSelection...)
	}
	// In virtual mode subtests share a clock and a schedule, so all are needed.
	// A name with a secret is redacted, and would then select no subtest.
	if sub := findSoleFailure(t); sub != nil && !p.opts.Virtual && p.redactor.Redact(sub.Name) == sub.Name {
		return p.formatCommand(count, j.seed, "-run", framework.Pattern(sub.Name))
	}
	return p.formatCommand(count, j.seed, p.formatSelection([]string{t.Name})...)
}

// findSoleFailure returns the subtest that all of t's failed subtests lead to, if there is one.
func findSoleFailure(t *results.Test) (deepest *results.Test) {
	if t.Repetition > 0 {
		return nil // its subtests' names may have a number that a new process would not give them
	}
	for _, sub := range t.Subtests {
		if sub.Status != results.Failed {
			continue
		}
		if deepest != nil && !strings.HasPrefix(sub.Name, deepest.Name+"/") {
			return nil
		}
		deepest = sub
	}
	return deepest
}
