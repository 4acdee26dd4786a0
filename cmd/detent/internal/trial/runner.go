// Package trial runs one test under chosen conditions.
//
// A [Session] builds tests and lists them as [Target] values. [Runner] is the
// seam between the searches and real processes: a [Spec] goes in, and a [Result]
// comes out. A [Profile] is a target together with its behavior when nothing is forced.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// A Runner runs the tests of one package. It is safe for concurrent use.
type Runner interface {
	// Run runs one process. An error means that there is no verdict.
	Run(context.Context, Spec) (*Result, error)
	// BuildWithRace prepares for specs that have Race set. A build that ctx cuts
	// short is resumed by the next call.
	BuildWithRace(context.Context) error
}

// A Package is what the targets in one test binary share.
type Package struct {
	Runner Runner

	ImportPath, Dir string
	// Root is the directory of its module.
	Root string
	// Tests lists all its top-level tests, in source order.
	Tests []string
	// Unrepeatable lists those whose framework refuses a second run in one process.
	Unrepeatable []string
	// Orderable is false if no other test can run before a target.
	Orderable bool
	Setup     token.Setup
	// Isolated is true if detent test gives each of its tests a process, and
	// ResetsServices if a service of the environment has a reset command.
	Isolated, ResetsServices bool
	// Skip is the -skip pattern of all its runs.
	Skip string

	// MaxTimeout is the real time after which any run counts as hung.
	MaxTimeout time.Duration
	// Workers is the most processes that run at once.
	Workers int
	// LookupEnv returns a variable as the tests inherit it.
	LookupEnv func(name string) (string, bool)
	Redactor  *redact.Redactor
}

// A Target is one top-level test, or some of its subtests.
type Target struct {
	Package *Package
	Test    string
	// Subtests, if not nil, holds the -run patterns for the levels below Test.
	Subtests []string
	// Name is the full name of the one subtest that [Profile.SplitSubtests] selected, if it did.
	Name string
	// Excluded holds the full names of subtests to skip.
	Excluded []string
	// RealTime is true if the configuration keeps the test out of virtual mode.
	RealTime bool

	// passedIn is the profile of the whole test, for a subtest that passed in its baseline.
	passedIn *Profile
}

// ID returns the identity of the target's one subtest, or else of its top-level test.
func (t Target) ID() framework.TestID {
	return framework.TestID{Package: t.Package.ImportPath, Name: cmp.Or(t.Name, t.Test)}
}

// IsRepeatable reports whether the target's framework lets it run twice in one process.
func (t Target) IsRepeatable() bool { return !slices.Contains(t.Package.Unrepeatable, t.Test) }

// Run runs the target as spec says.
func (t Target) Run(ctx context.Context, spec Spec) (*Result, error) {
	spec.Test, spec.Subtests, spec.Skip = t.Test, t.Subtests, t.FormatSkipPattern()
	return t.Package.Runner.Run(ctx, spec)
}

// A Spec describes one process: its conditions, and what to record.
type Spec struct {
	// Test, Skip and Subtests are set by [Target.Run].
	Test, Skip string
	Subtests   []string
	Conditions token.Conditions

	Record     bool // fills the result's Report.Decisions
	Trace      bool // fills those and its Trace, unless Conditions.Steps is very large
	ListInputs bool // fills its Variables and Files

	// Race selects the binary that [Runner.BuildWithRace] built.
	Race bool
	// Exclusive waits until no other process of the package runs.
	Exclusive bool
	// Timeout is the real time after which a run counts as hung. 0 means the package's MaxTimeout.
	Timeout time.Duration
	// HiddenFiles lists files under the package's Root that the process starts
	// without. It runs in a temporary tree of symbolic links, so nothing is moved.
	HiddenFiles []string
	// AllowedSkips ends a Batch at the first run in which more subtests skip.
	AllowedSkips int

	Batch    *Batch
	Debugger *Debugger

	// These are set by [processRunner.Run].
	skipServices, untilExternalCall bool
}

// A Batch is many runs in one process. It ends at the first failure.
type Batch struct {
	MaxRuns int
	// Stride is added to the seed after each run.
	Stride uint64
	// For is the real time after which no run starts.
	For time.Duration
	// WhileSeedIndependent ends the batch at the first run that a seed could change.
	// Only such a batch has Verdicts.
	WhileSeedIndependent bool
}

// MaxBatchTime is the longest that one process goes on starting runs.
const MaxBatchTime = 1600 * time.Millisecond

// A Debugger makes a process wait for a client of Delve.
type Debugger struct {
	Program string    // the path of dlv
	Listen  string    // host:port
	Output  io.Writer // receives the output of Delve and the test, as they write it
}

// An Outcome is the status of a test after a run.
type Outcome string

// The outcomes.
const (
	Passed      Outcome = "passed"
	Failed      Outcome = "failed"
	Skipped     Outcome = "skipped"     // the test, or every selected subtest
	Unsupported Outcome = "unsupported" // the engine cannot run it
	Missing     Outcome = "missing"     // no subtest matches the target's patterns
	NotRun      Outcome = "not run"     // the process ended before it
)

// A Verdict is the outcome of one test or subtest in a process.
type Verdict struct {
	Test    string
	Outcome Outcome
}

// A Result is what one process did. It has failed if any run of the target did.
type Result struct {
	Conditions token.Conditions
	Outcome    Outcome
	// Failure and Output describe the target's first failed run, or else its last run.
	// Secrets in them are redacted.
	Failure failure.Failure
	Output  string
	// Masked, if not nil, is a failure that a search disregards, so that Outcome is Passed.
	Masked *failure.Failure
	// Subtests lists the subtests of that run, and Verdicts the top-level tests of the
	// process, in the order that they ended. Those running at a crash have failed.
	Subtests, Verdicts []Verdict
	// Finished is true if the process got to the end of its tests, and ExitedZero
	// if its exit status was 0.
	Finished, ExitedZero bool
	// Parallel is true if the target called t.Parallel.
	Parallel bool
	// Concurrent is true if another process of the package ran at the same time.
	Concurrent bool
	// Variables and Files list the environment variables and the files that the
	// tests read. CreatedFiles lists those of the spec's HiddenFiles that they created.
	Variables, Files, CreatedFiles []string

	Report   wire.Report
	Trace    trace.Trace
	Duration time.Duration // real time
}

// Reproduces reports whether the target failed in the same way as f. A deadlock beside
// a ticker is a hang if the timeout comes before the end of virtual time, so those are alike.
func (r *Result) Reproduces(f failure.Failure) bool {
	isEndless := func(kind failure.Kind) bool { return kind == failure.Deadlock || kind == failure.Hang }
	return r.Outcome == Failed && (r.Failure.Same(f) || isEndless(f.Kind) && isEndless(r.Failure.Kind) && r.Failure.Kind != f.Kind)
}

// FindSubtest returns the first subtest that ended with outcome, or "".
func (r *Result) FindSubtest(outcome Outcome) string {
	for _, v := range r.Subtests {
		if v.Outcome == outcome {
			return v.Test
		}
	}
	return ""
}

// A NotRunError says that a process ended without starting its test.
type NotRunError struct{ Test, Output string }

func (e *NotRunError) Error() string {
	return strings.TrimRight(fmt.Sprintf("the process ended before %s began\n%s", e.Test, e.Output), "\n")
}
