// Map orders, random draws and dates before the tests begin. They count as the first
// run's, so they are recorded, shrunk and replayed like any others.

package runtime

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/strconv"
	"internal/stringslite"
)

// simStartupState is changed by the main goroutine alone, except for readRealClock.
type simStartupState struct {
	planned      bool
	rules        choose.Rules
	sched        choose.Scheduler
	main         choose.Task
	instant      int64 // at which the first run will start
	exactInstant bool  // the plan gave it
	readings     int64
	// readByModule is true if the module's own initialization has read the clock, and
	// readRealClock if TestMain or a goroutine has. What they keep of it, such as a
	// lease, must not be a minute old or in the future when a run starts.
	readByModule, readRealClock bool
	lines                       []simStartupLine
}

// A simStartupLine is a line of the user's code that left something to chance.
type simStartupLine struct {
	kind choose.Kind
	op   string
	site *simSite
	took choose.Decision
}

var simStartup simStartupState

func init() {
	simVirtualEnabled = gogetenv(simVirtualVar) == "1"
	u := &simStartup
	text, rest, _ := stringslite.Cut(gogetenv(simStartupVar), " ")
	instant, test, _ := stringslite.Cut(rest, " ")
	if forcing, ok := choose.DecodeForcing(text); ok {
		u.instant, _ = strconv.ParseInt(instant, 10, 64)
		u.planned, u.exactInstant = true, u.instant != 0
		if !u.exactInstant {
			u.reset(forcing, test)
			u.instant = simStartBefore(simRealDate(), &u.sched)
		}
		u.begin(forcing, test, choose.Draws|choose.Start)
	} else if seed, _ := strconv.ParseUint(gogetenv(simSeedVar), 10, 64); choose.IsDrawSeed(seed) && simVirtualEnabled {
		u.begin(choose.SeedForcing(seed), "", choose.Draws)
	}
}

func (u *simStartupState) reset(forcing choose.Forcing, test string) {
	u.rules = choose.NewRules(forcing)
	u.sched.Reset(&u.rules, choose.Bubble{Name: test}, &u.main)
}

// begin has forcing decide the given kinds of choice until the tests begin.
func (u *simStartupState) begin(forcing choose.Forcing, test string, kinds choose.Kind) {
	if choose.IsDrawSeed(forcing.Seed) { // a plan for any one test or repetition must repeat the plain run
		forcing.Seed, test = forcing.Seed&^(choose.DrawSeedSpan-1), ""
	}
	u.reset(forcing, test)
	u.sched.Name(&u.main, ^u.main.ID) // or a line would draw the same here as in the test
	sim.Startup = kinds
}

// site returns the line skip calls up, if the engine decides choices of a kind for it.
func (u *simStartupState) site(kind choose.Kind, skip int) *simSite {
	if getg().goid == 1 && sim.Startup&kind != 0 {
		if _, site := simCaller(skip); site != nil && site.user {
			return site
		}
	}
	return nil
}

// draw is simDraw for a goroutine in no bubble.
func (u *simStartupState) draw(kind choose.Kind, op string) (n, nth uint64) {
	site := u.site(kind, 0)
	if site == nil {
		return 0, 0
	}
	u.sched.Took = choose.Decision{}
	if n, nth = u.sched.Draw(&u.main, kind, site.hash); nth == 1 {
		u.lines = append(u.lines, simStartupLine{kind, op, site, u.sched.Took})
	}
	return n, nth
}

// now is simNow for a goroutine in no bubble. A variable that holds the present then
// agrees with the test's clock, however far from the real one that is started.
func (u *simStartupState) now() (seconds int64, nanoseconds int32, monotonic int64, ok bool) {
	const lead, listed = 100e3, 32
	if !u.planned {
		return 0, 0, 0, false
	}
	site := u.site(choose.Start, 1)
	if site == nil {
		if _, caller := simCaller(1); caller != nil && caller.user && (getg().goid == 1 || caller.isInModule()) {
			u.readRealClock = true
		}
		return 0, 0, 0, false
	}
	if !u.exactInstant && !u.readByModule && site.isInModule() {
		u.readByModule, u.instant = true, simRealDate()
	}
	if u.readings++; u.readings <= listed {
		u.lines = append(u.lines, simStartupLine{kind: choose.Start, op: "time.Now", site: site})
	}
	date := u.instant - lead + u.readings*simReadingCost
	return date / 1e9, int32(date % 1e9), nanotime(), true
}

// end reports the lines, now that there is a file for it.
func (u *simStartupState) end(record, trace bool) {
	for _, line := range u.lines {
		r := line.site.record(choose.TagStartup, "")
		r.Numbers[0] = uint64(line.kind)
		simReport(r)
		event := choose.Did
		if line.took.Kind != 0 && record {
			simReportDecision(line.took, line.site)
			event = choose.Chose
		}
		if trace && (event == choose.Chose || line.kind == choose.Start) {
			r := line.site.record(choose.TagStep, line.op)
			r.Numbers = [4]uint64{uint64(event) | choose.FlagBeforeTests, 1}
			simReport(r)
		}
	}
	u.lines = nil
}
