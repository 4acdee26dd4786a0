package testproc

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Control characters in the output of a binary run with -test.v=test2json.
const (
	markFrame      = 0x16 // starts a line of package testing's own
	markErrorBegin = 0x0f
	markErrorEnd   = 0x0e
	markEscape     = 0x1b // the next character is the test's
)

// maxLine is the most that one output event holds.
const maxLine = 64 << 10

// A parser turns the output of a test binary into events. It accepts only
// frames that carry markFrame, so nothing that a test prints is taken for a
// verdict. For a binary that prints no such frame, see parsePlainLine.
type parser struct {
	pkg   string
	tests []string // the binary's top-level tests
	emit  func(Event)

	now     time.Time // when the current bytes were read
	partial []byte    // the start of an unfinished line
	current *openTest // the test that output belongs to; nil for the package
	inError bool
	// pending is a failure that is emitted at the next frame, because a panic
	// or an example's diff follows the line that reports it.
	pending *Event

	interrupted bool // see [Event.Interrupted]

	plain   plainState
	tracker tracker
	verdict Action // of the whole binary, once it gives one
}

// Parse calls emit for each event in the complete output of a binary with the
// given top-level tests. It fills in the fields of exit that the output decides.
func Parse(output []byte, tests []string, exit *Exit, emit func(Event)) {
	p := parser{tests: tests, emit: emit}
	p.write(output, time.Now())
	p.close(exit)
}

// write takes the next bytes of output, read at the time now.
func (p *parser) write(data []byte, now time.Time) {
	p.now = now
	if len(p.partial) > 0 {
		p.partial = append(p.partial, data...)
		data = p.partial
	}
	for {
		n := findLineEnd(data)
		if n == 0 {
			break
		}
		p.parseLine(data[:n])
		data = data[n:]
	}
	p.partial = append(p.partial[:0], data...)
}

// close emits the remaining events, and describes the tests in exit.
func (p *parser) close(exit *Exit) {
	if len(p.partial) > 0 {
		p.emitText(p.partial)
		p.partial = nil
	}
	p.flushPlainVerdicts("")
	p.flushPending()
	if p.verdict == Pass && exit.Code == 0 || p.verdict == Fail && exit.Code == 1 {
		p.reassignInnerVerdicts()
	}
	exit.Verdict, exit.Plain, exit.Terse = p.verdict, p.plain.active, p.plain.active && !p.plain.verbose
	exit.Unfinished, exit.Running = listInstances(p.tracker.listUnfinished()), listInstances(p.tracker.listRunning())
}

// findLineEnd returns the length of the first line in data, or 0 if more is
// needed. A frame ends the line before it even without a newline.
func findLineEnd(data []byte) int {
	window := data[:min(len(data), maxLine)]
	n := bytes.IndexByte(window, '\n') + 1
	if n > 0 {
		window = window[:n]
	}
	for from := 1; from < len(window); {
		i := bytes.IndexByte(window[from:], markFrame)
		if i < 0 {
			break
		}
		if from += i; !isEscaped(window[:from]) {
			return from
		}
		from++
	}
	if n > 0 || len(data) <= maxLine {
		return n
	}
	for n = maxLine; n > maxLine-utf8.UTFMax && !utf8.RuneStart(data[n]); {
		n--
	}
	if isEscaped(data[:n]) {
		n--
	}
	return n
}

// isEscaped reports whether the character that follows before is escaped.
func isEscaped(before []byte) bool {
	return (len(before)-len(bytes.TrimRight(before, "\x1b")))%2 == 1
}

func (p *parser) parseLine(line []byte) {
	if line[0] != markFrame {
		if !p.parsePlainLine(line) {
			p.emitText(line)
		}
		return
	}
	p.flushPlainVerdicts("")
	if p.parseFrame(string(line[1:])) {
		p.plain.active = false
	} else {
		p.emitText(line)
	}
}

