package cilog

import (
	"bufio"
	"io"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/results"
)

var statusWords = map[results.Status]string{results.Passed: "PASS", results.Failed: "FAIL", results.Skipped: "SKIP", results.NotRun: "SKIP"}

// readResults reads a results file of detent test, which it holds in memory.
func readResults(log *Log, r *bufio.Reader) error {
	const maxBytes = 1 << 30
	text, err := io.ReadAll(io.LimitReader(r, maxBytes))
	if err != nil {
		return err
	}
	run, err := results.Decode(text)
	if err != nil {
		return err
	}
	log.Started = run.Started
	s := &stream{log: log, usage: new(usage)}
	for _, p := range run.Packages {
		s.pkg = Package{Path: p.ImportPath(), Failed: p.Status == results.Failed, Cached: p.Cached, BuildFailed: p.Remark == results.BuildFailed}
		s.shuffleSeed = run.Shuffle
		for _, top := range p.Tests {
			s.timestamp = top.Details().Started.Add(top.Wall.Duration()).Format(time.RFC3339Nano)
			for t := range top.All() {
				s.addTest(t.Name, statusWords[t.Status], t.Elapsed.Duration(), t.Details().Output)
			}
		}
		for _, e := range p.Errors {
			s.addTest("", "FAIL", unknownElapsed, e.Output)
		}
		s.endPackage()
	}
	return nil
}

// addTest adds a test from a format that holds its output in one piece. name is empty for the package itself.
func (s *stream) addTest(name, status string, elapsed time.Duration, output string) {
	s.current = nil
	if name != "" {
		s.startTest(name)
		s.endTest(name, status, elapsed)
	}
	if status != "FAIL" {
		return
	}
	s.pkg.Failed = true
	for text := range strings.Lines(output) {
		s.addOutput(terminalCode.ReplaceAllString(strings.TrimRight(text, "\r\n"), ""), false)
	}
	if s.block != nil && s.block.kind == crashBlock {
		s.block.isAttributed = s.block.owner != nil
		s.attributeCrash(s.block.text.String(), nil)
	}
	s.endBlock()
}
