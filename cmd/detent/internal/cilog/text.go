package cilog

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A textReader distributes the lines of a log among streams.
type textReader struct {
	log     *Log
	streams map[streamKey]*stream
	usage   usage
	// lastLine counts from 1, and orders the streams that the log leaves open.
	lastLine int
}

// A streamKey has a package only for go test -json, which interleaves packages.
type streamKey struct{ source, pkg string }

func readText(log *Log, r *bufio.Reader) error {
	reader := &textReader{log: log, streams: make(map[streamKey]*stream)}
	for {
		data, err := r.ReadSlice('\n')
		text := strings.TrimRight(string(data), "\r\n")
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.ReadSlice('\n')
		}
		reader.addLine(unwrap(text))
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return err
		}
	}
	for _, s := range slices.SortedFunc(maps.Values(reader.streams), func(a, b *stream) int { return a.firstLine - b.firstLine }) {
		s.endPackage()
	}
	return nil
}

func (r *textReader) addLine(l line) {
	r.lastLine++
	if r.log.Started.IsZero() && l.timestamp != "" {
		r.log.Started = parseTimestamp(l.timestamp)
	}
	if text := strings.TrimLeft(l.text, " "); strings.HasPrefix(text, `{"`) && r.addEvent(l.source, text) {
		return
	}
	if s := r.getStream(streamKey{source: l.source}); s != nil {
		s.timestamp = l.timestamp
		s.addText(l.text)
	}
}

// getStream returns nil if there are too many streams.
func (r *textReader) getStream(key streamKey) *stream {
	s := r.streams[key]
	if s != nil {
		return s
	}
	if len(r.streams) == maxStreams {
		maps.DeleteFunc(r.streams, func(_ streamKey, s *stream) bool { return s.isIdle() })
	}
	if len(r.streams) < maxStreams && len(key.source)+len(key.pkg) <= maxNameBytes {
		s = &stream{log: r.log, usage: &r.usage, firstLine: r.lastLine}
		s.pkg.Path = strings.Clone(key.pkg)
		r.streams[streamKey{strings.Clone(key.source), s.pkg.Path}] = s
	}
	return s
}

var (
	// verdictLine may follow output that lacks a final newline.
	verdictLine = lazyregexp.MustCompile(`--- (PASS|FAIL|SKIP): (\S+|the package)(?: \((\S+)(?: seconds)?\))?\s*$`)
	packageLine = lazyregexp.MustCompile(`^(ok|FAIL)\s+([\w.~+/-]+)\s+(\d[\d.]*s|\(cached\)|\[\w+ failed\])`)
	// summaryLine starts a section of gotestsum's summary or, without a test, of detent's.
	summaryLine = lazyregexp.MustCompile(`^=== (FAIL|SKIP): ([\w.~+/-]*)(?: (\S+)(?: \(re-run \d+\))? \((\S+)\)| +)?$`)
	// gotestsumLine is a verdict in gotestsum's format "testname".
	gotestsumLine = lazyregexp.MustCompile(`^(PASS|FAIL|SKIP) ([\w.~+/-]*?)\.((?:Test|Example|Fuzz)\S*)(?: \(re-run \d+\))? \((\S+)\)$`)
	bazelLine     = lazyregexp.MustCompile(`^={20} Test output for |^={80}$`)
	commitLine    = lazyregexp.MustCompile(`^(?:HEAD is now at |Checking out (?:Revision )?|')?([0-9a-f]{7,40})(?:$|[ '])`)
	raceCommand   = lazyregexp.MustCompile(`\b(?:go test|gotestsum|ginkgo|detent test)\b.* --?race\b`)
)

// addText adds a line of plain or verbose output.
func (s *stream) addText(text string) {
	text = strings.TrimPrefix(text, s.margin)
	trimmed := strings.TrimLeft(text, " \t\x16")
	indent := text[:len(text)-len(trimmed)]
	switch {
	case strings.HasPrefix(trimmed, "=== ") && s.addHeader(trimmed, indent):
	case strings.Contains(trimmed, "--- ") && s.addVerdict(trimmed, indent):
	case (strings.HasPrefix(trimmed, "ok") || strings.HasPrefix(trimmed, "FAIL") || strings.HasPrefix(trimmed, "PASS") || strings.HasPrefix(trimmed, "SKIP")) &&
		s.acceptMargin(indent, false) && s.addResult(trimmed):
	case strings.HasPrefix(text, "====================") && bazelLine.MatchString(text):
		s.endPackage()
	default:
		// Without -v, a test's output continues after that of its subtests.
		for s.current != nil && s.current.parent != nil && s.current.verdictIndent > 0 && indent != "" && len(indent) <= s.current.verdictIndent && isLogLine(trimmed) {
			s.current = s.current.parent
		}
		s.addOutput(text, false)
	}
}

