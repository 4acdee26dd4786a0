package failure

import (
	"io"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A Crash is a panic, a fatal error or a fatal signal.
type Crash struct {
	// Message is the report's first line, such as "panic: boom".
	Message string
	// Stack belongs to the goroutine that crashed.
	Stack Stack
}

var (
	signalLine = lazyregexp.MustCompile(`^SIG[A-Z]+: `)
	// reportingFunction is on the stack of a panic that package testing has attributed to a test.
	reportingFunction = lazyregexp.MustCompile(`^testing\.(\(\*F\)\.Fuzz\.func|[tf]Runner\.func1|\(\*InternalExample\)\.processRunResult)`)
	testFunction      = lazyregexp.MustCompile(`(?:^\S+\.|goroutine after )((?:Test|Fuzz|Example)[\pL\pN_]*)(?:[. /]|$)`)
)

// FindCrash returns the first panic or fatal error in r that has a stack.
func FindCrash(r io.Reader) (Crash, bool) {
	for line, following := range scanLines(r) {
		if isPanicHeader(line) {
			if crash, ok := parseCrash(line, following); ok {
				return crash, true
			}
		}
	}
	return Crash{}, false
}

// IsReported reports whether package testing turned the panic into the failure
// of a test before the process ended.
func (c Crash) IsReported() bool {
	return slices.ContainsFunc(c.Stack.Frames, func(f Frame) bool { return reportingFunction.MatchString(f.Function) })
}

// TestNames returns the top-level tests that the crash mentions: in a message
// such as "Log in goroutine after TestA has completed", then on the stack,
// innermost first, then as the goroutine's creator.
func (c Crash) TestNames() (names []string) {
	texts := []string{c.Message}
	for _, frame := range c.Stack.All() {
		texts = append(texts, frame.Function)
	}
	for _, text := range texts {
		if match := testFunction.FindStringSubmatch(text); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

func isPanicHeader(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}

// parseCrash fails if no stack follows line, as when a test prints a panic that it recovered.
func parseCrash(line string, following []string) (Crash, bool) {
	start := slices.IndexFunc(following, isGoroutineHeader)
	if start < 0 {
		return Crash{}, false
	}
	message, _, _ := strings.Cut(line, " [recovered")
	return Crash{Message: message, Stack: parseStack(following[start:])}, true
}

func recognizePanic(line string, following []string, opts Options) (Failure, bool) {
	if strings.HasPrefix(line, "panic: deadlock:") || strings.HasPrefix(line, "fatal error: all goroutines are asleep") {
		return Failure{Kind: Deadlock, Message: line}, true
	}
	if !isPanicHeader(line) && !signalLine.MatchString(line) {
		return Failure{}, false
	}
	crash, ok := parseCrash(line, following)
	if isEngineStack(crash.Stack) {
		return Failure{Kind: EngineFault, Message: "detent's engine crashed, which is a bug in detent: " + crash.Message}, true
	}
	return Failure{Kind: Panic, Sites: crash.Stack.findUserSite(opts.Package), Message: crash.Message}, ok
}
