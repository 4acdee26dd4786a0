// Package cilog reads the verdicts and failures of Go tests from CI logs.
//
// [Read] detects the format. A text log passes through three stages: unwrap.go removes
// what the CI system added to each line, text.go and json.go attribute lines to tests,
// and output.go retains a bounded part of each test's output for package failure.
//
// A log is untrusted input: every string in a [Log] may hold any bytes.
package cilog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A Log is what one CI log says about tests.
type Log struct {
	// Failures is in the order of the log. A test that failed only because its subtest did is omitted.
	Failures []*Failure
	// Packages holds one element for each run of a package.
	Packages []*Package
	// Started is the first timestamp, and Commit the hash that was checked out. Either may be zero.
	Started time.Time
	Commit  string
	// Race is true if the log shows that tests were built with -race.
	Race bool

	verdictCount int
}

// A Package is one run of a package's tests.
type Package struct {
	// Path is the import path or, from gotestsum, its end. It is empty if the log lacks it.
	Path                string
	Failed, BuildFailed bool
	Cached              bool
	// Verdicts lists the top-level tests that passed or failed. Without -v, a log names only the latter.
	Verdicts []Verdict
}

// A Verdict is the outcome of one run of a top-level test.
type Verdict struct {
	Test    string
	Failed  bool
	Elapsed time.Duration
}

// A Failure is one failed test, subtest or spec.
type Failure struct {
	// Package is as [Package.Path]. Test is empty if the log does not attribute the failure to one.
	Package, Test string
	// Spec is the full text of a Ginkgo spec. Test is then its top-level test.
	Spec string
	// Messages holds what may be the failure, in order. There is at least one.
	Messages []Message

	// Elapsed and TopLevelElapsed, that of its top-level test, are negative if they are unknown.
	Elapsed, TopLevelElapsed time.Duration
	// Ended is about when the test ended, or zero.
	Ended time.Time
	// Predecessors lists the top-level tests that started before it, in order.
	Predecessors []string
	// ShuffleSeed is that of -shuffle, if it was on.
	ShuffleSeed *int64
}

// A Message is a report in a test's output. Plain output does not distinguish
// t.Error from t.Log, so it may be a mere log line unless IsCertain is true.
type Message struct {
	Report failure.Report
	// Text is the start of the message as printed, with all its lines.
	Text      string
	IsCertain bool
}

// Limits that bound the memory for any log.
const (
	maxFailures     = 200
	maxVerdicts     = 300_000
	maxPackages     = 50_000
	maxNameBytes    = 1 << 10
	maxLineBytes    = 64 << 10 // the rest of a line is dropped
	maxStreams      = 1000
	maxOpenTests    = 50_000
	maxBufferedSize = 24 << 20 // bytes of output, over all tests that have not ended
)

// Read reads a log in any supported format, in UTF-8 or UTF-16, and possibly compressed with gzip.
// A log that is cut short yields what it has.
func Read(r io.Reader) (*Log, error) {
	raw := bufio.NewReader(r)
	r = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if r, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxLineBytes)
	head, _ := text.Peek(1 << 10)
	head = bytes.TrimSpace(head)
	read := readText
	switch {
	case bytes.HasPrefix(head, []byte("<")) && bytes.Contains(head, []byte("<testsuite")):
		read = readJUnit
	case bytes.HasPrefix(head, []byte("{")) && bytes.Contains(head[:min(len(head), 64)], []byte(`"detentResults"`)):
		read = readResults
	}
	log := new(Log)
	if err := read(log, text); err != nil {
		return nil, err
	}
	log.mergeParents()
	return log, nil
}

// mergeParents removes the tests that failed only with a subtest, in formats that report the two apart.
// A subtest's panic is printed after its parent's verdict, so a subtest with no message takes it.
func (l *Log) mergeParents() {
	all := slices.Clone(l.Failures)
	l.Failures = slices.DeleteFunc(l.Failures, func(parent *Failure) bool {
		isPanic := parent.Messages[len(parent.Messages)-1].Report.Failure.Kind == failure.Panic
		for _, child := range slices.Backward(all) {
			if child.Package != parent.Package || !strings.HasPrefix(child.Test, parent.Test+"/") {
				continue
			}
			if isPanic && !slices.ContainsFunc(child.Messages, func(m Message) bool { return m.IsCertain }) {
				child.Messages = append(slices.DeleteFunc(child.Messages, Message.isPlaceholder), parent.Messages[len(parent.Messages)-1])
				return true
			}
			if !slices.ContainsFunc(parent.Messages, func(m Message) bool { return m.IsCertain }) {
				return true
			}
		}
		return false
	})
}

// addFailure adds f, or merges it into an earlier report of the same failure: gotestsum
// and detent repeat failures in a summary, and -count repeats tests.
func (l *Log) addFailure(f *Failure) {
	l.Race = l.Race || slices.ContainsFunc(f.Messages, func(m Message) bool { return m.Report.Failure.Kind == failure.DataRace })
	index := slices.IndexFunc(l.Failures, func(old *Failure) bool {
		return old.Test == f.Test && old.Spec == f.Spec && (isPathSuffix(old.Package, f.Package) || isPathSuffix(f.Package, old.Package))
	})
	if index < 0 {
		if len(l.Failures) < maxFailures {
			l.Failures = append(l.Failures, f)
		}
		return
	}
	old := l.Failures[index]
	if len(f.Package) > len(old.Package) {
		old.Package = f.Package
	}
	for _, m := range f.Messages {
		isKnown := slices.ContainsFunc(old.Messages, func(other Message) bool { return other.Report.Failure.Same(m.Report.Failure) })
		switch {
		case isKnown || m.isPlaceholder() || len(old.Messages) == maxMessages:
		case old.Messages[0].isPlaceholder():
			old.Messages[0] = m
		default:
			old.Messages = append(old.Messages, m)
		}
	}
}

func (m Message) isPlaceholder() bool { return m.Report.Failure.Message == failure.NoMessage }

// isPathSuffix reports whether suffix, which may be unknown, is the end of importPath.
func isPathSuffix(importPath, suffix string) bool {
	return suffix == "" || suffix == "." || strings.HasSuffix("/"+importPath, "/"+suffix)
}

// MayBeIn reports whether f's Package is consistent with importPath.
func (f *Failure) MayBeIn(importPath string) bool { return isPathSuffix(importPath, f.Package) }

// TopLevel returns the name of f's top-level test, or "".
func (f *Failure) TopLevel() string { return testproc.TopLevel(f.Test) }
