// Following a plan: many runs of one test, by way of the loop that -count drives.

package testing

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/detent/wire"
	"internal/race"
	"math"
	"os"
	"strings"
	"time"
)

type simPlanState struct {
	wire.Plan
	report            *os.File // nil if there is no plan
	rules             choose.Rules
	started, reported time.Time
	runs, failures    uint64
	count             uint   // the -count flag, which the plan overrides
	asked             uint64 // runs, when more was last called
	over              bool
	own               []InternalTest // the planned test, and any twin of its name in the external test package

	// Of the latest run.
	run             *simRun
	root            *common // the test's parent
	instant         int64
	skipped, failed bool
	races           int
	externalCalls   uint64 // before it
}

var simPlan = simReadPlan()

func simReadPlan() *simPlanState {
	p := new(simPlanState)
	path := os.Getenv(wire.PlanVar)
	if path == "" {
		return p
	}
	os.Unsetenv(wire.PlanVar)
	os.Unsetenv(wire.StartupVar)
	text, err := os.ReadFile(path)
	if err == nil {
		p.Plan, err = wire.DecodePlan(text)
	}
	if err == nil {
		p.report, err = os.OpenFile(p.ReportFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	}
	if err != nil {
		simExitWithError("%v", err)
	}
	p.rules = choose.NewRules(p.Forcing)
	sim.Plan.File, sim.Plan.Timeout = p.report.Fd(), int64(p.Timeout)
	return p
}

func (p *simPlanState) begin() {
	if p.report != nil {
		p.count, *count = *count, math.MaxUint32
		sim.BeginPlan(p.Record || p.Trace, p.Trace)
	}
}

// more reports whether to make another run, after one has been made.
func (p *simPlanState) more() bool {
	p.settle()
	p.over = p.over || p.runs == p.asked || p.runs >= uint64(p.Runs) || sim.NeedsRestart()
	p.asked = p.runs
	now := simRealNow()
	if now.Sub(p.reported) > 100*time.Millisecond && !p.over {
		p.reported = now
		p.write(choose.TagProgress, p.runs, p.failures, p.run.rules.Seed, 0)
	}
	p.over = p.over || p.For != 0 && now.Sub(p.started) >= p.For
	return !p.over
}

func simRealNow() time.Time {
	sim.RealClock(true)
	defer sim.RealClock(false)
	return time.Now()
}

// beginRun returns the next run of the named test, or nil if that is not the planned one.
func (p *simPlanState) beginRun(name string) *simRun {
	if p.report == nil || name != p.Test {
		return nil
	}
	if sim.Plan.Running { // twins share a run
		return p.run
	}
	if p.runs == 0 {
		p.started = simRealNow()
		p.write(choose.TagBegin, 0, 0, 0, 0)
	}
	run := &simRun{rules: p.rules}
	run.rules.Seed += p.runs * p.Stride
	run.setup = sim.Setup{
		Rules: &run.rules, Planned: true, Record: p.Record || p.Trace, Trace: p.Trace,
		StallBubbles: p.StallBubbles, Instant: p.Instant,
	}
	sim.Plan.Runs, sim.Plan.Failures, sim.Plan.Seed = p.runs, p.failures, run.rules.Seed
	sim.Plan.Running, p.externalCalls = true, sim.GetExternalCallCount()
	p.run, p.failed, p.skipped = run, false, true
	return run
}

func (p *simPlanState) endRun(t *T) {
	p.root, p.failed, p.races = t.parent, p.failed || t.Failed(), race.Errors()
	p.skipped = p.skipped && t.Skipped() && !p.failed
}

// settle counts the run that has just ended, once its goroutines have had the
// chance to crash or race, as they would if it were the last test of its process.
func (p *simPlanState) settle() {
	if !sim.Plan.Running {
		return
	}
	was := p.root.simSetDone(true) // or it would take in a late t.Log, which must panic
	sim.Settle()
	p.root.simSetDone(was)
	sim.Plan.Running = false
	p.runs++
	if p.failed || race.Errors() > p.races {
		p.failures++
		p.over = true
	}
	p.skipped = p.skipped || p.run.skips > p.AllowedSkips
	p.over = p.over || p.skipped || p.WhileSeedIndependent && p.run.offered != 0
	p.over = p.over || p.UntilExternalCall && sim.GetExternalCallCount() != p.externalCalls
}

func (c *common) simSetDone(done bool) (was bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	was, c.done = c.done, done
	return was
}

func (p *simPlanState) end() {
	if p.run == nil || sim.Plan.Running { // never reached, or a panic is on its way up
		return
	}
	var skipped uint64
	if p.skipped {
		skipped = 1
	}
	p.write(choose.TagSkips, uint64(p.run.skips), 0, 0, 0)
	p.write(choose.TagStart, uint64(p.instant), 0, 0, 0)
	p.write(choose.TagRun, p.run.hash, p.run.steps, p.run.bubbles, uint64(p.run.offered))
	p.write(choose.TagDone, p.runs, p.failures, p.run.rules.Seed, skipped)
	*count = p.count
}

func (p *simPlanState) write(tag choose.Tag, a, b, c, d uint64) {
	sim.Report(choose.Record{Tag: tag, Numbers: [4]uint64{a, b, c, d}})
}

// simFails is called by Error, Fatal and their kin, to report the line of a run's first failure.
//
//go:norace
func (c *common) simFails() {
	run := c.sim.run
	if run == nil || !run.setup.Planned || sim.Deadlocked {
		return
	}
	run.lock()
	first := !run.failed
	run.failed = true
	run.unlock()
	if first {
		sim.TraceFailure()
	}
	if c = c.destination(); first && c != nil { // as for the message, which a bubble's T passes to its parent
		const frames = 3 // callSite, simFails, Error
		sim.Report(choose.Record{Tag: choose.TagFail, What: strings.TrimSuffix(c.callSite(frames), ": ")})
	}
}
