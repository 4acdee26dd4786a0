package testproc

import (
	"strings"
	"time"
)

// An Action is the kind of an Event.
type Action string

// The actions of go test -json.
const (
	Start       Action = "start"
	Started     Action = "run"
	Paused      Action = "pause"
	Continued   Action = "cont"
	Pass        Action = "pass"
	Fail        Action = "fail"
	Skip        Action = "skip"
	Output      Action = "output"
	Attr        Action = "attr"
	Artifacts   Action = "artifacts"
	BuildOutput Action = "build-output"
	BuildFail   Action = "build-fail"
)

// Ends reports whether a is a verdict.
func (a Action) Ends() bool { return a == Pass || a == Fail || a == Skip }

// An Event is one step of a test process. Its JSON form is that of go test -json.
type Event struct {
	Time       time.Time `json:",omitzero"`
	ImportPath string    `json:",omitempty"` // only in build events
	Action     Action
	Package    string `json:",omitempty"`
	// Test is the full name of a test or subtest, or "" for the package.
	Test string `json:",omitempty"`
	// Elapsed is the seconds that a test took, by its own clock. Only verdicts have it.
	Elapsed *float64 `json:",omitempty"`
	// Output is one line with its newline, or a part of a line that is very
	// long or unfinished. It need not be valid UTF-8.
	Output string `json:",omitempty"`
	// OutputType is "frame", "error" or "error-continue".
	OutputType  string `json:",omitempty"`
	FailedBuild string `json:",omitempty"`
	Key         string `json:",omitempty"` // of an attribute
	Value       string `json:",omitempty"`
	Path        string `json:",omitempty"` // of an artifact directory

	// Frame marks output that is package testing's own, such as "=== RUN".
	Frame bool `json:"-"`
	// Serial identifies the test instance that the event belongs to, and
	// TopSerial its top-level instance. Both are 0 for the package.
	Serial, TopSerial int `json:"-"`
	// Inner marks the events of a test that another test runs, with
	// testing.RunTests or in a child process that shares the output. Such a test
	// may be meant to fail, so its verdict does not count. TopSerial identifies
	// the top-level test that runs it.
	Inner bool `json:"-"`
	// Interrupted marks the events that were read after the process was sent an interrupt.
	Interrupted bool `json:"-"`
}

// IsTopLevel reports whether e belongs to a top-level test itself, and not to
// a subtest, an inner test or the package.
func (e Event) IsTopLevel() bool { return e.Serial != 0 && e.Serial == e.TopSerial }

// IsSplitLine reports whether e.Output is a part of a very long line, which the next event continues.
func (e Event) IsSplitLine() bool {
	const maxRemoved = 1 << 10 // package testing's markers are not in Output
	return len(e.Output) > maxLine-maxRemoved && !strings.HasSuffix(e.Output, "\n")
}

// An Instance is one run of a test or subtest. Its name is not unique: -count
// repeats it, and a package and its external tests may each declare it.
type Instance struct {
	Name string
	// Serial numbers the instances of a process from 1, in the order that they
	// start. TopSerial is that of the top-level test.
	Serial, TopSerial int
}

// TopLevel returns the top-level test that a test or subtest belongs to.
func TopLevel(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}