// parseFrame handles a marked line, and reports whether it was package testing's.
func (p *parser) parseFrame(line string) bool {
	body := strings.TrimRight(strings.TrimLeft(line, " "), "\r\n")
	if len(line) == 0 || line[len(line)-1] != '\n' {
		return false
	}
	if body == "PASS" || body == "FAIL" {
		p.flushPending()
		p.verdict, p.current = Action(strings.ToLower(body)), nil
		p.emitFrame(line)
		return true
	}
	if len(body) < len("=== RUN") || body[:4] != "=== " && body[:4] != "--- " {
		return false
	}
	word, rest, _ := strings.Cut(body[4:], " ")
	name, rest := cutName(word, strings.TrimLeft(rest, " "))
	e := Event{Test: name}
	switch word {
	case "NAME":
		p.flushPending()
		p.current = p.tracker.find(name, Output)
		if name == "" { // a test that called testing.RunTests continues
			p.current = p.tracker.findSoleRunning()
		}
		return true
	case "RUN":
		e.Action = Started
	case "PAUSE":
		e.Action = Paused
	case "CONT":
		e.Action = Continued
	case "ATTR":
		e.Action = Attr
		e.Key, e.Value, _ = strings.Cut(rest, " ")
	case "ARTIFACTS":
		e.Action, e.Path = Artifacts, rest
	case "PASS:", "FAIL:", "SKIP:":
		e.Action = Action(strings.ToLower(word[:4]))
		seconds, err := strconv.ParseFloat(strings.Trim(rest, "(s)"), 64)
		if err != nil || !(seconds >= 0 && seconds < 1e12) {
			seconds = 0
		}
		e.Elapsed = &seconds
	default:
		return false
	}
	if name == "" {
		return false
	}

	p.flushPending()
	if e.Action == Started && strings.HasPrefix(name, "Benchmark") && len(p.tracker.activeTops) == 0 {
		p.current = nil // a benchmark gives no verdict unless it fails
		p.emitFrame(line)
		return true
	}
	if e.Action == Started && p.verdict == "" && p.startsNextTest(name) {
		p.reassignInnerVerdicts()
	}
	p.verdict = "" // an earlier one came from a child, or from an earlier m.Run
	e.Time = p.now
	p.current = p.tracker.update(e)
	e = p.attribute(e)
	switch e.Action {
	case Fail:
		p.emitFrame(line)
		p.pending = &e
	case Pass, Skip, Paused:
		p.emitFrame(line)
		p.send(e)
		p.current = p.tracker.findSoleRunning()
	default:
		p.send(e)
		p.emitFrame(line)
	}
	return true
}

// startsNextTest reports whether name is a top-level test of the binary, and
// another one is still open although a verdict with its name has been printed.
func (p *parser) startsNextTest(name string) bool {
	return slices.ContainsFunc(p.tracker.activeTops, func(top *openTest) bool { return top.innerVerdict != nil && top.Name != name }) &&
		slices.Contains(p.tests, name)
}

// reassignInnerVerdicts ends the tests whose verdict was attributed to an inner
// test of the same name. That happens when a test runs itself in a child
// process, and the child exits without a verdict.
func (p *parser) reassignInnerVerdicts() {
	for _, test := range slices.Backward(p.tracker.listUnfinished()) {
		if test.innerVerdict != nil {
			p.current = test
			p.tracker.end(test)
			p.send(p.attribute(*test.innerVerdict))
		}
	}
}

// cutName divides what follows the first word of a frame into the test's name
// and the rest. Only testing.RunTests lets a name have spaces.
func cutName(word, text string) (name, rest string) {
	switch word {
	case "ATTR", "ARTIFACTS":
		name, rest, _ = strings.Cut(text, " ")
		return name, rest
	case "PASS:", "FAIL:", "SKIP:":
		if i := strings.LastIndex(text, " ("); i >= 0 {
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

func (p *parser) flushPending() {
	if e := p.pending; e != nil {
		p.pending = nil
		p.send(*e)
		p.current = nil
	}
}

// attribute returns e as an event of the current test.
func (p *parser) attribute(e Event) Event {
	if t := p.current; t != nil {
		e.Test, e.Serial, e.TopSerial, e.Inner = t.Name, t.Serial, t.TopSerial, t.inner
	}
	return e
}

func (p *parser) emitFrame(line string) {
	p.send(p.attribute(Event{Action: Output, Output: line, Frame: true, OutputType: "frame"}))
}

// emitText emits a test's own output.
func (p *parser) emitText(line []byte) {
	e := p.attribute(Event{Action: Output})
	if p.inError {
		e.OutputType = "error-continue"
	}
	if !bytes.ContainsAny(line, "\x0e\x0f\x1b") {
		e.Output = string(line)
		p.send(e)
		return
	}
	plain := make([]byte, 0, len(line))
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == markErrorBegin:
			p.inError, e.OutputType = true, "error"
			p.current.markFailed()
		case c == markErrorEnd:
			p.inError = false
		case c == markEscape && i+1 < len(line) && strings.IndexByte("\x0e\x0f\x16\x1b", line[i+1]) >= 0:
			i++
			plain = append(plain, line[i])
		default: // a lone escape did not come through package testing: it starts a color
			plain = append(plain, c)
		}
	}
	if e.Output = string(plain); e.Output != "" {
		p.send(e)
	}
}

func (p *parser) send(e Event) {
	e.Time, e.Package, e.Interrupted = p.now, p.pkg, p.interrupted
	p.emit(e)
}
