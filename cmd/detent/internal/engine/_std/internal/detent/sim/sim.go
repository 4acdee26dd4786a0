// Package sim is how the rest of the standard library reaches the engine. Its
// functions are implemented in package runtime, and are harmless outside a bubble.
package sim

import (
	"internal/detent/choose"
	"unsafe"
)

// Active is true while any bubble runs under the engine. Hooks on hot paths test
// it first, so that other code pays one load for them.
var Active bool

// Startup lists the kinds of choice that the engine decides for the main goroutine,
// until the tests begin.
var Startup choose.Kind

// EndPackageInit is called between the packages' initialization and TestMain. What that
// makes of chance or the time is often a port or a database's name, and must differ between processes.
//
//go:norace
func EndPackageInit() { Startup &= choose.MapOrder }

// EndStartup is called as the tests begin.
//
//go:norace
func EndStartup() { Startup = 0 }

// MutexFree is the state that sync.Mutex's fast paths take for unlocked. While
// Active, it is one that no mutex is ever in.
var MutexFree int32

// SwitchPoint is a switch point before an operation on object, provided that the user's
// code called the function that calls SwitchPoint. The standard library's own calls make
// none: its caches would make a first run differ from later ones.
//
//go:linkname SwitchPoint runtime.simSwitchPoint
//go:noescape
func SwitchPoint(object unsafe.Pointer)

// SwitchPointAfter is SwitchPoint for a point after the operation.
//
//go:linkname SwitchPointAfter runtime.simSwitchPointAfter
//go:noescape
func SwitchPointAfter(object unsafe.Pointer)

// SwitchPointIfWoke is SwitchPointAfter, if the operation woke a goroutine.
//
//go:linkname SwitchPointIfWoke runtime.simSwitchPointIfWoke
func SwitchPointIfWoke()

// SwitchPointFile is SwitchPoint for a call on a file, which also takes a little virtual time.
//
//go:linkname SwitchPointFile runtime.simSwitchPointFile
//go:noescape
func SwitchPointFile(object unsafe.Pointer)

// SwitchPointAs is SwitchPoint for a function that the engine added, which has no frame to name it.
//
//go:linkname SwitchPointAs runtime.simSwitchPointAs
//go:noescape
func SwitchPointAs(op string, object unsafe.Pointer)

// SwitchPointThrough is SwitchPoint for a function that the user's code reaches through one other.
//
//go:linkname SwitchPointThrough runtime.simSwitchPointThrough
//go:noescape
func SwitchPointThrough(object unsafe.Pointer)

// ReadsClock is SwitchPoint for a reading of the clock, which is a point only in virtual mode.
//
//go:linkname ReadsClock runtime.simReadsClock
func ReadsClock()

// PointFor is a switch point before op, whoever asked for it.
//
//go:linkname PointFor runtime.simPointFor
func PointFor(op string)

// Polls says whether the caller's next waits stand for waits on the network poller.
//
//go:linkname Polls runtime.simPolls
func Polls(on bool)

// DisableSwitchPoints turns the caller's switch points and map ordering off or on.
//
//go:linkname DisableSwitchPoints runtime.simDisableSwitchPoints
func DisableSwitchPoints(on bool) (was bool)

// Holds adds delta to the bubble's holders of the lock that waits on sema.
//
//go:linkname Holds runtime.simHolds
//go:noescape
func Holds(sema unsafe.Pointer, delta int)

// PoolPut and PoolGet use the bubble's own items of a sync.Pool, and report false
// outside a bubble.
//
//go:linkname PoolPut runtime.simPoolPut
func PoolPut(pool unsafe.Pointer, x any) bool

//go:linkname PoolGet runtime.simPoolGet
func PoolGet(pool unsafe.Pointer) (x any, inBubble bool)

// Random returns the next number of the line that called the random package.
//
//go:linkname Random runtime.simRandom
func Random() (n uint64, ok bool)

