package cilog

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// Limits on what is retained of one test's output. They apply to each source line,
// so that no amount of logging displaces the line that failed.
const (
	maxEntriesPerSite = 3
	maxEntries        = 1000
	maxMessageBytes   = 16 << 10
	maxMessages       = 50
	maxTextBytes      = 1 << 10 // of a [Message]
)

// A usage counts what all streams hold.
type usage struct{ size, testCount int }

// An output holds the entries that a test wrote through package testing.
type output struct {
	entries    []entry
	siteCounts map[string]int
	// isOpen is true if indented lines continue the last entry.
	isOpen        bool
	hasRaceNotice bool
	size          int
}

// An entry is the text of one call of t.Log or t.Error, indented as go test -v does.
type entry struct {
	text    []byte
	isError bool
}

// cutSite splits a line of t.Log, without its indentation.
func cutSite(text string) (site, message string, ok bool) {
	file, rest, ok := strings.Cut(text, ".go:")
	number, message, hasColon := strings.Cut(rest, ":")
	if !ok || !hasColon || number == "" || strings.Trim(number, "0123456789") != "" || strings.ContainsAny(file, " \t") {
		return "", "", false
	}
	return text[:len(file)+len(".go:")+len(number)], message, true
}

func isLogLine(text string) bool {
	_, _, ok := cutSite(text)
	return ok
}

func (o *output) add(text string, isError bool, u *usage) {
	const overhead = 100 // of an entry and its key
	trimmed := strings.TrimLeft(text, " \t")
	site, message, ok := cutSite(trimmed)
	size := len(text) + overhead
	switch {
	case ok && strings.HasPrefix(message, " race detected during execution of test"):
		o.hasRaceNotice, o.isOpen = true, false
		return
	case ok:
		o.isOpen = o.siteCounts[site] < maxEntriesPerSite && len(o.entries) < maxEntries && u.size < maxBufferedSize
		if !o.isOpen {
			return
		}
		if o.siteCounts == nil {
			o.siteCounts = make(map[string]int)
		}
		o.siteCounts[strings.Clone(site)]++
		first := "    " + path.Base(site) + ":" + message[:min(len(message), maxMessageBytes)] // -fullpath adds directories
		o.entries = append(o.entries, entry{[]byte(first), isError})
	case o.isOpen && len(trimmed) < len(text) && len(o.entries[len(o.entries)-1].text)+len(text) < maxMessageBytes && u.size < maxBufferedSize:
		last := &o.entries[len(o.entries)-1]
		last.text = append(append(last.text, "\n        "...), strings.TrimLeft(text, " ")...)
	default:
		o.isOpen = o.isOpen && trimmed == ""
		return
	}
	o.size += size
	u.size += size
}

func (o *output) release(u *usage) {
	u.size -= o.size
	*o = output{}
}

var (
	// libraryFailure matches the formats in which assertion libraries and detent report only failures.
	libraryFailure = regexp.MustCompile(`\n\s+Error Trace:|^\s+\S+ *\n\s+(?:Expected|Timed out after|Failed after|Unexpected error)\b|^\s+\S+ (?:assertion failed|detent): `)
	testifyName    = regexp.MustCompile(`\n\s+Test:\s+(\S+)`)
)

func (e entry) isCertain() bool { return e.isError || libraryFailure.Match(e.text) }

func (o *output) hasCertainFailure() bool { return slices.ContainsFunc(o.entries, entry.isCertain) }

// findTestName returns the test that testify's report names, or "".
func (o *output) findTestName() string {
	for _, e := range o.entries {
		if match := testifyName.FindSubmatch(e.text); match != nil {
			return string(match[1])
		}
	}
	return ""
}

// parse returns the entries that may be failures. If there are too many, it drops
// first those outside test files, and then the earliest.
func (o *output) parse(pkg string) (messages []Message) {
	hasErrorMarks := slices.ContainsFunc(o.entries, func(e entry) bool { return e.isError })
	for _, e := range o.entries {
		if e.isError || !hasErrorMarks {
			m := parseMessage(string(e.text), pkg)
			m.IsCertain = m.IsCertain || e.isCertain()
			messages = append(messages, m)
		}
	}
	for _, isProtected := range []func(Message) bool{
		func(m Message) bool { return m.IsCertain || strings.Contains(m.Text, "_test.go:") },
		func(m Message) bool { return m.IsCertain },
	} {
		excess := len(messages) - maxMessages
		messages = slices.DeleteFunc(messages, func(m Message) bool {
			if excess <= 0 || isProtected(m) {
				return false
			}
			excess--
			return true
		})
	}
	return slices.Clone(messages[:min(len(messages), maxMessages)])
}

var (
	driveLetter   = lazyregexp.MustCompile(`(?m)^(\s+)[A-Za-z]:/`)
	relativeFrame = lazyregexp.MustCompile(`(?m)^([ \t]+)([^/\s]\S*\.go:\d+(?: \+0x\w+)?)$`)
)

// parseMessage parses the text of one report. The result does not retain text.
func parseMessage(text, pkg string) Message {
	// Package failure recognizes the standard library by an absolute path, which Windows and Bazel do not print.
	text = driveLetter.ReplaceAllString(text, "$1/")
	if strings.Contains(text, "GOROOT/src/") {
		text = relativeFrame.ReplaceAllString(text, "$1/$2")
	}
	f := failure.Parse(strings.NewReader(text), failure.Options{Package: pkg})
	f.Message, f.Detail = clipText(f.Message), clipText(f.Detail)
	for i, site := range f.Sites {
		f.Sites[i] = clipText(site)
	}
	report := failure.NewReport(f, text, pkg)
	return Message{Report: report, Text: clipText(text), IsCertain: f.Kind != failure.Assertion || report.IsLeak}
}

func clipText(text string) string { return strings.Clone(text[:min(len(text), maxTextBytes)]) }
