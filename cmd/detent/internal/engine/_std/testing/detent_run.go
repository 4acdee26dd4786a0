// Tests under the engine: their bubbles, and virtual mode.

package testing

import (
	"cmp"
	"fmt"
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/detent/wire"
	"internal/race"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"
)

// A simRun is one run of a top-level test.
type simRun struct {
	setup   sim.Setup
	rules   choose.Rules
	virtual bool

	mu                   sync.Mutex // parallel subtests share a run
	hash, steps, bubbles uint64
	offered              choose.Kind
	deadline             time.Time
	failed               bool
	skips                int
}

// lock and unlock must not order parallel subtests for the race detector, so their
// callers are go:norace.
func (r *simRun) lock() {
	race.Disable()
	r.mu.Lock()
}

func (r *simRun) unlock() {
	r.mu.Unlock()
	race.Enable()
}

// simT is what the engine adds to each test.
type simT struct {
	run           *simRun
	next          choose.Bubble // the next that it opens
	skippedBubble bool
	inner         bool // it is the root of an inner loop
}

// simProcess is read from the environment before TestMain can change that.
var simProcess = struct {
	seed, salt, repetition uint64
	virtual, freeDraws     bool
	realTime               []string
}{
	seed:      simParseEnvUint(wire.SeedVar),
	salt:      simSalt(),
	virtual:   os.Getenv(wire.VirtualVar) == "1",
	freeDraws: os.Getenv(wire.FreeDrawsVar) == "1",
	realTime:  strings.Split(os.Getenv(wire.RealTimeVar), ","),
}

func simSalt() uint64 {
	if os.Getenv(wire.SaltVar) == "" { // as under plain go test
		return uint64(simRealNow().UnixNano())
	}
	return simParseEnvUint(wire.SaltVar)
}

func simParseEnvUint(variable string) uint64 {
	text := cmp.Or(os.Getenv(variable), "0")
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		simExitWithError("%s is %q; it must be a whole number that is not negative", variable, text)
	}
	return n
}

func simExitWithError(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "detent: "+format+"\n", args...)
	os.Exit(2)
}

func simOrdinaryRun() *simRun {
	run := &simRun{rules: choose.NewRules(wire.SeedForcing(simProcess.seed + simProcess.repetition))}
	run.setup.Rules = &run.rules
	return run
}

func (t *T) simNothingToReport() bool { return t.chatty == nil && !t.Failed() }

// simBegin is called on a test's goroutine before its function.
func (t *T) simBegin() {
	simBlockAfterDeadlock()
	if t.parent == nil {
		return
	}
	if t.sim.run = t.parent.sim.run; t.level > 1 || t.parent.sim.inner {
		if sim.Virtual() {
			sim.BeginSubtest(t.name, unsafe.Pointer(t))
		}
		return
	}
	run := simPlan.beginRun(t.name)
	if run == nil {
		run = simOrdinaryRun()
	}
	t.sim.run, run.setup.Name, run.setup.FreeDraws = run, t.name, simProcess.freeDraws
	if run.virtual = sim.Virtual(); run.virtual {
		setup := run.setup // a bubble of the test's own reaches nothing outside, and gets no salt
		setup.Salt = simProcess.salt
		sim.BeginTest(setup, unsafe.Pointer(t))
	}
	t.simHoldRealTime(1)
}

// simHoldRealTime is called as t starts or resumes (1), and as it pauses or ends (-1).
func (t *T) simHoldRealTime(delta int) {
	if run := t.sim.run; simProcess.virtual && t.level == 1 && run != nil && !run.virtual {
		sim.HoldRealTime(delta)
	}
}

// simMayOverlap reports whether t, a parallel test that is resuming, could run beside its
// siblings on stock Go. One that has ended first here must then not happen before it.
func (t *T) simMayOverlap() bool { return sim.Virtual() && t.tstate.maxParallel > 1 }

// simEnd is called on a test's goroutine after its subtests and cleanups.
func (t *T) simEnd() {
	simBlockAfterDeadlock()
	run := t.sim.run
	if run == nil {
		return
	}
	if run.setup.Planned {
		t.simCountSkip(run)
	}
	if t.level != 1 {
		return
	}
	t.simHoldRealTime(-1)
	if run.virtual {
		outcome := sim.EndTest(run.setup.Planned && simPlan.Leaks && !t.Failed())
		// Many libraries count cores or set finalizers. That matters only to a replay.
		if !outcome.UsesRealTime && !t.Failed() {
			outcome.Escapes = nil
		}
		t.simReportOutcome(run, outcome)
		if outcome.Stuck != nil {
			t.simFail("leak: the test left goroutines blocked for good", outcome.Stuck)
		}
		if run.setup.Planned {
			simPlan.instant = outcome.Instant
		}
	}
	if run.setup.Planned {
		simPlan.endRun(t)
	}
}

