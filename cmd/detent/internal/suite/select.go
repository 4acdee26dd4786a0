package suite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
	"github.com/detent/detent/cmd/detent/internal/shard"
	"github.com/detent/detent/cmd/detent/internal/spelling"
)

// selectTests decides which tests run here and in what order, and returns the
// packages that have tests to run or must build.
func (r *run) selectTests() (packages []*pkg, err error) {
	if r.filter, err = framework.NewFilter(r.opts.Run, r.opts.Skip); err != nil {
		return nil, err
	}
	for _, target := range r.plan.Targets {
		p := r.newPackage(target)
		if p.privateNetwork && runtime.GOOS != "linux" {
			return nil, errors.New("private-network needs Linux")
		}
		packages = append(packages, p)
		r.record.Packages = append(r.record.Packages, p.result)
	}
	if err := r.checkSelection(packages); err != nil {
		return nil, err
	}
	if packages, err = r.applyQuarantine(packages); err != nil {
		return nil, err
	}
	if r.opts.Shard.Total > 0 || slices.ContainsFunc(packages, func(p *pkg) bool { return p.isolate }) {
		if r.timings, err = shard.ReadTimings(filepath.Join(r.opts.Config.Dir, shard.TimingsFile)); err != nil {
			return nil, err
		}
		r.subtestTimings = groupSubtestTimings(r.timings)
	}
	if r.opts.Shard.Total > 0 {
		packages = r.filterByShard(packages)
	}
	if r.opts.Shuffle != nil {
		r.printNotice("shuffled with -shuffle=%d", *r.opts.Shuffle)
		for _, p := range packages {
			p.shuffle(*r.opts.Shuffle)
		}
	}
	return packages, nil
}

// listSelectedTests returns the tests of the package that the options ask for.
func (p *pkg) listSelectedTests() []string {
	names, seen := p.target.Tests, make(map[string]bool)
	if p.opts.Order != nil {
		names = p.opts.Order
	}
	var tests []string
	for _, name := range names {
		if p.copies[name] > 0 && !seen[name] && p.filter.Selects(name) {
			tests = append(tests, name)
			seen[name] = p.opts.Order == nil // which may repeat a test
		}
	}
	return tests
}

// checkSelection returns an error for a selection that is certainly a mistake.
func (r *run) checkSelection(packages []*pkg) error {
	var all []string
	selectedCount := 0
	for _, p := range packages {
		if !p.target.Loaded() {
			return nil // it may have the tests, and its build will fail the run
		}
		all = append(all, p.target.Tests...)
		selectedCount += len(p.tests)
	}
	suggestName := func(name string) string {
		if near := spelling.Nearest(strings.Trim(name, "^$"), all); near != "" {
			return "; did you mean " + near + "?"
		}
		return ""
	}
	for _, name := range r.opts.Order {
		if !slices.ContainsFunc(packages, func(p *pkg) bool { return p.copies[name] > 0 }) {
			return fmt.Errorf("-order: there is no top-level test named %s%s", name, suggestName(name))
		}
	}
	if !slices.IsSortedFunc(r.opts.Order, func(a, b string) int { return cmp.Compare(framework.KindOf(a), framework.KindOf(b)) }) {
		return errors.New("-order: Go runs tests first, then fuzz targets, then examples")
	}
	runOnly, _ := framework.NewFilter(r.opts.Run, "") // the pattern has been parsed before
	switch {
	case selectedCount > 0 || r.opts.Run == "^$": // the usual way to only build
		return nil
	case r.opts.Run != "" && !slices.ContainsFunc(all, runOnly.Selects):
		return fmt.Errorf("-run %s matches no test%s", self.Quote(r.opts.Run), suggestName(r.opts.Run))
	case r.opts.Skip != "" && len(all) > 0:
		return fmt.Errorf("-skip %s leaves no test to run", self.Quote(r.opts.Skip))
	case r.opts.Order != nil:
		return fmt.Errorf("-run %s matches none of the tests in -order", self.Quote(r.opts.Run))
	}
	return nil
}

// filterByShard drops the tests, and then the packages, that belong to other shards.
func (r *run) filterByShard(packages []*pkg) []*pkg {
	own := r.opts.Shard
	var total time.Duration
	for _, p := range packages {
		for _, name := range p.tests {
			total += r.timings[p.getUnit(name)]
		}
	}
	var units []shard.Unit
	unitNames, costs := make(map[*pkg]map[string][]string), maps.Clone(r.timings)
	for _, p := range packages {
		// A test of less than a tenth of a shard cannot unbalance it much.
		unitNames[p] = p.listShardUnits(costs, total/time.Duration(10*own.Total))
		for _, name := range p.tests {
			for _, unit := range unitNames[p][name] {
				units = append(units, p.getUnit(unit))
			}
		}
		if len(p.tests) == 0 {
			units = append(units, p.getUnit("")) // it must still build, and may have a TestMain
		}
	}
	assigned := shard.Assign(units, own.Total, costs)
	method, shardCount, totalCount, dividedCount := "by a hash of their names", 0, 0, 0
	if slices.ContainsFunc(units, func(u shard.Unit) bool { _, ok := costs[u]; return ok }) {
		method = "balanced by " + shard.TimingsFile
	}

	packages = slices.DeleteFunc(packages, func(p *pkg) bool {
		totalCount += len(p.tests)
		p.tests = slices.DeleteFunc(p.tests, func(name string) bool { return !p.takeShare(name, unitNames[p][name], assigned) })
		dividedCount += len(p.shares)
		shardCount += len(p.tests)
		if len(p.tests) > 0 || assigned[p.getUnit("")] == own.Index {
			return false
		}
		p.result.Status, p.result.Remark = results.NotRun, results.InOtherShards
		return true
	})
	if dividedCount > 0 {
		method += fmt.Sprintf("; shards divide the subtests of %d", dividedCount)
	}
	source := ""
	if own.Source != "" {
		source = " (" + own.Source + ")"
	}
	r.printNotice("shard %s%s: %d of %d tests, %s", own, source, shardCount, totalCount, method)
	return packages
}

// shuffle puts the tests in the order of go test -shuffle=seed.
func (p *pkg) shuffle(seed int64) {
	rank := make(map[string]int)
	for i, name := range framework.Shuffle(p.target.Tests, seed) {
		rank[name] = i
	}
	slices.SortFunc(p.tests, func(a, b string) int { return rank[a] - rank[b] })
}
