package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/failure"
)

// harnessFunction matches the functions of the runtime and of the test harness.
var harnessFunction = regexp.MustCompile(`^(runtime[./]|testing[./]|internal/|os/signal\.|main\.main$)`)

// condenseDump shortens the dump that Go prints on SIGQUIT to the frames of the
// user's code. The raw log has the rest. Other output is returned unchanged.
func condenseDump(output string) string {
	dump := failure.ParseDump(output)
	var b strings.Builder
	hiddenCount := 0
	for _, stack := range dump.Goroutines {
		frames := slices.DeleteFunc(stack.All(), func(f failure.Frame) bool { return harnessFunction.MatchString(f.Function) })
		if len(frames) == 0 {
			hiddenCount++
			continue
		}
		fmt.Fprintln(&b, stack.Header)
		for _, frame := range frames {
			fmt.Fprintf(&b, "%s\n\t%s\n", frame.Call, frame.Site())
		}
		fmt.Fprintln(&b)
	}
	if b.Len() == 0 {
		return output
	}
	b.WriteString(indent(strings.Join(dump.Other, "\n"), ""))
	fmt.Fprintf(&b, "[Go's own frames, and %s of its own, are only in the log]\n", count(hiddenCount, "goroutine"))
	return dump.Before + b.String()
}
