package bubble

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/internal/stacks"
)

const (
	// lookEvery is how often the watchdog looks at a bubble that is over its limit.
	lookEvery = time.Second

	// maxUnanswered is the number of probes that a busy bubble may leave unanswered.
	maxUnanswered = 5
)

// watch waits for the bubble's result, and reports whether it came late. It
// touches the bubble only once the limit has passed, which keeps a passing run
// inside the engine's simulation.
func (s *Scheduler) watch(done <-chan any) (panicked any, late bool) {
	if s.limit == 0 {
		return <-done, false
	}
	timer := time.NewTimer(s.limit)
	defer timer.Stop()
	select {
	case panicked = <-done:
		return panicked, false
	case <-timer.C:
	}
	if underDebugger() {
		return <-done, false
	}

	atLimit := s.survey()
	s.expired.Store(true)
	for unanswered := 0; ; {
		timer.Reset(lookEvery)
		select {
		case panicked = <-done:
			s.reportLate(atLimit)
			return panicked, true
		case <-timer.C:
		}
		if !s.expired.Swap(true) {
			unanswered = 0
			continue
		}
		unanswered++
		now := s.survey()
		// If all are durably blocked, the clock is moving and the supervisor's turn will come.
		holdsClock := slices.ContainsFunc(now, func(g suspect) bool { return !g.Durable })
		if unanswered == maxUnanswered || holdsClock && !slices.ContainsFunc(now, suspect.Busy) {
			s.reportFrozen(now)
			// A panic on the test's own goroutine makes package testing print the log and the verdict.
			panic(fmt.Sprintf("detent: %s cannot be unwound, so the process has to end", s.outer.Name()))
		}
	}
}

// goroutines returns those of the scheduler's bubble.
func (s *Scheduler) goroutines() []stacks.Goroutine {
	header := s.header.Load()
	if header == nil {
		return nil
	}
	return stacks.InBubble(header.Bubble())
}

// underDebugger reports whether a person may have been sitting at a breakpoint.
func underDebugger() bool {
	if runtime.GOOS == "linux" {
		status, err := os.ReadFile("/proc/self/status")
		_, tracer, found := bytes.Cut(status, []byte("TracerPid:\t"))
		return err == nil && found && !bytes.HasPrefix(tracer, []byte("0"))
	}
	// Delve and the IDEs build with optimizations off.
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-gcflags" && strings.Contains(s.Value, "-N")
	})
}
