package suite

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// applyQuarantine takes the quarantined tests out of the selection, or the
// others if just those were asked for. It returns the packages that are left.
func (r *run) applyQuarantine(packages []*pkg) ([]*pkg, error) {
	list := r.opts.Quarantine
	if list == nil {
		return packages, nil
	}
	// An entry for another package is ignored, unless its directory is gone and so no run selects it.
	var relevant []quarantine.Entry
	for _, e := range list.Entries {
		if _, err := os.Stat(list.Dir(e)); err != nil {
			relevant = append(relevant, e)
		}
	}
	for _, p := range packages {
		entries := list.In(p.target.Dir)
		relevant = append(relevant, entries...)
		p.quarantined = slices.DeleteFunc(entries, func(e quarantine.Entry) bool { return !slices.Contains(p.tests, e.Top()) })
		if r.opts.OnlyQuarantined {
			p.keepQuarantined()
		} else {
			p.dropQuarantined()
		}
		var err error
		if len(p.quarantined) > 0 {
			if p.filter, err = framework.NewFilter(p.runPattern, p.skipPattern); err != nil {
				return nil, err
			}
		}
	}
	for _, e := range relevant {
		if problem := list.FindProblem(e, r.record.Started); problem != "" {
			r.record.Problems = append(r.record.Problems, problem)
		}
	}
	hasTests := slices.ContainsFunc(packages, func(p *pkg) bool { return len(p.tests) > 0 })
	if !hasTests && len(r.record.Quarantined) > 0 && (r.opts.Run != "" || r.opts.Order != nil) {
		return nil, r.newAllQuarantinedError()
	}
	if r.opts.OnlyQuarantined {
		packages = slices.DeleteFunc(packages, func(p *pkg) bool { return len(p.tests) == 0 && p.target.Loaded() })
		r.record.Packages, r.record.Filtered = nil, true
		for _, p := range packages {
			r.record.Packages = append(r.record.Packages, p.result)
		}
	}
	return packages, nil
}

// newAllQuarantinedError is for a -run or -order of which the quarantine leaves nothing.
func (r *run) newAllQuarantinedError() error {
	var names []string
	for _, q := range r.record.Quarantined {
		names = append(names, q.Test)
	}
	return fmt.Errorf("every selected test is in quarantine (%s), so none ran; add -quarantined to run them", results.JoinTruncated(names))
}

func (p *pkg) isQuarantined(test string) bool {
	return slices.ContainsFunc(p.quarantined, func(e quarantine.Entry) bool { return e.Name == test })
}

func (p *pkg) dropQuarantined() {
	// Package testing obeys the first alternative that matches, so whole tests go first.
	var whole, subtests []string
	for _, e := range p.quarantined {
		p.record.Quarantined = append(p.record.Quarantined, results.Quarantined{Package: p.result.Path, Test: e.Name, Reason: e.Reason})
		if e.Name == e.Top() {
			whole = append(whole, framework.Pattern(e.Name))
		} else {
			subtests = append(subtests, framework.Pattern(e.Name))
		}
	}
	p.skipPattern = strings.Join(slices.DeleteFunc(slices.Concat(whole, []string{p.skipPattern}, subtests),
		func(alternative string) bool { return alternative == "" }), "|")
	p.tests = slices.DeleteFunc(p.tests, p.isQuarantined)
}

func (p *pkg) keepQuarantined() {
	var alternatives []string
	for _, e := range p.quarantined {
		if e.Name == e.Top() {
			alternatives = append(alternatives, p.filter.NarrowTo([]string{e.Name}))
		} else if !p.isQuarantined(e.Top()) {
			alternatives = append(alternatives, framework.Pattern(e.Name))
		}
	}
	p.runPattern = strings.Join(alternatives, "|")
	p.tests = slices.DeleteFunc(p.tests, func(test string) bool {
		return !slices.ContainsFunc(p.quarantined, func(e quarantine.Entry) bool { return e.Top() == test })
	})
}

// checkQuarantinedSubtests looks for stale entries that only running their parents can show.
func (r *run) checkQuarantinedSubtests(packages []*pkg) {
	if !r.opts.OnlyQuarantined || r.opts.Skip != "" || r.filter.NarrowsSubtests() {
		return
	}
	for _, p := range packages {
		for _, e := range p.quarantined {
			parentPassed, seen := false, false
			for _, top := range p.result.Tests {
				for t := range top.All() {
					parentPassed = parentPassed || t.Name == e.Top() && t.Status == results.Passed
					// What failed or skipped may have done so before it reached the subtest.
					seen = seen || t.Name == e.Name || strings.HasPrefix(e.Name, t.Name+"/") && t.Status != results.Passed
				}
			}
			if parentPassed && !seen {
				r.record.Problems = append(r.record.Problems, r.opts.Quarantine.Stale(e, e.Top()+" passed with no such subtest"))
			}
		}
	}
}
