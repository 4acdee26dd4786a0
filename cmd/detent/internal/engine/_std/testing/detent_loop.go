// The loop over top-level tests and their repetitions.

package testing

import (
	"cmp"
	"flag"
	"internal/detent/sim"
	"internal/detent/wire"
	"os"
	"slices"
	"strings"
	"sync/atomic"
)

// A simLoop is one call of runTests. An inner one is that of a test that calls
// RunTests itself. Its tests are then part of that test, as subtests would be.
type simLoop struct{ inner bool }

var simLooping atomic.Bool

func simBeginLoop() simLoop {
	if simLooping.Load() {
		return simLoop{inner: true}
	}
	simLooping.Store(true)
	simPlan.begin()
	if simPlan.report == nil {
		// Go caches a pass by the variables that were read, and only now notes them.
		for _, name := range []string{wire.SeedVar, wire.VirtualVar, wire.RealTimeVar} {
			os.Getenv(name)
		}
	}
	if (simProcess.virtual || simPlan.report != nil) && !simIsFlagSet("test.parallel") {
		*parallel = cmp.Or(simPlan.Parallel, wire.DefaultParallel)
	}
	if simProcess.virtual {
		// A test that starts this binary as a helper waits for it on real time. One that
		// TestMain starts may be there to run the tests, and has inherited the mode.
		os.Unsetenv(wire.VirtualVar)
		sim.EnterVirtual(simExitOnDeadlock)
	}
	sim.EndStartup() // only now, so that no reading of the clock is missed
	return simLoop{}
}

func simIsFlagSet(name string) (set bool) {
	flag.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}

func (l simLoop) end() {
	if l.inner {
		sim.DisableSwitchPoints(false) // the loop's root test ran on the caller's goroutine
		return
	}
	if simProcess.virtual {
		sim.LeaveVirtual()
	}
	simPlan.end()
	simLooping.Store(false)
}

// repeat is called before repetition i of the tests. It returns those to run,
// and false when there have been enough.
func (l simLoop) repeat(i uint, tests []InternalTest) ([]InternalTest, bool) {
	p := simPlan
	switch {
	case l.inner:
		return tests, p.report == nil || i < p.count
	case p.report == nil:
		simProcess.repetition = uint64(i)
		return tests, true
	case p.own == nil:
		for _, test := range tests {
			if test.Name == p.Test {
				p.own = append(p.own, test)
			}
		}
	}
	if i == 0 && !p.Solo {
		return tests, true
	}
	return p.own, i == 0 || p.more()
}

// runner returns what stands in for root.Run.
func (l simLoop) runner(root *T) func(name string, f func(*T)) bool {
	if !l.inner {
		return root.simRunTest
	}
	if !root.sim.inner { // once, since parallel tests read it
		root.sim.inner = true
	}
	return root.Run
}

// simRunTest runs one top-level test.
func (t *T) simRunTest(name string, f func(*T)) (ok bool) {
	if simProcess.virtual && slices.Contains(simProcess.realTime, name) {
		sim.LeaveVirtual()
		defer sim.EnterVirtual(simExitOnDeadlock)
	}
	sim.DisableSwitchPoints(true)
	sim.Settle() // or what the last test left winding down would shift this one's schedule
	ok = t.Run(name, f)
	// The loop of -count is slower. Only a parallel test needs it, or one that has a twin.
	for name == simPlan.Test && len(t.sub) == 0 && len(simPlan.own) == 1 && simPlan.more() {
		clear(t.tstate.match.subNames)
		if !strings.Contains(*match, "/") && simPlan.Solo {
			t.tstate.match.filter = simpleMatch{} // it has matched, and says nothing of subtests
		}
		ok = t.Run(name, f)
	}
	return ok
}