// simCountSkip counts t if it skipped. A skip inside a bubble counts for the test around it.
//
//go:norace
func (t *T) simCountSkip(run *simRun) {
	switch {
	case t.failed || !t.skipped && !t.sim.skippedBubble:
	case t.isSynctest:
		t.parent.sim.skippedBubble = true
	default:
		run.lock()
		run.skips++
		run.unlock()
	}
}

//go:linkname simBubbleFor
func simBubbleFor(t *T) func(body func()) { return t.simRunBubble }

//go:norace
func (t *T) simRunBubble(body func()) {
	run := t.sim.run
	if run == nil { // a fuzz test's seed
		run = simOrdinaryRun()
	}
	setup := run.setup
	run.lock()
	setup.Bubble = t.sim.next
	t.sim.next.Nth++
	run.bubbles++
	run.unlock()

	// The name of a test's first bubble must differ from that of the test around it.
	setup.Name = t.name + " "
	outcome := sim.Bubble(setup, body)
	run.lock()
	t.sim.next.Steps = max(t.sim.next.Steps, outcome.Steps)
	run.unlock()
	t.simReportOutcome(run, outcome)
	if outcome.Stuck != nil {
		panic(simDeadlock(outcome))
	}
}

// simReportOutcome adds what the engine saw to the run, and to the test's output.
//
//go:norace
func (t *T) simReportOutcome(run *simRun, outcome sim.Outcome) {
	run.lock()
	run.hash += outcome.Hash
	run.offered |= outcome.Offered
	run.steps = max(run.steps, outcome.Steps)
	run.unlock()
	if run.setup.Planned {
		return
	}
	for i, escape := range outcome.Escapes {
		if waited := time.Duration(outcome.RealTime).Round(time.Millisecond); i == 0 && waited > 0 {
			escape += fmt.Sprintf("; waited %v of real time", waited)
		}
		fmt.Fprintf(t.Output(), "detent: escape: %s\n", escape)
	}
	if outcome.EngineOnly != "" && outcome.Stuck == nil && (run.rules.Seed == 0 || choose.IsDrawSeed(run.rules.Seed)) {
		fmt.Fprintf(t.Output(), "detent: this bubble runs only under the engine: at %s a goroutine waits for a lock "+
			"whose holder is blocked, which hangs plain go test. Release the lock before sleeping or waiting.\n", outcome.EngineOnly)
	}
}

// A simDeadlock is the panic of a bubble that ended with goroutines blocked. As
// on stock Go it can be recovered, but if it is not, it fails only its own test.
type simDeadlock sim.Outcome

func (d simDeadlock) Error() string {
	if d.Returned {
		return "deadlock: main bubble goroutine has exited but blocked goroutines remain"
	}
	return "deadlock: all goroutines in bubble are blocked"
}

// simRecovered returns what is left of the panic that ended a test.
func (t *T) simRecovered(panicked any) any {
	d, ok := panicked.(simDeadlock)
	if !ok {
		return panicked
	}
	if d.Returned {
		t.simFail("leak: the bubble's function returned, but goroutines in it are still blocked", d.Stuck)
	} else {
		t.simFail("deadlock: every goroutine in the bubble is blocked, and no timer is set", d.Stuck)
	}
	t.mu.Lock()
	t.finished = true
	t.mu.Unlock()
	return nil
}

func (t *T) simFail(what string, goroutines []string) {
	fmt.Fprint(t.Output(), simListing(what, goroutines))
	t.Fail()
}

func simListing(what string, goroutines []string) string {
	const limit = 20
	if n := len(goroutines); n > limit {
		goroutines = append(goroutines[:limit], fmt.Sprintf("and %d more", n-limit))
	}
	return "detent: " + what + "\n" + indent + strings.Join(goroutines, "\n"+indent) + "\n"
}

// simDeadline is the deadline on the virtual clock: the whole timeout from when it
// is first asked for, since what is left of the real one would differ in each run.
//
//go:norace
func (t *T) simDeadline() time.Time {
	run, now := t.sim.run, time.Now()
	if run == nil || !sim.Virtual() {
		return now.Add(t.tstate.deadline.Sub(simRealNow()))
	}
	run.lock()
	defer run.unlock()
	if run.deadline.IsZero() {
		run.deadline = now.Add(*timeout)
	}
	return run.deadline
}

// DetentSeed returns the seed that orders the caller's bubble.
func (t *T) DetentSeed() uint64 { return sim.Seed() }

// DetentPendingTimers describes the timers that the caller's bubble waits for.
func (t *T) DetentPendingTimers() (pending []string) {
	timers := sim.PendingTimers()
	slices.SortFunc(timers, func(a, b sim.Timer) int {
		return cmp.Or(cmp.Compare(a.DueIn, b.DueIn), cmp.Compare(a.Site, b.Site))
	})
	for _, timer := range timers {
		pending = append(pending, fmt.Sprintf("due in %v, set at %s", time.Duration(timer.DueIn), timer.Site))
	}
	return pending
}
