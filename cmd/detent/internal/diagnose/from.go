package diagnose

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A Reproduction is the outcome of the search for one failure of a log.
type Reproduction struct {
	Test LoggedTest
	// Logged is the message of the log that was matched, or else the likeliest failure among them.
	Logged failure.Failure
	// Diagnosis is that of the logged failure if Matches is true. Otherwise it is
	// that of another failure of the test, or has the cause None.
	Diagnosis *Diagnosis
	Matches   bool
}

// Reproduce searches for the failure of each of tests, in a session that [ConfigureSession]
// configured. If opts.ExtendStall is true, stalls may be as long as the log suggests, beyond opts.Stall.
// It calls report at least once for each test whose package built, one call at a time.
func Reproduce(ctx context.Context, session *trial.Session, tests []LoggedTest, opts Options, report func(*Reproduction)) error {
	deadline := time.Now().Add(opts.For)
	for index, test := range tests {
		if opts.For > 0 {
			opts.For = max(time.Until(deadline)/time.Duration(len(tests)-index), time.Millisecond)
		}
		search := &logSearch{session: session, test: test, goal: newLogGoal(test, opts.Stall), report: report}
		if err := search.run(ctx, opts); err != nil {
			return err
		}
	}
	return nil
}

// A logSearch looks for one logged failure.
type logSearch struct {
	session *trial.Session
	test    LoggedTest
	goal    *logGoal
	report  func(*Reproduction)

	isReproduced bool
	// unmatched is the most informative diagnosis that is not of the logged failure.
	unmatched *Diagnosis
}

func (s *logSearch) run(ctx context.Context, opts Options) error {
	const maxParentElapsed, otherFailureTime = 5 * time.Second, 15 * time.Second
	var searched []trial.Target
	for _, name := range s.test.Names {
		// A subtest may need its siblings, which are worth running if they are quick.
		elapsed := s.test.Failure.TopLevelElapsed
		if searched != nil && (elapsed < 0 || elapsed > maxParentElapsed) {
			break
		}
		targets := s.selectTargets(name)
		opts.goal = s.goal
		if err := s.diagnose(ctx, targets, opts); err != nil || s.isReproduced {
			return err
		}
		if searched == nil && s.unmatched != nil {
			searched = targets
		}
	}
	if s.goal.sawOtherFailure.Load() {
		opts.goal, opts.All, opts.For = nil, false, cmp.Or(opts.For/4, otherFailureTime)
		if err := s.diagnose(ctx, searched, opts); err != nil || s.isReproduced {
			return err
		}
	}
	if s.unmatched != nil {
		s.report(&Reproduction{Test: s.test, Logged: s.goal.messages[0].Report.Failure, Diagnosis: s.unmatched})
	}
	return nil
}

// selectTargets returns the target for a test or subtest or, if name is empty, all those of the package.
func (s *logSearch) selectTargets(name string) (targets []trial.Target) {
	filter, _ := framework.NewFilter(formatRunPattern(name), "")
	for _, target := range s.session.Targets {
		if target.Package.ImportPath == s.test.Package && filter.Selects(target.Test) {
			target.Subtests = filter.SubtestPatterns(target.Test)
			targets = append(targets, target)
		}
	}
	return targets
}

func (s *logSearch) diagnose(ctx context.Context, targets []trial.Target, opts Options) error {
	return Run(ctx, targets, s.session.Options.Workers, opts, &s.session.Progress, func(d *Diagnosis) {
		var matched *cilog.Message
		if d.Finding != nil {
			matched = s.goal.findMatch(d.Finding.Result)
		}
		switch {
		case matched != nil:
			s.isReproduced = true
			s.report(&Reproduction{Test: s.test, Logged: matched.Report.Failure, Diagnosis: d, Matches: true})
		case d.Profile.Baseline.Outcome == trial.Missing:
		case s.unmatched == nil || s.unmatched.Cause == None && d.Cause != None:
			s.unmatched = d
		}
	})
}

// A logGoal is the failure that the experiments look for, to the exclusion of others.
type logGoal struct {
	test LoggedTest
	// messages holds the log's candidates for the failure, likeliest first.
	messages []cilog.Message
	source   *siteMatcher
	// shortStall is the ordinary bound on stalls.
	shortStall time.Duration
	// sawOtherFailure is set if another failure happened within shortStall.
	sawOtherFailure atomic.Bool
}

