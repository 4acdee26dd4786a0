package failure

import (
	"cmp"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

var (
	logLine       = lazyregexp.MustCompile(`^ {4,}([^\s:/]+\.go:\d+): ?(.*)`)
	parentFailNow = lazyregexp.MustCompile(`^    \S*testing\.go:\d+: .*: subtest may have called FailNow on a parent test\n?$`)
)

// recognizeAssertion recognizes a message from t.Error, t.Fatal or t.Log.
func recognizeAssertion(line string, following []string, _ Options) (Failure, bool) {
	match := logLine.FindStringSubmatch(line)
	if match == nil {
		return Failure{}, false
	}
	f := Failure{Sites: []string{match[1]}, Message: strings.TrimSpace(match[2])}
	if f.Message != "" {
		return f, true
	}
	// Assertion libraries leave the first line empty, and t.Log indents the others.
	for i, line := range following {
		if !strings.HasPrefix(line, "        ") {
			break
		}
		if message, detail, ok := parseTestifyError(line, following[i+1:]); ok {
			f.Message, f.Detail = message, detail
			break
		}
		f.Message = cmp.Or(f.Message, strings.TrimSpace(line))
	}
	return f, true
}

// IsParentFailNow reports whether line is package testing's message that a
// subtest called FailNow on its parent.
func IsParentFailNow(line string) bool {
	return strings.Contains(line, " on a parent test") && parentFailNow.MatchString(line)
}
