package diagnose

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

const (
	// maxUnscreenedTests is the most tests of one package that each get orders of their own.
	maxUnscreenedTests = 12
	// neighborTimeout is the least time that another test is given before it counts as hung.
	neighborTimeout = 5 * time.Second
)

// A packageState is what the diagnoses of one package's tests share.
type packageState struct {
	pkg           *trial.Package
	selectedCount int // how many of its tests are being diagnosed
	// initialEntries lists its directory before any test ran.
	initialEntries   []os.DirEntry
	source           func() *source
	startupVariables func() []string

	mu sync.Mutex
	// crashing holds the tests that have ended a process. They are left out, so
	// that the tests after them get to run.
	crashing map[testInMode]bool

	screenMu sync.Mutex
	screens  map[token.Mode]*screenResult
}

type testInMode struct {
	test string
	mode token.Mode
}

// A screenResult is what a few orders of a whole package showed.
type screenResult struct {
	orderCount        int
	timedOut, retried bool
	// failures has, for each test that failed, a result that names the tests before it.
	failures map[string]*trial.Result
}

func newPackageState(pkg *trial.Package) *packageState {
	s := &packageState{pkg: pkg, crashing: make(map[testInMode]bool), screens: make(map[token.Mode]*screenResult)}
	s.initialEntries, _ = os.ReadDir(pkg.Dir)
	s.source = sync.OnceValue(func() *source { return readSource(pkg.Dir) })
	s.startupVariables = sync.OnceValue(func() []string { return s.source().findStartupVariables() })
	return s
}

// omitCrashing returns those of tests that are not known to end the process.
func (s *packageState) omitCrashing(tests []string, mode token.Mode) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(tests), func(test string) bool { return s.crashing[testInMode{test, mode}] })
}

// recordCrash notes which test, other than except, ended r's process early. It reports whether one did.
func (s *packageState) recordCrash(r *trial.Result, except string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(r.Verdicts) == 0 || r.Finished {
		return false
	}
	last := testInMode{r.Verdicts[len(r.Verdicts)-1].Test, r.Conditions.Mode}
	if last.test == except || s.crashing[last] {
		return false
	}
	s.crashing[last] = true
	return true
}

// listOthers returns the tests that can run before test.
func (s *packageState) listOthers(test string) []string {
	filter, _ := framework.NewFilter("", s.pkg.Skip)
	return slices.DeleteFunc(slices.Clone(s.pkg.Tests), func(other string) bool {
		return other == test || !filter.Selects(other) || framework.KindOf(other) != framework.Test && !strings.HasPrefix(test, "Example")
	})
}

// listOrders returns tests in source order, which has half of all pairs one
// way round, reversed, which has the other half, and shuffled, which gets past
// a test that cleans up after another.
func listOrders(tests []string) [][]string {
	orders := [][]string{tests, slices.Clone(tests)}
	slices.Reverse(orders[1])
	for seed := range uint64(min(max(len(tests)-2, 0), 3)) {
		order := slices.Clone(tests)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		orders = append(orders, order)
	}
	return orders[:min(len(orders), len(tests))]
}

// screen runs the whole package in a few orders, once for all its tests. It
// returns the failure of p's test in one of them, or nil.
func (s *packageState) screen(p *Probe, mode token.Mode) *trial.Result {
	s.screenMu.Lock()
	defer s.screenMu.Unlock()
	result := s.screens[mode]
	if result == nil || result.timedOut && p.isRetry && !result.retried {
		result = s.runScreen(p, mode)
		s.screens[mode] = result
	}
	failed := result.failures[p.Subject.Profile.Target.Test]
	if failed == nil {
		p.Count(result.orderCount)
		if result.timedOut {
			p.log.recordTimeout(p.experiment)
		}
	}
	return failed
}

func (s *packageState) runScreen(p *Probe, mode token.Mode) *screenResult {
	result := &screenResult{failures: make(map[string]*trial.Result), retried: p.isRetry}
	allShares := time.Until(p.Deadline) * time.Duration(s.selectedCount) / time.Duration(s.pkg.Workers)
	ctx, cancel := context.WithDeadline(p.ctx, p.followUpDeadline(1, allShares))
	defer cancel()
	for _, order := range listOrders(s.listOthers("")) {
		for order = s.omitCrashing(order, mode); len(order) > 1; {
			last := len(order) - 1
			spec := trial.Spec{Conditions: token.Conditions{Mode: mode, Before: order[:last]}, Timeout: neighborTimeout}
			r := p.runProfile(ctx, trial.Profile{Target: trial.Target{Package: s.pkg, Test: order[last]}}, spec)
			if result.timedOut = ctx.Err() != nil; result.timedOut {
				return result
			}
			for _, v := range r.Verdicts {
				if index := slices.Index(order, v.Test); v.Outcome == trial.Failed && index > 0 && result.failures[v.Test] == nil {
					result.failures[v.Test] = &trial.Result{
						Conditions: token.Conditions{Mode: mode, Before: order[:index]}, Outcome: trial.Failed, Finished: r.Finished,
						Failure: failure.Failure{Message: "it failed in a run of the whole package"},
					}
				}
			}
			if !s.recordCrash(r, "") {
				break
			}
			order = slices.DeleteFunc(slices.Clone(order), func(test string) bool {
				return slices.ContainsFunc(r.Verdicts, func(v trial.Verdict) bool { return v.Test == test })
			})
		}
		result.orderCount++
	}
	return result
}
