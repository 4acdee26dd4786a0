package report

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

func TestCondenseDumpKeepsTheUsersFrames(t *testing.T) {
	const dump = `    a_test.go:5: before
SIGQUIT: quit
PC=0x48c4a1 m=0 sigcode=0

goroutine 2 gp=0xc0 m=nil [force gc (idle)]:
runtime.gopark(0x0?)
	/go/src/runtime/proc.go:462 +0xce fp=0xc1 sp=0xc2 pc=0x48

goroutine 7 gp=0xc0 m=nil [sleep]:
runtime.gopark(0x0?)
	/go/src/runtime/proc.go:462 +0xce fp=0xc1 sp=0xc2 pc=0x48
time.Sleep(0x34630b8a000)
	/go/src/runtime/time.go:363 +0x165 fp=0xc1 sp=0xc2 pc=0x48
example.com/m.TestA(0xc0?)
	/m/a_test.go:6 +0x1d fp=0xc1 sp=0xc2 pc=0x48
created by testing.(*T).Run in goroutine 1
	/go/src/testing/testing.go:2101 +0x4c5

rax    0xca
rflags 0x286
`
	const expected = `    a_test.go:5: before
goroutine 7 [sleep]:
time.Sleep(0x34630b8a000)
	/go/src/runtime/time.go:363
example.com/m.TestA(0xc0?)
	/m/a_test.go:6

[Go's own frames, and 1 goroutine of its own, are only in the log]
`
	if diff := cmp.Diff(expected, condenseDump(dump)); diff != "" {
		t.Errorf("(-expected +got):\n%s", diff)
	}
}

func TestVerboseOutputComesOnePackageAtATime(t *testing.T) {
	t.Setenv("GITHUB_ACTIONS", "")
	var out bytes.Buffer
	c := NewConsole(&out, ConsoleOptions{Verbose: true})
	say := func(pkg, text string) { c.Event(testproc.Event{Action: testproc.Output, Package: pkg, Output: text}) }
	say("a", "a1\n")
	say("b", "b1\n")
	say("c", "c1\n")
	c.Finished(&results.Package{Path: "b"})
	say("a", "a2\n")
	c.Finished(&results.Package{Path: "a"})
	say("c", "c2\n")
	c.Finished(&results.Package{Path: "c"})
	if err := c.Close(nil); err != nil || out.String() != "a1\na2\nb1\nc1\nc2\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestProgressLine(t *testing.T) {
	p := newProgress(nil)
	p.plan(2, 5)
	for _, e := range []testproc.Event{
		{Action: testproc.Started, Test: "TestA"}, {Action: testproc.Fail, Test: "TestA"},
		{Action: testproc.Started, Test: "TestB"}, {Action: testproc.Pass, Test: "TestB/sub"},
	} {
		p.event(e)
	}
	p.running[[2]string{"", "TestB"}] = p.started.Add(time.Second)
	const expected = "3s  1/5 tests, 0/2 packages, 1 failed; running TestB (2s)"
	for width, expected := range map[int]string{80: expected, 14: expected[:13]} {
		if actual := p.text(p.started.Add(3*time.Second), width); actual != expected {
			t.Errorf("at width %d: got %q, expected %q", width, actual, expected)
		}
	}
}

// FuzzTextStaysText puts a test's text through each format that shows it.
func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"plain\n", "\x1b[31mred\x1b[0m\x1b[2J\r\x00\xff\u009b\uffff", "]]><a b='\v'>", "a\n::error::b%0A,c:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		shown := Plain(text)
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("Plain gives %q", shown)
		}
		condenseDump("SIGQUIT: quit\n" + text)

		failed := &results.Test{Name: text, Status: results.Failed, Failure: &results.Failure{Cause: text, Output: text, Rerun: text}}
		run := &results.Run{Packages: []*results.Package{{Path: text, Status: results.Failed, Tests: []*results.Test{failed}}}}
		var file bytes.Buffer
		err := writeJUnit(&file, &page{Run: run})
		data := file.Bytes()
		var read junitSuites
		if err != nil || xml.Unmarshal(data, &read) != nil || len(read.Suites) != 1 || len(read.Suites[0].Cases) != 1 {
			t.Errorf("JUnit gives %s, %v", data, err)
		}
		var commands bytes.Buffer
		writeAnnotations(&commands, run, ConsoleOptions{Root: t.TempDir()})
		if s := commands.String(); strings.Count(s, "\n") != 1 || strings.Contains(s, "\r") {
			t.Errorf("one failure gives the commands %q", s)
		}
	})
}
