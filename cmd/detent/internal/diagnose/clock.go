package diagnose

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// This file has the experiments that vary the start time. None starts from the
// real hour or weekday, so a diagnosis is the same whenever it is made.

var startTimeUnit = Unit{"start time", "start times"}

// calendarStep reaches every hour of the day in 24 steps, and every day of the week in 7.
const calendarStep = 25*time.Hour + 2*time.Minute + explore.SecondsDrift

var (
	calendar = Experiment{
		Unit: startTimeUnit, Applies: (*Subject).HasVirtualClock, Weight: 1, MaxRuns: 24,
		Search: func(p *Probe) *Explanation {
			if p.Subject.FailsAlone() {
				return searchPassingTime(p)
			}
			return p.searchStartTimes(findOrdinaryInstant(time.Now()), calendarStep)
		},
	}
	// boundaryTimes starts the clock just before a boundary, with stalls to carry it past.
	boundaryTimes = Experiment{
		Unit: startTimeUnit, Tier: Optional, Applies: canVaryClock, Weight: 3, MaxRuns: 24, Search: searchBoundaryTimes,
	}
	// roundReadings has each of the first few clock readings fall on a whole
	// microsecond, as one in 1,000 does. RFC3339Nano then drops the zeros.
	roundReadings = Experiment{
		Unit: startTimeUnit, Tier: Optional, Applies: canVaryClock, Weight: 1, MaxRuns: 9,
		Search: func(p *Probe) *Explanation {
			const step = -10 * time.Nanosecond // readings are a few of these apart
			start := time.Unix(0, p.Subject.Profile.Baseline.Report.Instant).Truncate(time.Millisecond)
			return p.searchStartTimes(start.Add(421*time.Microsecond+step), step)
		},
	}
	// clockSeeds starts the clock at many seconds, for a generator that is seeded with it.
	clockSeeds = Experiment{
		Unit: startTimeUnit, Tier: Thorough, Weight: 2, MaxRuns: 500,
		Applies: func(s *Subject) bool { return canVaryClock(s) && len(s.SeedingSites) > 0 },
		Search: func(p *Probe) *Explanation {
			return p.searchStartTimes(time.Now().Add(time.Minute+explore.SecondsDrift), explore.SecondsDrift)
		},
	}
)

func canVaryClock(s *Subject) bool { return s.PassesAlone() && s.HasVirtualClock() }

// findOrdinaryInstant returns an instant at least a day after t with nothing special
// about it: near noon on a Wednesday in the middle of a month.
func findOrdinaryInstant(t time.Time) time.Time {
	year, month, day := t.Date()
	for day += 2; ; day++ {
		noon := time.Date(year, month, day, 12, 7, 7, 337e6, time.Local)
		if noon.Weekday() == time.Wednesday && noon.Day() >= 16 && noon.Day() <= 22 {
			return noon
		}
	}
}

// searchStartTimes starts the first run at first, and each later one a step further.
func (p *Probe) searchStartTimes(first time.Time, step time.Duration) *Explanation {
	opts := p.NewSearch(0)
	opts.Conditions.Instant, opts.Drift = first.UnixNano(), step
	if finding := p.FindCounted(opts); finding != nil {
		return p.explainStartTime(finding)
	}
	return nil
}

func searchBoundaryTimes(p *Probe) *Explanation {
	now := time.Now()
	for index, c := range listBoundaryTimes(now, p.Subject.pkg.source().findZones(now)) {
		if index > 0 && !p.HasTime() {
			break
		}
		opts := p.NewSearch(choose.Stall)
		opts.Conditions.Seed, opts.Conditions.Instant, opts.Conditions.Settings = 0, c.Instant, c.Settings
		_, finding := p.Find(opts)
		p.Count(1)
		if finding == nil {
			continue
		}
		explain := p.explainFinding
		if finding.Token.DependsOnStartTime {
			explain = p.explainStartTime
		}
		if e := explain(finding); e != nil {
			return e
		}
	}
	return nil
}

