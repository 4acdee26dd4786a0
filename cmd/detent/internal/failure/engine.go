package failure

import (
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

var (
	// The engine's reports are printed directly or through t.Log.
	engineReport = lazyregexp.MustCompile(`^\s*(?:\S+\.go:\d+: )?(detent: (deadlock|leak|hung).*)`)
	engineKinds  = map[string]Kind{"deadlock": Deadlock, "leak": Leak, "hung": Hang}
	// The compiler may name the scheduler's package after the one that it was copied into.
	engineFunction = lazyregexp.MustCompile(`^(internal/detent/\w+\.|internal/runtime\.|runtime\.\(\*sim[A-Zu])`)
)

// recognizeEngineReport recognizes a deadlock, a leak or a hang that detent reported.
func recognizeEngineReport(line string, _ []string, _ Options) (Failure, bool) {
	match := engineReport.FindStringSubmatch(line)
	if match == nil {
		return Failure{}, false
	}
	return Failure{Kind: engineKinds[match[2]], Message: match[1]}, true
}

// isEngineStack reports whether the first frame below those that raise a panic
// is in the engine's scheduler.
func isEngineStack(stack Stack) bool {
	for _, frame := range stack.Frames {
		if engineFunction.MatchString(frame.Function) {
			return true
		}
		if !strings.HasPrefix(frame.Function, "runtime.") && frame.Function != "panic" {
			break
		}
	}
	return false
}

// ParseEscape parses the engine's note of an escape, such as
// "    detent: escape: a child process at x_test.go:12; waited 1.2s of real time".
// A test that logs such a line indents it differently.
func ParseEscape(line string) (description string, waited time.Duration, ok bool) {
	note, ok := strings.CutPrefix(line, "    detent: escape: ")
	if !ok {
		return "", 0, false
	}
	description, rest, _ := strings.Cut(strings.TrimSpace(note), "; waited ")
	duration, _, _ := strings.Cut(rest, " ")
	waited, _ = time.ParseDuration(duration)
	return strings.Clone(description), waited, true
}