// FromClock reports whether seed is a reading of the real clock, taken outside any test.
// A trace notes one that was taken inside.
//
//go:linkname FromClock runtime.simFromClock
func FromClock(seed int64) bool

// PlannedRandom is Random in a planned run. An ordinary run must not replace a
// source's numbers, since a test may compare them with those of another.
//
//go:linkname PlannedRandom runtime.simPlannedRandom
func PlannedRandom() (n uint64, ok bool)

// FillCryptoRand fills b for crypto/rand, and reports whether it did.
//
//go:linkname FillCryptoRand runtime.simFillCryptoRand
//go:noescape
func FillCryptoRand(b []byte) bool

// Draw returns a number that depends only on the test's name and on how many
// were drawn before. Outside a bubble it is random.
//
//go:linkname Draw runtime.simSteadyDraw
func Draw() uint64

// Inserts notes that key goes into a sync.Map, for Arrange.
//
//go:linkname Inserts runtime.simInsertsAny
func Inserts(key any)

// Arrange returns the order in which to visit a sync.Map's keys, or nil for any order.
//
//go:linkname Arrange runtime.simArrangeAny
func Arrange(keys []any) []int

// Inside reports whether the caller runs in a bubble under the engine.
//
//go:linkname Inside runtime.simInside
func Inside() bool

// Virtual reports whether the caller runs in virtual mode's bubble.
//
//go:linkname Virtual runtime.simInVirtual
func Virtual() bool

// Outside starts f as a goroutine that is in no bubble, and in no goroutine dump.
//
//go:linkname Outside runtime.simOutside
func Outside(f func())

// Spend moves virtual mode's clock on by the nanoseconds that some work stands for.
//
//go:linkname Spend runtime.simSpend
func Spend(nanoseconds int64)

// RealClock makes package time give the caller the real time, or not.
//
//go:linkname RealClock runtime.simRealClock
func RealClock(on bool)

// HoldRealTime adds delta to the number of running tests that are on real time. While
// there are any, virtual mode's clock, which they read too, follows real time.
//
//go:linkname HoldRealTime runtime.simHoldRealTime
func HoldRealTime(delta int)

// ForkRaceContext hides what the caller acquires from the race detector's view of it,
// until it passes the result to RestoreRaceContext in the same function.
//
//go:linkname ForkRaceContext runtime.simForkRaceContext
func ForkRaceContext() (original uintptr)

//go:linkname RestoreRaceContext runtime.simRestoreRaceContext
func RestoreRaceContext(original uintptr)

// Escape records that the caller depends on what, which no seed controls.
//
//go:linkname Escape runtime.simEscape
func Escape(what string)

// UserEscape is Escape, provided that the user's code called the function that calls it.
//
//go:linkname UserEscape runtime.simUserEscape
func UserEscape(what string)

// Contact is Escape for something that may answer at any time: virtual mode's
// clock follows real time until the test ends.
//
//go:linkname Contact runtime.simContact
func Contact(what string)

// Child notes that a child process has started (1) or has been waited for (-1).
// Virtual mode's clock follows real time in between.
//
//go:linkname Child runtime.simChild
func Child(delta int)

// A Setup says how to run a bubble, or a test in virtual mode.
type Setup struct {
	Rules *choose.Rules
	choose.Bubble
	// Planned sends escapes to the report, Record decisions too, and Trace steps too.
	Planned, Record, Trace bool
	// StallBubbles allows stalls outside virtual mode's bubble.
	StallBubbles bool
	// Instant, if not 0, is the time at which virtual mode's clock starts.
	Instant int64
	// Salt is added to the draws of crypto/rand. FreeDraws leaves those and math/rand's to Go.
	Salt      uint64
	FreeDraws bool
}

