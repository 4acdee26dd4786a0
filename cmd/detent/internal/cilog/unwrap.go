package cilog

import (
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A line is one line of a log without what the CI system added.
type line struct {
	text string
	// source identifies the job or container that printed it, in a log that has several.
	source string
	// timestamp is in RFC 3339 form, or empty.
	timestamp string
}

var (
	// terminalCode matches Jenkins's hidden notes, Buildkite's timestamps, titles and links, and
	// colors. The GitHub CLI prints the escape character as ^[.
	terminalCode = lazyregexp.MustCompile(`\x1b\[8mha:.*?\x1b\[0m|\x1b[_\]][^\a\x1b]*(?:\a|\x1b\\)|(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]`)
	// gitLabStream follows a timestamp.
	gitLabStream = lazyregexp.MustCompile(`^[0-9a-f]{2}[OE][ +]`)
	// labelPrefix matches a time of day, a workflow command, a BuildKit step, and a
	// label in brackets from Jenkins, act or kubectl, which is its submatch.
	labelPrefix   = lazyregexp.MustCompile(`^(?:\[?\d\d:\d\d:\d\d(?:\.\d+)?\]? |##\[\w+\]|#\d+ \d+\.\d+ |\[([^\]]+)\](?: +\|)?(?: |$))`)
	composePrefix = lazyregexp.MustCompile(`^([\w.-]+) +\|(?: |$)`)
	// annotated matches a line of t.Log as GitHub's web page shows it.
	annotated = lazyregexp.MustCompile(`^Error: +\S+\.go:\d+: `)
)

// unwrap removes colors, and any combination of prefixes, from one line without its line ending.
func unwrap(text string) (l line) {
	if strings.Contains(text, "\x1b") || strings.Contains(text, "^[[") {
		text = terminalCode.ReplaceAllString(text, "")
	}
	text = strings.ReplaceAll(text, "\u00a0", " ")    // from a log that was copied out of a web page
	if job, rest, ok := strings.Cut(text, "\t"); ok { // gh run view --log: job, step, timestamp
		_, rest, _ = strings.Cut(rest, "\t")
		rest = strings.TrimPrefix(rest, byteOrderMark)
		if timestamp, _ := cutTimestamp(rest); timestamp != "" && job != "" && job[0] != ' ' && job[0] != '{' {
			l.source, text = job, rest
		}
	}
	text = strings.TrimPrefix(text, byteOrderMark) // logs that were concatenated have several
	const maxPrefixes = 6
	for range maxPrefixes {
		rest := l.cutPrefix(text)
		if len(rest) == len(text) {
			break
		}
		text = rest
	}
	if _, visible, ok := strings.CutLast(text, "\r"); ok { // a progress line, or a GitLab section marker
		text = visible
	}
	l.text = strings.TrimRight(text, " ")
	return l
}

const byteOrderMark = "\ufeff"

// cutPrefix returns text without its first prefix, which it records in l.
// The checks before each pattern keep ordinary lines fast.
func (l *line) cutPrefix(text string) string {
	if text == "" || text[0] == ' ' || text[0] == '\t' || text[0] == '{' {
		return text
	}
	if timestamp, rest := cutTimestamp(text); timestamp != "" {
		if l.timestamp == "" {
			l.timestamp = timestamp
		}
		if len(rest) >= 4 && (rest[2] == 'O' || rest[2] == 'E') && gitLabStream.MatchString(rest) {
			return rest[4:]
		}
		return rest
	}
	var match []string
	switch {
	case text[0] == '[' || text[0] == '#' || len(text) > 8 && text[2] == ':':
		match = labelPrefix.FindStringSubmatch(text)
	case strings.HasPrefix(text, "Error: ") && annotated.MatchString(text):
		return text[len("Error: "):]
	case strings.Contains(text, " |"):
		match = composePrefix.FindStringSubmatch(text)
	}
	if match == nil || isGinkgoStatus(match[1]) {
		return text
	}
	if text[0] != '[' { // a program's own "[INFO] " must not separate its lines from the test's
		l.source += match[1]
	}
	return text[len(match[0]):]
}

// cutTimestamp cuts a date and time, possibly in brackets, and the space after it.
func cutTimestamp(text string) (timestamp, rest string) {
	const shape = "0000-00-00T00:00:00"
	body := strings.TrimPrefix(text, "[")
	if len(body) < len(shape) || body[4] != '-' || body[7] != '-' || body[10] != 'T' && body[10] != ' ' || body[13] != ':' || body[16] != ':' {
		return "", text
	}
	suffix, rest, _ := strings.Cut(body[len(shape):], " ")
	return strings.TrimSuffix(body[:len(shape)+len(suffix)], "]"), rest
}

// parseTimestamp assumes UTC if timestamp has no zone. It returns zero if timestamp is invalid.
func parseTimestamp(timestamp string) time.Time {
	timestamp = strings.Replace(timestamp, " ", "T", 1)
	parsed, err := time.Parse(time.RFC3339Nano, timestamp)
	if err != nil {
		parsed, _ = time.Parse(time.RFC3339Nano, timestamp+"Z")
	}
	return parsed
}