// acceptMargin reports whether a line that go test prints in column 0 can have this indent. That
// is so if the whole log is indented, but not if a test logs the output of another go test.
func (s *stream) acceptMargin(indent string, remember bool) bool {
	if len(indent) >= 4 && s.current != nil {
		return false
	}
	if remember && indent != "" && len(s.margin) < maxNameBytes {
		s.margin += strings.Trim(indent, "\x16")
	}
	return true
}

func (s *stream) addHeader(text, indent string) bool {
	if !s.acceptMargin(indent, true) {
		return false
	}
	action, name, _ := strings.Cut(text[len("=== "):], " ")
	switch name = strings.TrimSpace(name); action {
	case "RUN":
		s.startTest(name)
	case "CONT", "NAME":
		s.resumeTest(name)
	case "PAUSE":
		s.pauseTest(name)
	default:
		return s.addSummaryHeader(text)
	}
	return true
}

func (s *stream) addSummaryHeader(text string) bool {
	match := summaryLine.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	s.endPackage()
	s.pkg.Path, s.isSummary = strings.Clone(match[2]), true
	if match[3] != "" {
		s.endTest(match[3], match[1], parseElapsed(match[4]))
	}
	return true
}

func (s *stream) addVerdict(text, indent string) bool {
	match := verdictLine.FindStringSubmatch(text[strings.LastIndex(text, "--- "):])
	if match == nil {
		return false
	}
	status, name := match[1], match[2]
	if name == "the package" { // from detent test
		s.current = nil
		return true
	}
	top, _, isSubtest := strings.Cut(name, "/")
	isAtStart := len(match[0]) == len(text)
	isLogged := isSubtest && len(indent) >= 8 && s.current != nil && s.current.topLevel() != top
	if isLogged || !isSubtest && !s.acceptMargin(indent, isAtStart) || !isAtStart && indent != "" {
		return false
	}
	s.endTest(name, status, parseElapsed(match[3]))
	if isSubtest && s.current != nil {
		s.current.verdictIndent = len(indent)
	}
	return true
}

func (s *stream) addResult(text string) bool {
	if match := packageLine.FindStringSubmatch(text); match != nil {
		if s.isSummary && !isPathSuffix(match[2], s.pkg.Path) {
			s.endPackage()
		}
		s.pkg.Path, s.pkg.Failed = strings.Clone(match[2]), match[1] == "FAIL"
		s.pkg.Cached, s.pkg.BuildFailed = match[3] == "(cached)", match[3][0] == '['
		s.endPackage()
		return true
	}
	match := gotestsumLine.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	if s.tests[match[3]] == nil {
		s.endTest(match[3], match[1], parseElapsed(match[4]))
	}
	s.pkg.Path = strings.Clone(match[2])
	s.endPackage()
	return true
}

// addHint records what a line outside any test says about the run.
func (s *stream) addHint(text string) {
	if seed, ok := strings.CutPrefix(text, "-test.shuffle "); ok {
		if parsed, err := strconv.ParseInt(seed, 10, 64); err == nil {
			s.shuffleSeed = &parsed
		}
	}
	if !s.log.Race && strings.Contains(text, "-race") {
		s.log.Race = raceCommand.MatchString(text)
	}
	const hashLength = 40 // actions/checkout prints the hash alone, in quotes or not
	if s.log.Commit == "" && (len(strings.Trim(text, "'")) == hashLength || strings.HasPrefix(text, "HEAD is") || strings.HasPrefix(text, "Checking out")) {
		if match := commitLine.FindStringSubmatch(text); match != nil {
			s.log.Commit = strings.Clone(match[1])
		}
	}
}

const unknownElapsed = time.Duration(-1)

// parseElapsed parses a duration, or a number of seconds.
func parseElapsed(text string) time.Duration {
	elapsed, err := time.ParseDuration(text)
	if err != nil {
		elapsed, err = time.ParseDuration(text + "s")
	}
	if err != nil || elapsed < 0 {
		return unknownElapsed
	}
	return elapsed
}
