package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/results"
)

var junitFormat = format{flag: "junitfile", usage: "write JUnit XML to `file`", write: writeJUnit}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitCounts struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped   int         `xml:"skipped,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
	Output    string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Time    string       `xml:"time,attr"`
	Skipped *junitDetail `xml:"skipped"`
	Error   *junitDetail `xml:"error"`
	Failure *junitDetail `xml:"failure"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit writes the run as JUnit XML: a suite for each package, and a case for
// each test, each subtest and each failure of the package itself. A test that
// did not run is a skipped case that says so.
func writeJUnit(w io.Writer, page *page) error {
	run := page.Run
	all := junitSuites{junitCounts: junitCounts{Time: junitTime(run.Elapsed)}}
	add := func(p *results.Package) {
		s := newJUnitSuite(p)
		s.Timestamp = run.Started.UTC().Format("2006-01-02T15:04:05")
		all.Tests, all.Failures, all.Errors = all.Tests+s.Tests, all.Failures+s.Failures, all.Errors+s.Errors
		all.Suites = append(all.Suites, s)
	}
	for _, p := range run.Packages {
		p = withQuarantined(p, run.Quarantined)
		if len(p.Tests)+len(p.Errors) > 0 {
			add(p)
		}
	}
	whole := &results.Package{Path: "detent"}
	for _, problem := range run.Problems {
		whole.Errors = append(whole.Errors, &results.Failure{Cause: problem})
	}
	if run.Interrupted {
		whole.Errors = append(whole.Errors, &results.Failure{Cause: "the run was interrupted"})
	}
	if len(whole.Errors) > 0 {
		add(whole)
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "\t")
	if err := encoder.Encode(all); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// withQuarantined returns a copy of p in which its quarantined tests are ones that did not run.
func withQuarantined(p *results.Package, all []results.Quarantined) *results.Package {
	with := *p
	with.Tests = slices.Clip(p.Tests)
	for _, q := range all {
		if q.Package == p.ImportPath() {
			with.Tests = append(with.Tests, &results.Test{Name: q.Test, Status: results.NotRun, Failure: &results.Failure{Cause: "in quarantine: " + q.Reason}})
		}
	}
	return &with
}

func newJUnitSuite(p *results.Package) junitSuite {
	s := junitSuite{Name: Plain(p.Path), Output: Plain(indent(p.Output, "") + strings.Join(p.Warnings, "\n"))}
	s.Time = junitTime(p.Elapsed)
	// GitLab shows only the first of the cases that share a name.
	uses := make(map[string]int)
	newCase := func(name string, elapsed results.Seconds) junitCase {
		if uses[name]++; uses[name] > 1 {
			name = fmt.Sprintf("%s (%d)", name, uses[name])
		}
		return junitCase{Class: s.Name, Name: Plain(name), Time: junitTime(elapsed)}
	}
	for _, e := range p.Errors {
		c := newCase("(package)", 0)
		c.Error = junitFailure(*e)
		s.Errors++
		s.Cases = append(s.Cases, c)
	}
	for _, top := range p.Tests {
		for t := range top.All() {
			c, f := newCase(t.Name, t.Elapsed), t.Details()
			switch t.Status {
			case results.Failed:
				f.Rerun = top.Details().Rerun
				c.Failure = junitFailure(f)
				s.Failures++
			case results.Skipped:
				c.Skipped = &junitDetail{Message: Headline(f.Output)}
				s.Skipped++
			case results.NotRun:
				c.Skipped = &junitDetail{Message: "not run: " + Plain(f.Cause)}
				s.Skipped++
			case results.Passed:
			}
			s.Cases = append(s.Cases, c)
		}
	}
	s.Tests = len(s.Cases)
	return s
}

func junitFailure(f results.Failure) *junitDetail {
	text := indent(f.Output, "") + indent(f.Cause, "detent: ") + indent(f.Rerun, "rerun: ")
	return &junitDetail{Message: cmp.Or(Plain(f.Cause), Headline(f.Output), "failed"), Text: Plain(text)}
}

func junitTime(s results.Seconds) string { return strconv.FormatFloat(float64(s), 'f', 3, 64) }
