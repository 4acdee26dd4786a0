package cilog

import (
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A spec is a failed Ginkgo spec.
type spec struct {
	text    string
	message Message
	elapsed time.Duration
	owner   *testRun // the test that was running, if the log is verbose
}

var (
	// specHeader matches the first line of a failure in Ginkgo 2 or 1, or of their summary.
	specHeader  = lazyregexp.MustCompile(`^(?:[•+]!? (?:\[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED)\]|Failure|Panic).*?(?:\[([\d.]+) seconds\])?|Summarizing \d+ Failures?:)\s*$`)
	summarySpec = lazyregexp.MustCompile(`(?m)^\s*\[(?:FAIL|PANICKED!|TIMEDOUT|INTERRUPTED|Fail|Panic!|Timeout\.*)\] (.*)\n\s*(\S.*\.go:\d+)`)
	nodeMarker  = lazyregexp.MustCompile(`\[(?:It|TOP-LEVEL|(?:Just)?(?:Before|After)(?:Each|All)|DeferCleanup[^\]]*)\]`)
	siteLine    = lazyregexp.MustCompile(`^\s*(?:\[\w+\] )?(\S.*\.go:\d+)\s*$`)
)

func isSpecHeader(text string) bool {
	return (strings.HasPrefix(text, "•") || strings.HasPrefix(text, "+") || strings.HasPrefix(text, "Summarizing")) && specHeader.MatchString(text)
}

// isGinkgoStatus reports whether a label in brackets is Ginkgo's, and not a prefix of the CI system.
func isGinkgoStatus(label string) bool {
	return slices.Contains([]string{"FAIL", "FAILED", "PANICKED", "PANICKED!", "TIMEDOUT", "INTERRUPTED", "Fail", "Panic!", "It"}, label)
}

func cleanSpecText(text string) string {
	return clipText(strings.Join(strings.Fields(nodeMarker.ReplaceAllString(text, "")), " "))
}

// addSpecs parses the report of one spec, or the summary of all.
func (s *stream) addSpecs(report string, owner *testRun) {
	header, body, _ := strings.Cut(report, "\n")
	if strings.HasPrefix(header, "Summarizing") {
		for _, match := range summarySpec.FindAllStringSubmatch(body, maxFailures) {
			s.addSpec(spec{cleanSpecText(match[1]), parseMessage("", ""), unknownElapsed, owner})
		}
		return
	}
	hierarchy, details, _ := strings.Cut(body, "\n\n")
	texts := slices.DeleteFunc(strings.Split(hierarchy, "\n"), siteLine.MatchString)
	elapsed := unknownElapsed
	if match := specHeader.FindStringSubmatch(header); match != nil {
		elapsed = parseElapsed(match[1])
	}
	s.addSpec(spec{cleanSpecText(strings.Join(texts, " ")), parseSpecFailure(details, s.pkg.Path), elapsed, owner})
}

// parseSpecFailure parses what follows a spec's name. Ginkgo 1 prints the message and then its site.
func parseSpecFailure(details, pkg string) Message {
	m := parseMessage(details, pkg)
	if lines := strings.Split(details, "\n"); m.isPlaceholder() && slices.ContainsFunc(lines, siteLine.MatchString) {
		site := siteLine.FindStringSubmatch(lines[slices.IndexFunc(lines, siteLine.MatchString)])[1]
		m.Report.Failure = failure.Failure{Sites: []string{clipText(site)}, Message: clipText(strings.TrimSpace(lines[0]))}
	}
	m.IsCertain = !m.isPlaceholder()
	return m
}

func (s *stream) addSpec(added spec) {
	if len(s.specs) < maxFailures && added.text != "" {
		s.specs = append(s.specs, added)
	}
}

// findSuiteTest returns the test that called RunSpecs, or nil. Without -v, that is a failed one with no output.
func (s *stream) findSuiteTest() *testRun {
	if owner := s.specs[0].owner; owner != nil && slices.Contains(s.order, owner.name) {
		return owner
	}
	index := slices.IndexFunc(s.failed, func(t *testRun) bool { return len(t.output.entries) == 0 && !strings.Contains(t.name, "/") })
	if index < 0 {
		return nil
	}
	return s.failed[index]
}

func (s *stream) addSpecFailures() {
	for _, failed := range s.specs {
		suite := s.findSuiteTest()
		if suite == nil {
			suite = new(testRun)
		}
		f := s.newFailure(suite, []Message{failed.message})
		f.Spec, f.Elapsed = failed.text, failed.elapsed
		s.log.addFailure(f)
	}
}