// An Outcome is what the engine saw of a bubble, or of a test in virtual mode.
type Outcome struct {
	Hash, Steps uint64
	Instant     int64
	// Offered lists the kinds of choice that could have changed the run.
	Offered choose.Kind
	// Escapes read like "a child process at x_test.go:12". RealTime is how many
	// nanoseconds they made the clock follow real time.
	Escapes  []string
	RealTime int64
	// UsesRealTime is true if any of them has to do with real time. The watchdog then uses shorter timeouts.
	UsesRealTime bool
	// Stuck describes the goroutines that could never go on, if the bubble ended
	// with any. Returned is true if its main goroutine is not one of them.
	Stuck    []string
	Returned bool
	// EngineOnly is a line that waited for a lock where stock Go would have hung.
	EngineOnly string
}

// Bubble runs f in a new bubble, as synctest.Run does, but does not panic on a deadlock.
//
//go:linkname Bubble runtime.simBubble
func Bubble(setup Setup, f func()) Outcome

// Seed returns the seed of the caller's bubble.
//
//go:linkname Seed runtime.simSeed
func Seed() uint64

// A Timer is one that has yet to fire.
type Timer struct {
	DueIn int64
	Site  string
}

// PendingTimers lists the timers that something in the caller's bubble waits for.
//
//go:linkname PendingTimers runtime.simPendingTimers
func PendingTimers() []Timer

// EnterVirtual puts the caller into the process's one virtual bubble, and
// LeaveVirtual takes it out. If nothing in there can ever go on, onDeadlock is
// started as a goroutine of the bubble, and must end the process.
//
//go:linkname EnterVirtual runtime.simEnterVirtual
func EnterVirtual(onDeadlock func())

// Deadlocked is true once onDeadlock has been started.
var Deadlocked bool

// DescribeDeadlock returns, for onDeadlock, the reason, the blocked goroutines, and
// each running test as it was passed to BeginTest or BeginSubtest.
//
//go:linkname DescribeDeadlock runtime.simDescribeDeadlock
func DescribeDeadlock() (reason string, goroutines []string, tests []unsafe.Pointer)

//go:linkname LeaveVirtual runtime.simLeaveVirtual
func LeaveVirtual()

// BeginTest makes the caller the first goroutine of a top-level test in virtual mode.
//
//go:linkname BeginTest runtime.simBeginTest
func BeginTest(setup Setup, test unsafe.Pointer)

// BeginSubtest makes the caller's choices depend on name rather than on its siblings.
//
//go:linkname BeginSubtest runtime.simBeginSubtest
func BeginSubtest(name string, test unsafe.Pointer)

// EndTest ends what the caller's BeginTest began. With leaks, it first gives the
// test's other goroutines time to end, and lists as Stuck those that never will.
//
//go:linkname EndTest runtime.simEndTest
func EndTest(leaks bool) Outcome

// Settle lets what an ended test left ready to run go on, while the clock stays.
//
//go:linkname Settle runtime.simSettle
func Settle()

// NeedsRestart reports whether earlier tests have left virtual mode's bubble too full of
// goroutines, or its clock too far on, for more runs.
//
//go:linkname NeedsRestart runtime.simNeedsRestart
func NeedsRestart() bool

// Plan is where a plan stands, for the runtime to report if the process dies.
var Plan struct {
	File           uintptr // the report's descriptor
	Timeout        int64
	Running        bool
	Runs, Failures uint64 // before the run in progress
	Seed           uint64
	Instant        int64
	IOCallCount    int // of the latest run that made any
}

// BeginPlan ends and reports the start-up, and starts to watch for runs that outlast Plan.Timeout.
//
//go:linkname BeginPlan runtime.simBeginPlan
func BeginPlan(record, trace bool)

// TraceFailure adds to a trace the step at which the caller reports a failure.
//
//go:linkname TraceFailure runtime.simTraceFailure
func TraceFailure()

// Report appends r to the plan's report.
//
//go:linkname Report runtime.simReport
func Report(r choose.Record)
