package failure

import (
	"io"
	"strings"
	"time"
)

const (
	timeoutPrefix  = "panic: test timed out after "
	timeoutMessage = "the test did not end in time"
)

// recognizeTimeout recognizes the expiry of -timeout, and the SIGQUIT that ends a hung process.
func recognizeTimeout(line string, _ []string, _ Options) (Failure, bool) {
	ok := strings.HasPrefix(line, "panic: test timed out") || strings.HasPrefix(line, "SIGQUIT: ")
	return Failure{Kind: Hang, Message: timeoutMessage}, ok
}

// FindTimeout returns the shortest -timeout that the output in r reports as
// expired. A test can print the same text, so compare it with the elapsed time.
func FindTimeout(r io.Reader) (timeout time.Duration, found bool) {
	for line := range scanLines(r) {
		if text, ok := strings.CutPrefix(line, timeoutPrefix); ok {
			if parsed, err := time.ParseDuration(text); err == nil && (!found || parsed < timeout) {
				timeout, found = parsed, true
			}
		}
	}
	return timeout, found
}