func newLogGoal(test LoggedTest, shortStall time.Duration) *logGoal {
	source := newSiteMatcher(test.Dir)
	return &logGoal{test: test, messages: source.rankMessages(test.Failure.Messages), source: source, shortStall: shortStall}
}

// findMatch returns the logged message that r's failure repeats, or nil.
func (g *logGoal) findMatch(r *trial.Result) *cilog.Message {
	if r.Outcome != trial.Failed {
		return nil
	}
	found := failure.NewReport(r.Failure, r.Output, g.test.Package)
	for i, m := range g.messages {
		if m.Report.Matches(found, func(logged, found string) bool { return g.source.isSameSite(m, logged, found) }) {
			return &g.messages[i]
		}
	}
	return nil
}

// mask returns r, or a passing copy if r is another failure than the logged one.
func (g *logGoal) mask(r *trial.Result, test string) *trial.Result {
	if r == nil || r.Outcome != trial.Failed || g.findMatch(r) != nil {
		return r
	}
	if c := r.Conditions; max(time.Duration(c.Stall), c.SumStalls()) <= g.shortStall {
		g.sawOtherFailure.Store(true)
	}
	masked := *r
	masked.Outcome, masked.Failure, masked.Masked = trial.Passed, failure.Failure{}, &r.Failure
	masked.Verdicts = slices.Clone(r.Verdicts)
	for i, v := range masked.Verdicts {
		if v.Test == test {
			masked.Verdicts[i].Outcome = trial.Passed
		}
	}
	return &masked
}

// maskProfile returns a copy of a measured profile in which only the logged failure
// counts, so that no other ends a search. g may be nil.
func (g *logGoal) maskProfile(p trial.Profile) trial.Profile {
	if g == nil {
		return p
	}
	pkg := *p.Target.Package
	pkg.Runner = maskingRunner{pkg.Runner, g}
	p.Target.Package = &pkg
	if p.Baseline = g.mask(p.Baseline, p.Target.Test); p.Baseline.Outcome != trial.Failed {
		p.Passing = nil
	}
	if g.mask(p.Unreproduced, p.Target.Test) != p.Unreproduced {
		p.Unreproduced = nil
	}
	return p
}

// A maskingRunner reports a run that fails in another way than the log's as one that passed.
type maskingRunner struct {
	trial.Runner
	goal *logGoal
}

func (m maskingRunner) Run(ctx context.Context, spec trial.Spec) (*trial.Result, error) {
	r, err := m.Runner.Run(ctx, spec)
	return m.goal.mask(r, spec.Test), err
}

// listPredecessors returns the tests of pkg that ran before test in the log. g may be nil.
func (g *logGoal) listPredecessors(pkg *packageState, test string) []string {
	if g == nil {
		return nil
	}
	logged := g.test.Failure
	order := logged.Predecessors
	if len(order) == 0 { // without -v
		order = pkg.pkg.Tests
		if logged.ShuffleSeed != nil {
			order = framework.Shuffle(order, *logged.ShuffleSeed)
		}
		order = order[:max(slices.Index(order, test), 0)]
	}
	var predecessors []string
	others := pkg.listOthers(test)
	for _, name := range order {
		if index := slices.Index(others, name); index >= 0 {
			predecessors, others = append(predecessors, name), slices.Delete(others, index, index+1)
		}
	}
	return predecessors
}

// loggedTime starts the clock at about the time of the log: a timestamp may follow the test by some seconds.
var loggedTime = Experiment{
	Unit: startTimeUnit, Weight: 1, MaxRuns: 24,
	Applies: func(s *Subject) bool {
		const minYear, maxYear = 2000, 2200 // the clock counts nanoseconds in an int64
		if s.Options.goal == nil {
			return false
		}
		year := s.Options.goal.test.Failure.Ended.Year()
		return canVaryClock(s) && minYear <= year && year <= maxYear
	},
	Search: func(p *Probe) *Explanation {
		const step = -250 * time.Millisecond
		logged := p.Subject.Options.goal.test.Failure
		return p.searchStartTimes(logged.Ended.Add(-max(logged.Elapsed, 0)), step)
	},
}