// explainStartTime explains a failure that disappears at a later, ordinary time. One
// that never does is only out of step with the real clock, or with a certificate.
func (p *Probe) explainStartTime(finding *explore.Finding) *Explanation {
	failing := finding.Token.Conditions
	control, passed := p.stepUntilPass(failing, findOrdinaryInstant(time.Unix(0, failing.Instant)), calendarStep)
	if !passed {
		if r := p.Run(p.Subject.Profile.Conditions()); r.Outcome == trial.Failed { // whatever the time, unlike the baseline
			p.RecordUnexplainedFailure(r)
		}
		return nil
	}
	comparison := p.Compare(Side{Conditions: failing}, Side{Conditions: control}, finding.Result)
	if comparison == nil {
		return nil
	}
	finding.Token.DependsOnStartTime = true
	e := p.attributeStartTime(failing, finding.Result.Trace)
	for _, stalled := range attributeDecisions(finding.Result).Culprits {
		if e.Cause == Time && !slices.Contains(e.Culprits, stalled) {
			e.Culprits = append(e.Culprits, stalled)
		}
	}
	return p.completeExplanation(e, finding, comparison)
}

// searchPassingTime explains a test that fails now and passes at another time.
func searchPassingTime(p *Probe) *Explanation {
	profile := p.Subject.Profile
	failing := token.Conditions{Instant: cmp.Or(profile.Baseline.Report.Instant, time.Now().UnixNano())} // a crash reports none
	now := time.Unix(0, failing.Instant)
	control, passed := p.stepUntilPass(failing, findOrdinaryInstant(now), calendarStep)
	others := []int64{now.Add(12 * time.Hour).UnixNano(), now.AddDate(0, 6, 0).UnixNano(), now.AddDate(-1, 0, 0).UnixNano()}
	if profile.Passing != nil {
		others = append(others, profile.Passing.Conditions.Instant)
	}
	for ; !passed && len(others) > 0; others = others[1:] {
		control.Instant = others[0]
		passed = p.Run(control).Outcome == trial.Passed
		p.Count(1)
	}
	if !passed {
		return nil
	}
	comparison := p.Compare(Side{Conditions: failing}, Side{Conditions: control}, profile.Baseline)
	if comparison == nil {
		return nil
	}
	e := p.attributeStartTime(failing, p.Subject.Trace)
	e.Comparisons = []*Comparison{comparison}
	return e
}

// stepUntilPass starts c at first, and then a step further each time, until the test passes.
func (p *Probe) stepUntilPass(c token.Conditions, first time.Time, step time.Duration) (_ token.Conditions, passed bool) {
	tries := 7 // every weekday
	if len(p.Subject.SeedingSites) > 0 {
		tries = 12 // even a test that fails on most random values passes one of these
	}
	for try := range tries {
		if try > 0 && time.Now().After(p.FollowUpDeadline) {
			break
		}
		c.Instant = first.Add(time.Duration(try) * step).UnixNano()
		if p.Run(c).Outcome == trial.Passed {
			return c, true
		}
	}
	return c, false
}

// attributeStartTime names the cause of a failure that follows the start time of failing.
// That is Random if the clock only seeds a generator: a fault of the calendar would
// be there a moment before too, or at the same time of another week.
func (p *Probe) attributeStartTime(failing token.Conditions, steps trace.Trace) *Explanation {
	isRandom := len(p.Subject.SeedingSites) > 0
	for _, step := range []time.Duration{-time.Second, 7 * 24 * time.Hour} {
		if isRandom {
			_, isRandom = p.stepUntilPass(failing, time.Unix(0, failing.Instant).Add(step), step)
		}
	}
	if isRandom {
		return &Explanation{Cause: Random, Culprits: newCulprits(CulpritSite, p.Subject.SeedingSites...), Facts: []Fact{{Kind: ClockSeedsRandom}}}
	}
	return &Explanation{Cause: Time, Culprits: newCulprits(CulpritSite, steps.ListSites(wire.StepClockRead)...)}
}

var seedingPattern = lazyregexp.MustCompile(`(?i)seed|NewSource|NewPCG|NewChaCha8|rand\.New`)

// findSeedingSites returns the lines that seed a generator with the clock: those that the engine
// saw, as in testing/quick, and the readings that look so on their own line or the next.
func findSeedingSites(steps trace.Trace) []string {
	sites := slices.DeleteFunc(steps.ListSites(wire.StepClockRead), func(site string) bool {
		file, line := trace.SplitSite(site)
		text, _ := os.ReadFile(file)
		lines := strings.Split(string(text), "\n")
		return line <= 0 || line >= len(lines) || !slices.ContainsFunc(lines[line-1:line+1], seedingPattern.MatchString)
	})
	return trace.AppendUnique(sites, steps.ListSites(wire.StepSeeding)...)
}
