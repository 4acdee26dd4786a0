package cilog

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

type junitCase struct {
	Name      string        `xml:"name,attr"`
	Class     string        `xml:"classname,attr"`
	Time      string        `xml:"time,attr"`
	Skipped   *struct{}     `xml:"skipped"`
	Failures  []junitDetail `xml:"failure"`
	Errors    []junitDetail `xml:"error"`
	SystemOut string        `xml:"system-out"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// maxElementBytes bounds one test case, which encoding/xml holds in memory.
const maxElementBytes = 16 << 20

var (
	// repetitionSuffix distinguishes the cases of one test in detent's files.
	repetitionSuffix = lazyregexp.MustCompile(` \(\d+\)$`)
	// xmlColor is a color code whose escape character was replaced, as XML forbids it.
	xmlColor = lazyregexp.MustCompile(`\x{FFFD}\[[0-9;]*m`)
)

func readJUnit(log *Log, r *bufio.Reader) error {
	limited := &io.LimitedReader{R: r}
	decoder := xml.NewDecoder(limited)
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // Read has decoded it
	s := &stream{log: log, usage: new(usage)}
	defer s.endPackage()
	var suite string
	for {
		limited.N = maxElementBytes
		token, err := decoder.Token()
		if start, ok := token.(xml.StartElement); ok {
			switch start.Name.Local {
			case "testsuite":
				s.endPackage()
				suite, s.timestamp = getAttribute(start, "name"), getAttribute(start, "timestamp")
				log.Started = cmp.Or(log.Started, parseTimestamp(s.timestamp))
			case "testcase":
				var c junitCase
				err = decoder.DecodeElement(&c, &start)
				s.addCase(c, suite)
			}
		}
		syntax, isSyntax := errors.AsType[*xml.SyntaxError](err)
		switch {
		case err == nil:
		case limited.N <= 0:
			return fmt.Errorf("an element of the JUnit file exceeds the limit of %d MiB", maxElementBytes>>20)
		case errors.Is(err, io.EOF), isSyntax && strings.HasPrefix(syntax.Msg, "unexpected EOF"):
			return nil
		default:
			return fmt.Errorf("the JUnit file is invalid: %w", err)
		}
	}
}

func getAttribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

func (s *stream) addCase(c junitCase, suite string) {
	details := append(c.Failures, c.Errors...)
	var text string
	for _, detail := range details {
		text += cmp.Or(strings.TrimRight(detail.Text, " \t\n"), c.SystemOut, detail.Message) + "\n"
	}
	text = xmlColor.ReplaceAllString(text, "")
	if specText, ok := strings.CutPrefix(c.Name, "[It] "); ok { // Ginkgo's own file, in which a suite is no package
		if details != nil {
			s.addSpec(spec{text: cleanSpecText(specText), message: parseSpecFailure(text, ""), elapsed: parseElapsed(c.Time)})
		}
		return
	}
	if pkg := cmp.Or(suite, c.Class); !strings.Contains(pkg, " ") {
		s.pkg.Path = clipText(pkg)
	}
	name, status := repetitionSuffix.ReplaceAllString(c.Name, ""), "PASS"
	switch {
	case details != nil:
		status = "FAIL"
	case c.Skipped != nil:
		status = "SKIP"
	}
	if name == "TestMain" || strings.ContainsAny(name[:min(len(name), 1)], "([") { // a failure of the package
		name = ""
	}
	s.addTest(name, status, parseElapsed(c.Time), text)
}
