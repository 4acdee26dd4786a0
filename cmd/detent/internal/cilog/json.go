package cilog

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"time"
)

// An event is one line of go test -json.
type event struct {
	Time, Action, Package, Test string
	Output, OutputType          string
	FailedBuild                 string
	Elapsed                     float64
}

// addEvent reports whether text is an event.
func (r *textReader) addEvent(source, text string) bool {
	var e event
	if json.Unmarshal([]byte(text), &e, jsontext.AllowInvalidUTF8(true)) != nil || e.Action == "" {
		return false
	}
	if r.log.Started.IsZero() {
		r.log.Started = parseTimestamp(e.Time)
	}
	s := r.getStream(streamKey{source, e.Package})
	if s == nil || strings.HasPrefix(e.Action, "build-") {
		return true
	}
	s.timestamp = e.Time
	switch e.Action {
	case "run":
		s.startTest(e.Test)
	case "pause":
		s.pauseTest(e.Test)
	case "cont":
		s.resumeTest(e.Test)
	case "output":
		s.addOutputEvent(e)
	case "pass", "fail", "skip":
		if e.Test != "" {
			s.endTest(e.Test, strings.ToUpper(e.Action), time.Duration(e.Elapsed*float64(time.Second)))
			break
		}
		s.pkg.Failed, s.pkg.BuildFailed = e.Action == "fail", e.FailedBuild != ""
		s.endPackage()
		delete(r.streams, streamKey{source, e.Package})
	}
	return true
}

// addOutputEvent joins the events into which test2json splits a long line.
func (s *stream) addOutputEvent(e event) {
	for part := range strings.Lines(e.Output) {
		if len(s.partialLine) < maxMessageBytes {
			s.partialLine += part
		}
		if !strings.HasSuffix(part, "\n") {
			return
		}
		text := strings.TrimRight(s.partialLine, "\r\n")
		s.partialLine = ""
		if strings.Contains(text, "\x1b") {
			text = terminalCode.ReplaceAllString(text, "")
		}
		if trimmed := strings.TrimLeft(text, " "); strings.HasPrefix(text, "=== ") || strings.HasPrefix(trimmed, "--- ") && verdictLine.MatchString(trimmed) {
			continue
		}
		s.pkg.Cached = s.pkg.Cached || e.Test == "" && strings.HasPrefix(text, "ok") && strings.Contains(text, "(cached)")
		s.current = s.getTest(e.Test)
		s.addOutput(text, e.OutputType == "error")
	}
}
