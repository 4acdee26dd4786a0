// Package results is the record of a run: what detent test saves, and what
// reports, merges and history are made from.
//
// The file is one JSON object, a [Run]. Fields are only ever added to it; a
// change of meaning gets a new [Version], and older versions stay readable.
package results

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/shard"
)

// Version is the format that this release writes.
const Version = 1

// A Status is how a test or a package ended.
type Status string

// The statuses. The first three are spelled as go test -json's actions.
const (
	Passed  Status = "pass"
	Failed  Status = "fail"
	Skipped Status = "skip"
	NotRun  Status = "notrun" // it never started, or was stopped through no fault of its own
)

// A Run is one call of detent test, or the merged shards of one.
type Run struct {
	Version   int       `json:"detentResults"`
	Started   time.Time `json:"started"`
	Elapsed   Seconds   `json:"elapsed"`
	GoVersion string    `json:"goVersion" redact:"-"`
	Platform  string    `json:"platform" redact:"-"`

	Seed        uint64      `json:"seed"`
	Virtual     bool        `json:"virtual,omitempty"`
	Shuffle     *int64      `json:"shuffle,omitempty"`
	Shard       shard.Shard `json:"shard,omitzero"`
	Interrupted bool        `json:"interrupted,omitempty"`
	// Part names the environment or the step of an event that this run was.
	// Parts names all those of the call, if it had several.
	Part  string   `json:"part,omitempty"`
	Parts []string `json:"parts,omitempty"`
	// Filtered is set if -run, -skip or -order left tests out.
	Filtered bool `json:"filtered,omitempty"`

	Packages []*Package `json:"packages"` // sorted by path
	// Problems are failures of the run as a whole, such as a missing shard.
	Problems []string `json:"problems,omitempty"`
	// Quarantined has the selected tests that were left out because they are in quarantine.
	Quarantined []Quarantined `json:"quarantined,omitempty"`
	// Flaky has the tests that the history has seen both pass and fail on this code. It is not saved.
	Flaky []Flake `json:"-"`
	// Coverage is saved for shards, to be merged.
	Coverage *Coverage `json:"coverage,omitempty"`
	// Fingerprint is saved for shards and parts, to tell whether they belong together.
	Fingerprint *Fingerprint `json:"fingerprint,omitempty"`
}

// Quarantined is a test, or a subtest, that is in quarantine.
type Quarantined struct {
	Package string `json:"package" redact:"-"`
	Test    string `json:"test"`
	Reason  string `json:"reason"`
}

// A Flake is a test with its record: how many of its runs failed on code on which it also passed.
type Flake struct {
	Package      string `redact:"-"`
	Test         string
	Flakes, Runs int
}

// A Package is the outcome of one package.
type Package struct {
	Path string `json:"path" redact:"-"`
	// Dir is its directory relative to the project's root, with slashes, if it is inside.
	Dir     string  `json:"dir,omitempty" redact:"-"`
	Status  Status  `json:"status"`
	Elapsed Seconds `json:"elapsed"`
	// Cached is set if nothing ran, and the outcome is that of an earlier run.
	Cached bool `json:"cached,omitempty"`
	// Code is a digest of the sources, the test data and the settings that a test may
	// rightly depend on. A test that both passes and fails under one Code is flaky.
	Code string `json:"code,omitempty" redact:"-"`
	// Remark is what follows in brackets on the package's line: "no test files",
	// "build failed", "no tests to run", "skipped by TestMain".
	Remark string `json:"remark,omitempty" redact:"-"`
	// Covered is go's coverage summary: "coverage: 80.0% of statements".
	Covered string `json:"covered,omitempty"`

	// Tests has the top-level tests, once for each time that they ran.
	Tests []*Test `json:"tests,omitempty"`
	// Errors are failures that belong to no one test.
	Errors []*Failure `json:"errors,omitempty"`
	// Output is what the processes of failed tests printed outside any test.
	Output string `json:"output,omitempty"`
	// Warnings are for people, and fail nothing.
	Warnings []string `json:"warnings,omitempty"`
	// Elsewhere names the selected tests that were left to other shards. For a test whose
	// subtests the shards divide, it names those instead, and Share names this shard's.
	// Such a name covers its duplicates and descendants; see also [OtherSubtests].
	Elsewhere []string `json:"elsewhere,omitempty"`
	Share     []string `json:"share,omitempty"`
	// Inputs has the project's files that a shard's tests read, sorted, relative to the root.
	Inputs []string `json:"inputs,omitempty"`
}

// OtherSubtests stands, in "TestA/...", for the subtests that neither Package.Share nor Package.Elsewhere names.
const OtherSubtests = "..."

