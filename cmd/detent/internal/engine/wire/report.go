package wire

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
)

// A Report is what came of a [Plan]. What the test printed is not here but in
// the process's output, as usual.
type Report struct {
	// Began is false if the process never reached the test.
	Began bool
	// Done is true once the plan has ended in an orderly way.
	Done bool
	// Crashed is true if the process ended inside a run, by a panic, a fatal
	// error or os.Exit, and Hung if the plan's Timeout ended it. That run counts
	// among Runs and Failures. If a process is killed, Began is all that is true,
	// and the counts are at most a tenth of a second old.
	Crashed, Hung bool
	// Skipped is true if the plan ended on a skip: see [Plan.AllowedSkips].
	Skipped bool
	// SelfContained is true if the process is known to have made no external call,
	// as defined for [Plan.UntilExternalCall], from its start to its exit.
	SelfContained bool
	// Runs counts the runs made, and Failures those that failed.
	Runs, Failures int

	// The rest describes the last run.

	Seed uint64
	// Skips counts the tests that skipped, of the planned one and its subtests. A skip
	// inside a test's own bubble counts as that test's. A crash leaves it 0.
	Skips int
	// FailSite is the line of the latest failed run's first Error or Fatal, as
	// package testing prints it.
	FailSite string
	// Instant is when virtual mode's clock started, as for [Plan.Instant].
	Instant int64
	// Hash identifies the schedule, and Steps is its length. Bubbles counts
	// those that the test opened itself. A crash leaves all three 0.
	Hash, Steps uint64
	Bubbles     int
	// IOCallCount is for [choose.Forcing.IOCallCount].
	IOCallCount int
	// Offered lists the kinds of choice that could have changed the run.
	Offered choose.Kind
	// Startup lists the lines that ranged over a map, drew a random number or read
	// the clock before the tests began, under [StartupVar]. Only Kind and Site are set.
	Startup []Decision
	// Escapes lists, for all runs, the ways in which the test left the simulation.
	Escapes []Escape
	// Decisions is filled under [Plan.Record], and Trace under [Plan.Trace].
	Decisions []Decision
	Trace     []Step
}

// An Escape is a dependence on something that the seed does not control.
type Escape struct {
	What string // such as "a child process"
	Site string // file:line in the user's code, if known
}

// A Decision is a decision and the line of the user's code where it fell.
type Decision struct {
	choose.Decision
	Site string
}

// A StepKind classifies the operation of a [Step].
type StepKind uint8

// The kinds of step.
const (
	StepOther     StepKind = iota
	StepSleep              // a call of time.Sleep, or the wait in it
	StepClockRead          // time.Now, time.Since or time.Until
	StepSeeding            // a math/rand generator is seeded from the clock
	StepIO                 // a dial, a read or write on a real socket or pipe, or a wait for a child process
	StepExpiry             // a timer fires while a StepIO is delayed
)

// stepKinds is keyed by the runtime's name for an operation.
var stepKinds = map[string]StepKind{
	"time.Sleep": StepSleep, "sleep": StepSleep,
	"time.Now": StepClockRead, "time.Since": StepClockRead, "time.Until": StepClockRead,
	choose.SeedingOp: StepSeeding, choose.ExpiryOp: StepExpiry,
	choose.DialOp: StepIO, choose.ReadOp: StepIO, choose.WriteOp: StepIO, choose.WaitOp: StepIO,
}

// A Step is one event in the trace of a run.
type Step struct {
	Event choose.Event
	Kind  StepKind
	// After is true if a Paused or Stalled step is at the switch point that follows Op.
	After bool
	// BeforeTests is true for a step of package initialization or TestMain.
	BeforeTests bool
	// Goroutine counts from 1 in order of creation. It is 0 for the clock.
	Goroutine int
	Value     uint64
	// Elapsed is the virtual time since the goroutine's bubble or test began.
	Elapsed time.Duration
	// Op names the operation for display, such as "sync.Mutex.Lock" or "chan send".
	Op   string
	Site string
	// Task identifies the goroutine in every run of the test, as Goroutine does not.
	// Moment is the [choose.Decision.At] of its latest switch point or wait, or of a Picked step's decision.
	Task, Moment uint64
	// Objects holds the addresses of the channels, locks or variables that Op uses.
	// They can be compared only within one run.
	Objects []uint64
	// Stack holds the calls that lead to Site, innermost first. Steps share it.
	Stack []Frame
}

