package failure

import (
	"path"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

var (
	ginkgoState = lazyregexp.MustCompile(`^\s*(?:•!? |\[\w+\] )?\[(FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED)!?\] ?(.*)`)
	// ginkgoLocation matches the line that ends the message, also under -ginkgo.github-output.
	ginkgoLocation = lazyregexp.MustCompile(`^\s*(?:In \[[^]]+\] at: (.+\.go):|::error file=(.+\.go),line=)(\d+)`)
	// ginkgoSummary matches what follows a state in the timeline and in the report of an attempt that was retried.
	ginkgoSummary = lazyregexp.MustCompile(`^(in \[[^]]+\] - |Failure recorded during attempt \d+:)`)
	// ginkgoDuration follows the state in a report's heading. Before Ginkgo 2.5 the message does not repeat the state.
	ginkgoDuration  = lazyregexp.MustCompile(`^\[[\d.]+ seconds\]`)
	runtimeFunction = lazyregexp.MustCompile(`^(panic\(|(internal/)?runtime[./])`)
	gomegaAddress   = lazyregexp.MustCompile(` \| 0x[0-9a-f]+>`)
	colorCode       = lazyregexp.MustCompile("\x1b\\[[0-9;]*m")
)

// recognizeGinkgo recognizes Ginkgo 2's report of a failed node: its state and
// message, which is usually Gomega's, and then its location.
func recognizeGinkgo(line string, following []string, _ Options) (Failure, bool) {
	if !strings.Contains(line, "ED") {
		return Failure{}, false // avoids the slow patterns on most lines
	}
	header := ginkgoState.FindStringSubmatch(removeColors(line))
	if header == nil || ginkgoSummary.MatchString(header[2]) {
		return Failure{}, false
	}
	lines := []string{header[2]}
	for i, line := range following {
		line = removeColors(line)
		if ginkgoState.MatchString(line) {
			break // header was a heading
		}
		file, lineNumber, ok := parseGinkgoLocation(line)
		if !ok {
			lines = append(lines, line)
			if strings.TrimSpace(line) == "" && ginkgoDuration.MatchString(header[2]) {
				lines = nil
			}
			continue
		}
		if header[1] == "PANICKED" {
			return parseGinkgoPanic(file+":"+lineNumber, following[i+1:]), true
		}
		f := Failure{Sites: []string{path.Base(file) + ":" + lineNumber}}
		f.Message, f.Detail = parseGomegaMessage(lines)
		return f, true
	}
	return Failure{}, false
}

// isGinkgoVerdict reports whether line is the one that counts the specs of a failed suite.
func isGinkgoVerdict(line string) bool { return strings.HasPrefix(line, "FAIL! -") }

func removeColors(line string) string { return colorCode.ReplaceAllString(line, "") }

func parseGinkgoLocation(line string) (file, lineNumber string, ok bool) {
	match := ginkgoLocation.FindStringSubmatch(line)
	if match == nil {
		return "", "", false
	}
	return match[1] + match[2], match[3], true
}

// parseGinkgoPanic parses the value and the stack that follow a panic's location,
// which is in the runtime for a runtime error.
func parseGinkgoPanic(site string, following []string) Failure {
	f := Failure{Kind: Panic, Sites: []string{site}, Message: "panic:"}
	following = slices.Clone(following[:min(len(following), 100)])
	for i, line := range following {
		following[i] = strings.TrimSpace(removeColors(line))
	}
	if i := slices.IndexFunc(following, func(line string) bool { return line != "" }); i >= 0 {
		f.Message += " " + following[i]
	}
	start := slices.Index(following, "Full Stack Trace")
	for i := start + 1; start >= 0 && i+1 < len(following) && following[i] != ""; i += 2 {
		if !runtimeFunction.MatchString(following[i]) {
			f.Sites[0], _, _ = strings.Cut(following[i+1], " +0x")
			break
		}
	}
	return f
}

// parseGomegaMessage returns the first line of a message, and the others joined.
// Gomega spreads one sentence over several lines: "Expected", a value, "to equal", a value.
func parseGomegaMessage(lines []string) (message, detail string) {
	text := gomegaAddress.ReplaceAllString(strings.TrimSpace(strings.Join(lines, "\n")), ">")
	message, detail, _ = strings.Cut(text, "\n")
	return message, truncate(strings.Join(strings.Fields(detail), " "))
}