// IsDivided reports whether other shards may have run some subtests of a top-level test that p has.
func (p *Package) IsDivided(test string) bool {
	return slices.ContainsFunc(p.Share, func(name string) bool { return strings.HasPrefix(name, test+"/") })
}

// A Test is one run of a test or subtest.
type Test struct {
	Name   string `json:"name"` // in full: "TestA/sub"
	Status Status `json:"status"`
	// Elapsed is the time that the test reported. Wall is the real time that it
	// took with all its subtests, not counting its wait in t.Parallel.
	Elapsed Seconds `json:"elapsed,omitempty"`
	Wall    Seconds `json:"wall,omitempty"`
	// Repetition counts from 0 under -count. It ran with the run's Seed plus this.
	Repetition int `json:"repetition,omitempty"`
	// Split is set if its subtests may run in processes of their own.
	Split bool `json:"split,omitempty"`

	// Failure is nil for a test that passed. For one that was skipped or did not
	// run, it says why.
	*Failure
	Escapes []Escape `json:"escapes,omitempty"`
	// Subtests has all the descendants of a top-level test, in the order that they started.
	Subtests []*Test `json:"subtests,omitempty"`
}

// A Failure is what there is to tell about a test or package that did not pass.
type Failure struct {
	// Cause is detent's explanation, where the output lacks one.
	Cause string `json:"cause,omitempty"`
	// Output is what was printed. If it was long, the middle is cut and marked.
	Output string `json:"output,omitempty"`
	// Rerun is a command, for people to read, that runs it again the same way.
	// Subtests leave it to their top-level test.
	Rerun string `json:"rerun,omitempty"`
	// Log is a file with the raw output of the process, relative to the project's root.
	Log     string    `json:"log,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Artifacts is the directory of evidence, relative to the project's root.
	// MoreInArtifacts is set if that has a service's log or the test's own files.
	Artifacts       string `json:"artifacts,omitempty"`
	MoreInArtifacts bool   `json:"moreInArtifacts,omitempty"`
}

// An Escape is a call with which a test left the engine's simulation.
type Escape struct {
	What   string  `json:"what"` // "a child process at x_test.go:12"
	Waited Seconds `json:"waited,omitempty"`
}

// Seconds is a length of time.
type Seconds float64

// SecondsOf converts d, to the microsecond.
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Microseconds()) / 1e6 }

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(s * 1e9) }

// All yields the test and then its subtests.
func (t *Test) All() iter.Seq[*Test] {
	return func(yield func(*Test) bool) {
		if !yield(t) {
			return
		}
		for _, sub := range t.Subtests {
			if !yield(sub) {
				return
			}
		}
	}
}

// AddPart merges into t a run of the same top-level test with other subtests.
func (t *Test) AddPart(part *Test) {
	severity := []Status{Skipped, Passed, NotRun, Failed}
	if slices.Index(severity, part.Status) > slices.Index(severity, t.Status) {
		t.Status, t.Failure = part.Status, part.Failure
	} else if failure := t.Details(); part.Status == Failed {
		if output := part.Details().Output; !strings.Contains(failure.Output, output) {
			failure.Output += output
		}
		t.Failure = &failure
	}
	t.Elapsed, t.Wall = t.Elapsed+part.Elapsed, t.Wall+part.Wall
	t.Subtests, t.Escapes = slices.Concat(t.Subtests, part.Subtests), slices.Concat(t.Escapes, part.Escapes)
}

// Details returns the test's Failure, which is empty for one that passed.
func (t *Test) Details() Failure {
	if t.Failure == nil {
		return Failure{}
	}
	return *t.Failure
}

// A StatusCounts counts tests, subtests included, by status.
type StatusCounts map[Status]int

// Count counts the tests of packages.
func Count(packages ...*Package) StatusCounts {
	counts := StatusCounts{}
	for _, p := range packages {
		for _, top := range p.Tests {
			for t := range top.All() {
				counts[t.Status]++
			}
		}
	}
	return counts
}

// Failed reports whether a test, a package or the run as a whole failed.
func (r *Run) Failed() bool {
	for _, p := range r.Packages {
		if p.Status == Failed {
			return true
		}
	}
	return len(r.Problems) > 0
}

// Redact replaces the secrets in all of the run's text.
func (r *Run) Redact(redactor *redact.Redactor) { redactor.RedactFields(r) }

// AddInputs adds to p.Inputs those of the absolute paths that are below root.
func (p *Package) AddInputs(root string, paths []string) {
	for _, path := range paths {
		if rel, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rel) {
			p.Inputs = append(p.Inputs, filepath.ToSlash(rel))
		}
	}
	slices.Sort(p.Inputs)
	p.Inputs = slices.Compact(p.Inputs)
}
