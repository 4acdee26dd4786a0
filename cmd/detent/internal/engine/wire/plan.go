// Package wire is what detent and a test process built with the engine say to
// each other: a [Plan] goes in and a [Report] comes out, each through a file.
//
// The engine compiles this package into package testing's imports, so it may
// import only what testing does. Both ends always come from one detent binary,
// and nothing here is stored.
package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
)

// The environment variables that a test process reads.
const (
	// SeedVar holds the seed of a plain run; repetition k of -count adds k.
	SeedVar = "DETENT_SEED"
	// VirtualVar, if "1", puts tests that have no bubble on virtual time.
	VirtualVar = "DETENT_VIRTUAL"
	// RealTimeVar lists, with commas, the top-level tests that VirtualVar leaves alone.
	RealTimeVar = "DETENT_REALTIME"
	// SaltVar holds a number that virtual mode adds to crypto/rand's draws. These often
	// name something in a real database, so one seed must not always give the same.
	// Without it a process picks its own.
	SaltVar = "DETENT_SALT"
	// FreeDrawsVar, if "1", leaves math/rand and crypto/rand to Go.
	FreeDrawsVar = "DETENT_FREE_DRAWS"
	// PlanVar names a file that holds an encoded Plan. The process unsets it,
	// so that its children do not follow the plan too.
	PlanVar = "DETENT_PLAN"
	// StartupVar, beside PlanVar, has the plan's first run decide the map orders, random
	// draws and dates that come before the tests, some before any file can be read.
	// It holds [Plan.Startup], and is unset too.
	StartupVar = "DETENT_STARTUP"
)

// Variables lists them all.
var Variables = []string{SeedVar, VirtualVar, RealTimeVar, SaltVar, FreeDrawsVar, PlanVar, StartupVar}

// DefaultParallel is the limit on parallel tests in virtual mode and under a plan. Go's
// default, the number of cores, would make a schedule depend on the machine.
const DefaultParallel = 4

// SeedForcing returns the forcing of a run that has no plan and seed in [SeedVar].
func SeedForcing(seed uint64) choose.Forcing { return choose.SeedForcing(seed) }

// A Plan has a process run one test many times, or once under exact control.
// The test must also be selected by -test.run, which may narrow it to some
// subtests. Other selected tests run once, as they would without a plan.
type Plan struct {
	// Test is the name of a top-level test.
	Test string
	// Solo says that no other test is selected, which saves asking of each.
	Solo bool
	// Forcing rules the first run. Each later one adds Stride to its Seed.
	choose.Forcing
	Stride uint64
	// Runs is the most runs to make, and For, if not 0, the real time after
	// which no other starts. The first failure also ends the plan,
	// and so does a process that earlier runs have filled with goroutines.
	Runs int
	For  time.Duration
	// WhileSeedIndependent ends the plan at the first run that some seed could change.
	WhileSeedIndependent bool
	// UntilExternalCall ends the plan after the first run that may have changed a service:
	// one that dials, writes to a real socket or pipe, starts a child process or calls C.
	UntilExternalCall bool
	// AllowedSkips is how many tests, of Test and its subtests, may skip in one run.
	// The plan ends at the first run with more, or in which Test itself skips.
	AllowedSkips int
	// Parallel is the limit on parallel tests, or 0 for [DefaultParallel]. It applies
	// unless the -test.parallel flag is set.
	Parallel int
	// Timeout, if not 0, is the real time after which one run counts as hung:
	// the process prints its goroutines and exits.
	Timeout time.Duration
	// Instant, if not 0, is the exact time at which virtual mode's clock
	// starts in every run, in Unix nanoseconds. Otherwise the first run starts at most
	// a minute before the present, and each later one after the previous one's readings.
	Instant int64
	// Leaks fails a test in virtual mode that leaves a goroutine blocked for good.
	Leaks bool
	// StallBubbles lets stalls apply inside a test's own bubble too.
	StallBubbles bool
	// Record reports every decision, and Trace every step as well. Both slow a
	// run down without changing it, and are meant for plans of one run.
	Record, Trace bool
	// ReportFile is the file that the process creates for its Report.
	ReportFile string
}

// Encode returns the content of the file that [PlanVar] names.
func (p Plan) Encode() []byte {
	return fmt.Appendln(fmt.Appendf(nil, "%q %q\n", p.Test, p.ReportFile),
		p.Solo, p.Stride, p.Runs, int64(p.For), p.WhileSeedIndependent, p.UntilExternalCall, p.AllowedSkips, p.Parallel, int64(p.Timeout), p.Instant, p.Leaks, p.StallBubbles, p.Record, p.Trace, p.Forcing.Encode())
}

// DecodePlan undoes [Plan.Encode].
func DecodePlan(text []byte) (p Plan, err error) {
	var forcing string
	if _, err = fmt.Sscanf(string(text), "%q %q\n%t %d %d %d %t %t %d %d %d %d %t %t %t %t %s\n", &p.Test, &p.ReportFile,
		&p.Solo, &p.Stride, &p.Runs, &p.For, &p.WhileSeedIndependent, &p.UntilExternalCall, &p.AllowedSkips, &p.Parallel, &p.Timeout, &p.Instant, &p.Leaks, &p.StallBubbles, &p.Record, &p.Trace, &forcing); err != nil {
		return Plan{}, fmt.Errorf("reading a plan: %w", err)
	}
	var ok bool
	if p.Forcing, ok = choose.DecodeForcing(forcing); !ok {
		return Plan{}, fmt.Errorf("reading a plan: bad forcing %.40q", forcing)
	}
	return p, nil
}

// Startup returns the value of [StartupVar] that goes with the plan.
func (p Plan) Startup() string {
	f := p.Forcing
	f.Script = slices.DeleteFunc(slices.Clone(f.Script), func(d choose.Decision) bool { return d.Kind&(choose.Draws|choose.Start) == 0 })
	return fmt.Sprint(f.Encode(), " ", p.Instant, " ", p.Test)
}
