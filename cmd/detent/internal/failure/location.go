package failure

import (
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// sourceLocation matches the start of a line from t.Log, the compiler or a stack.
var sourceLocation = lazyregexp.MustCompile(`^\s*(\S+\.go):(\d+)(:| \+0x)`)

// ParseLocation returns the source location at the start of a line from t.Log,
// Ginkgo, the compiler or a stack.
func ParseLocation(text string) (file string, line int, ok bool) {
	match := sourceLocation.FindStringSubmatch(text)
	if file, lineNumber, ok := parseGinkgoLocation(text); ok {
		match = []string{text, file, lineNumber}
	}
	if match == nil {
		return "", 0, false
	}
	line, err := strconv.Atoi(match[2])
	return match[1], line, err == nil
}

// FindHeadline returns the line that best summarizes any failed output, a
// compiler's included: a panic, or else the last line that starts with a source
// location, or else the first line. It is truncated, so redact output first.
func FindHeadline(output string) string {
	for line, following := range scanLines(strings.NewReader(output)) {
		if f, ok := recognizeGinkgo(line, following, Options{}); ok {
			return truncate(f.String())
		}
	}
	var headline string
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if isPanicHeader(line) {
			return truncate(line)
		}
		if match := sourceLocation.FindStringSubmatch(line); headline == "" || match != nil && match[3] == ":" || isGinkgoVerdict(line) {
			headline = line
		}
	}
	return truncate(headline)
}
