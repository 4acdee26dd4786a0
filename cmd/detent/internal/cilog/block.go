package cilog

import (
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A block is a report of several lines that bypasses package testing, so that
// its position does not say which test it belongs to.
type block struct {
	kind blockKind
	text strings.Builder
	// owner is the test that printed last before it, or nil.
	owner *testRun
	// isAttributed is true if the format says that the block belongs to owner.
	isAttributed bool
}

type blockKind int

const (
	raceBlock  blockKind = iota
	crashBlock           // it ends with the package
	specBlock
)

const (
	maxCrashBytes = 4 << 20
	maxRaces      = 8
	leakPrefix    = "goleak: Errors on successful test run"
)

var crashPrefixes = []string{"panic: ", "fatal error: ", "SIGQUIT: ", "SIGSEGV: ", "SIGABRT: ", "detent: deadlock: ", "detent: hung: ", leakPrefix}

// addToBlock reports whether text starts or continues a block.
func (s *stream) addToBlock(text string) bool {
	switch {
	case s.block != nil && s.block.isEndedBy(text):
		s.endBlock()
		return true
	case failure.IsRaceHeader(text):
		s.startBlock(raceBlock)
	case s.block != nil && s.block.kind != crashBlock:
	case slices.ContainsFunc(crashPrefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }):
		// Until a stack follows, the previous header may be a panic that a test only printed.
		if s.block == nil || s.block.text.Len() > maxTextBytes && !strings.Contains(s.block.text.String(), "\ngoroutine ") {
			s.startBlock(crashBlock)
		}
	case isSpecHeader(text):
		s.startBlock(specBlock)
	case s.block == nil, s.current != nil && isLogLine(strings.TrimLeft(text, " ")):
		return false
	}
	limit := maxMessageBytes
	if s.block.kind == crashBlock {
		limit = maxCrashBytes
	}
	if s.block.text.Len() < limit && s.usage.size < maxBufferedSize+maxCrashBytes {
		s.block.text.WriteString(text)
		s.block.text.WriteByte('\n')
		s.usage.size += len(text) + 1
	}
	return true
}

func (b *block) isEndedBy(text string) bool {
	return b.kind == raceBlock && strings.HasPrefix(text, "==========") ||
		b.kind == specBlock && (strings.HasPrefix(text, "------------------------------") || strings.HasPrefix(text, "Ran "))
}

func (s *stream) startBlock(kind blockKind) {
	s.endBlock()
	s.block = &block{kind: kind, owner: s.current, isAttributed: s.isSummary && s.current != nil}
}

func (s *stream) endBlock() {
	b := s.block
	if b == nil {
		return
	}
	s.block = nil
	s.usage.size -= b.text.Len()
	switch {
	case b.kind == raceBlock && len(s.races) < maxRaces:
		s.races = append(s.races, b.text.String())
	case b.kind == specBlock:
		s.addSpecs(b.text.String(), b.owner)
	}
}

var (
	runningTest = lazyregexp.MustCompile(`(?m)^\s+((?:Test|Example|Fuzz)\S*) \((\S+)\)$`)
	// testInStack matches the function of a top-level test, or a closure in it.
	testInStack = lazyregexp.MustCompile(`(?m)^\s*(?:created by )?(?:\S*/)?[\w%-]+\.((?:Test|Example|Fuzz)[\pL\pN_]*)(?:[.( ]|$)`)
)

// findTestInStacks returns the first top-level test that text has a frame of, or "".
func findTestInStacks(text string) string {
	for _, match := range testInStack.FindAllStringSubmatch(text, maxEntries) {
		if match[1] != "TestMain" {
			return match[1]
		}
	}
	return ""
}

// attributeCrash fails the tests that the report of a crash, a timeout or a leak points to.
func (s *stream) attributeCrash(text string, running []*testRun) {
	message := parseMessage(text, s.pkg.Path)
	if strings.HasPrefix(text, leakPrefix) {
		message.Report = failure.NewReport(failure.Failure{Kind: failure.Exit, Message: "goleak: found unexpected goroutines"}, text, s.pkg.Path)
	} else if header, _, _ := strings.Cut(text, "\n"); message.isPlaceholder() || message.Report.Failure.Kind == failure.Assertion {
		if hasPassed := s.pkg.Path != "" && !s.isSummary; !s.pkg.Failed && (hasPassed || s.block.owner == nil) {
			return // nothing shows that a test crashed
		}
		header, _, _ = strings.Cut(header, " [recovered") // the stack is cut off
		message.Report.Failure = failure.Failure{Kind: failure.Panic, Message: clipText(header)}
	}
	message.IsCertain = true
	for _, name := range s.listCrashedTests(text, message.Report, running) {
		t := s.failTest(name)
		t.reports = append(t.reports, message)
	}
}

func (s *stream) listCrashedTests(text string, report failure.Report, running []*testRun) []string {
	var active []string
	for _, t := range running {
		if !t.isPaused {
			active = append(active, t.name)
		}
	}
	crash, _ := failure.FindCrash(strings.NewReader(text))
	owner, kind := s.block.owner, report.Failure.Kind
	switch {
	case s.block.isAttributed:
		return []string{owner.name}
	case report.IsLeak:
		return []string{findTestInStacks(text)}
	case kind == failure.Hang || kind == failure.Deadlock:
		return s.listBlockedTests(text, active)
	case owner != nil && owner.hasEnded && (crash.IsReported() || crash.Message == ""):
		return []string{owner.name}
	}
	inStack := ""
	if names := crash.TestNames(); len(names) > 0 && names[0] != "TestMain" {
		inStack = names[0]
	}
	if owner != nil && !strings.Contains(crash.Message, "has completed") && (owner.topLevel() == inStack || inStack == "" && !owner.hasEnded) {
		return []string{owner.name}
	}
	return []string{inStack}
}

// listBlockedTests prefers the list that -timeout prints, then the tests that have started, then the stacks.
func (s *stream) listBlockedTests(text string, active []string) []string {
	var names []string
	header, _, _ := strings.Cut(text, "\ngoroutine ")
	for _, match := range runningTest.FindAllStringSubmatch(header, maxFailures) {
		names = append(names, match[1])
	}
	if names == nil {
		names = active[:min(len(active), maxFailures)]
	}
	if len(names) == 0 {
		for _, stack := range failure.ListTestStacks(text) {
			if inStack := (failure.Crash{Stack: stack}).TestNames(); len(inStack) > 0 && len(names) < maxFailures {
				names = append(names, inStack[len(inStack)-1])
			}
		}
	}
	if len(names) == 0 {
		return []string{""}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.HasPrefix(other, name+"/") })
	})
}
