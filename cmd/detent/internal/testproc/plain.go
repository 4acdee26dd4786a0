package testproc

import (
	"regexp"
	"slices"
	"strings"
)

// If TestMain or a test sets the flag test.v, package testing prints plain
// frames, without markFrame. It then prints the verdicts of subtests after that
// of their parent, indented, and under test.v=false only those of failed tests.
// This file translates that format into the marked one.

var plainFrame = regexp.MustCompile(`(?:=== (RUN|PAUSE|CONT|NAME) +(\S+)|--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\))\r?\n$`)

// plainState is the part of a parser that reads plain frames.
type plainState struct {
	active   bool // the last frame was a plain one
	verbose  bool // a plain "=== RUN" has been seen
	verdicts []plainVerdict
}

// A plainVerdict waits for the verdicts of the test's subtests.
type plainVerdict struct{ name, line string }

// parsePlainLine handles a line without markFrame, and reports whether it was a
// frame. A test can print such lines, so they count only outside the tests
// that have marked frames, and only if they name a test of the binary.
func (p *parser) parsePlainLine(data []byte) bool {
	if len(p.tests) == 0 || !p.plain.active && (len(p.tracker.byName) > 0 || p.pending != nil) {
		return false
	}
	line := string(data)
	if body := strings.TrimRight(line, "\r\n"); body == "PASS" || body == "FAIL" {
		p.flushPlainVerdicts("")
		if len(p.tracker.byName) > 0 || p.verdict != "" {
			return false // a test or TestMain printed it
		}
		p.plain.active = true
		return p.parseFrame(line)
	}
	m := plainFrame.FindStringSubmatch(line)
	if m == nil || !p.acceptsPlainFrame(m[1]+m[3], m[2]+m[4]) {
		if !strings.HasPrefix(line, " ") {
			p.flushPlainVerdicts("")
		}
		return false
	}
	if prefix := strings.TrimSuffix(line, m[0]); strings.TrimSpace(prefix) != "" {
		p.emitText([]byte(prefix)) // output without a final newline
	}
	p.plain.active = true
	name := m[4]
	p.flushPlainVerdicts(name)
	if name == "" {
		p.plain.verbose = true
		return p.parseFrame(m[0])
	}
	if p.tracker.find(name, Output) == nil {
		p.parseFrame("=== RUN   " + name + "\n")
	}
	p.current = p.tracker.find(name, Output)
	p.plain.verdicts = append(p.plain.verdicts, plainVerdict{name, m[0]})
	return true
}

func (p *parser) acceptsPlainFrame(word, name string) bool {
	if word == "RUN" || word == "FAIL" && !p.plain.verbose {
		return p.tracker.findParent(name) != nil || slices.Contains(p.tests, name)
	}
	return len(p.tracker.byName[name]) > 0
}

// flushPlainVerdicts emits the waiting verdicts, except those of name's ancestors.
func (p *parser) flushPlainVerdicts(name string) {
	for i, verdict := range slices.Backward(p.plain.verdicts) {
		if strings.HasPrefix(name, verdict.name+"/") {
			return
		}
		p.plain.verdicts = p.plain.verdicts[:i]
		p.parseFrame(verdict.line)
	}
}