// A Frame is one call on a stack.
type Frame struct {
	// Function is a name such as "workqueue.Queue.Add".
	Function, Site string
	// User is false in the standard library and in detent's own machinery.
	User bool
}

// DecodeReport reads a report file, which may still be growing.
func DecodeReport(text []byte) (Report, error) {
	var r Report
	stacks := make(map[uint64][]Frame)
	for line := range strings.Lines(string(text)) {
		line, whole := strings.CutSuffix(line, "\n")
		if !whole {
			break
		}
		if !r.add(strings.Split(line, "\t"), stacks) {
			return Report{}, fmt.Errorf("reading the engine's report: bad record %q", line)
		}
	}
	return r, nil
}

func (r *Report) add(fields []string, stacks map[uint64][]Frame) (ok bool) {
	var n [8]uint64
	if len(fields) != len(n)+3 || len(fields[0]) != 1 {
		return false
	}
	for i := range n {
		var err error
		if n[i], err = strconv.ParseUint(fields[1+i], 10, 64); err != nil {
			return false
		}
	}
	what, site := fields[len(n)+1], fields[len(n)+2]
	switch tag := choose.Tag(fields[0][0]); tag {
	case choose.TagBegin:
		r.Began = true
	case choose.TagProgress, choose.TagCrash, choose.TagDone:
		r.Runs, r.Failures, r.Seed = int(n[0]), int(n[1]), n[2]
		r.Crashed, r.Done = tag == choose.TagCrash, tag == choose.TagDone
		r.Hung, r.Skipped = r.Crashed && n[3] != 0, r.Done && n[3] != 0
	case choose.TagRun:
		r.Hash, r.Steps, r.Bubbles, r.Offered = n[0], n[1], int(n[2]), choose.Kind(n[3])
	case choose.TagExit:
		r.SelfContained, r.IOCallCount = n[0] == 0, int(n[1])
	case choose.TagSkips:
		r.Skips = int(n[0])
	case choose.TagStart:
		r.Instant = int64(n[0])
	case choose.TagDecision:
		r.Decisions = append(r.Decisions, Decision{choose.Decision{Kind: choose.Kind(n[0]), At: n[1], Choice: n[2]}, site})
	case choose.TagStep:
		op := opName(what)
		r.Trace = append(r.Trace, Step{
			Event: choose.Event(n[0]), Kind: stepKinds[op], After: n[0]&choose.FlagAfter != 0, BeforeTests: n[0]&choose.FlagBeforeTests != 0,
			Goroutine: int(n[1]), Value: n[2], Elapsed: time.Duration(n[3]), Op: op, Site: site,
			Task: n[4], Moment: n[4] + n[5], Stack: stacks[n[7]],
		})
		step := &r.Trace[len(r.Trace)-1]
		step.addObject(n[6])
		if step.Event == choose.Picked && len(r.Decisions) > 0 {
			step.Moment = r.Decisions[len(r.Decisions)-1].At
		}
	case choose.TagFrame:
		if n[1] == uint64(len(stacks[n[0]])) { // a stack may be reported again
			stacks[n[0]] = append(stacks[n[0]], Frame{opName(what), site, n[2] != 0})
		}
	case choose.TagOperand:
		if len(r.Trace) == 0 {
			break
		}
		if last := &r.Trace[len(r.Trace)-1]; last.Goroutine == int(n[0]) && (last.Op == "select" || last.Op == "cancel") {
			last.addObject(n[1])
		}
	case choose.TagEscape:
		r.Escapes = append(r.Escapes, Escape{what, site})
	case choose.TagStartup:
		r.Startup = append(r.Startup, Decision{choose.Decision{Kind: choose.Kind(n[0])}, site})
	case choose.TagFail:
		r.FailSite = what
	default:
		return false
	}
	return true
}

func (s *Step) addObject(address uint64) {
	if address != 0 {
		s.Objects = append(s.Objects, address)
	}
}

var opDecoration = regexp.MustCompile(`^[^[]*/|\(\*|\[.*\]|\)| \(durable`)

// opName shortens a function's symbol, such as sync/atomic.(*Int32).Load, to atomic.Int32.Load.
func opName(symbol string) string {
	if strings.Count(symbol, "[") > strings.Count(symbol, "]") { // the record's limit fell inside the type arguments
		symbol, _, _ = strings.Cut(symbol, "[")
	}
	return opDecoration.ReplaceAllString(symbol, "")
}
