package failure

import (
	"bufio"
	"io"
	"iter"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// Options holds what is known about a failed test apart from its output.
type Options struct {
	// Package is the test's import path. It separates the user's frames from
	// the standard library's under -trimpath.
	Package string
	// FailSite is the file:line of the first call of Error or Fatal, which output
	// alone cannot tell from Log. If it is empty, the last logged line is used.
	FailSite string
	// TimedOut reports that the process was killed for exceeding a timeout.
	TimedOut bool
	// ExitStatus, such as "exit status 3", is set only if the process ended during the test.
	ExitStatus string
}

// NoMessage is the Message of a failure whose output has no report.
const NoMessage = "the test failed without a message"

// Parse returns the first failure in the output of a failed test. It uses
// bounded memory, may stop before the end of r, and treats a read error as the end.
func Parse(r io.Reader, opts Options) Failure {
	last := Failure{Message: NoMessage}
	for line, following := range scanLines(r) {
		// These reports are failures beyond doubt; a logged line may not be one.
		for _, recognize := range []recognizer{recognizeEngineReport, recognizeRace, recognizeTimeout, recognizePanic, recognizeGinkgo} {
			if f, ok := recognize(line, following, opts); ok {
				return f
			}
		}
		for _, recognize := range []recognizer{recognizeExample, recognizeAssertion} {
			if f, ok := recognize(line, following, opts); ok {
				last = f
			}
		}
		if len(last.Sites) > 0 && last.Sites[0] == opts.FailSite {
			return last
		}
	}
	switch {
	case opts.FailSite != "":
		return Failure{Sites: []string{opts.FailSite}, Message: "its message was lost"}
	case opts.TimedOut:
		return Failure{Kind: Hang, Message: timeoutMessage}
	case opts.ExitStatus != "":
		return Failure{Kind: Exit, Message: "the process ended in the test: " + opts.ExitStatus}
	}
	return last
}

// A recognizer returns the failure whose report starts at line, if one does.
type recognizer func(line string, following []string, opts Options) (Failure, bool)

const (
	maxLineBytes      = 256 << 10 // a longer line is split
	maxLookaheadLines = 2000
	maxLookaheadBytes = 4 << 20
)

// midLineReport matches a report that follows output with no final newline.
var midLineReport = lazyregexp.MustCompile(`(\S)( {4,}(?:[^\s:/]+\.go:\d+|detent): |detent: (?:deadlock|leak|hung): |panic: |fatal error: )`)

// scanLines yields each line of r without its line ending, and a bounded number
// of the lines that follow it.
func scanLines(r io.Reader) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(nil, 2*maxLineBytes)
		scanner.Split(splitBoundedLines)
		var window []string
		windowBytes := 0
		for {
			for len(window) < maxLookaheadLines && windowBytes < maxLookaheadBytes && scanner.Scan() {
				text := scanner.Text()
				windowBytes += len(text)
				if strings.Contains(text, ": ") { // avoids the slow pattern on most lines
					text = midLineReport.ReplaceAllString(text, "$1\n$2")
				}
				window = append(window, strings.Split(text, "\n")...)
			}
			if len(window) == 0 || !yield(window[0], window[1:]) {
				return
			}
			windowBytes -= len(window[0])
			window = window[1:]
		}
	}
}

func splitBoundedLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if len(data) >= maxLineBytes {
		return bufio.ScanLines(data[:maxLineBytes], true)
	}
	return bufio.ScanLines(data, atEOF)
}
