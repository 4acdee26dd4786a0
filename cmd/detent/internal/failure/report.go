package failure

import (
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A Report is a failure with the details that identify it across machines and
// commits, where [Failure.Same] is too strict.
type Report struct {
	Failure Failure
	// BlockedSites holds, for a deadlock or a hang, the lines at which tests are blocked.
	BlockedSites []string
	// IsLeak is true for the report of a leak checker, such as goleak. LeakCreators
	// holds the functions that started the leaked goroutines.
	IsLeak       bool
	LeakCreators []string
}

var (
	leakHeader  = lazyregexp.MustCompile(`found unexpected goroutines|(?i:leaked goroutine)`)
	leakCreator = lazyregexp.MustCompile(`(?m)^\s*created by (\S+)`)
	// engineWait matches one goroutine in the engine's report of a deadlock.
	engineWait = lazyregexp.MustCompile(`(?m)^\s*goroutine .* waits in .*? at (\S.*?\.go:\d+)`)
)

// NewReport returns the report of f, which was parsed from the output of a test of package pkg.
func NewReport(f Failure, output, pkg string) Report {
	r := Report{Failure: f}
	switch {
	case r.isBlocked():
		r.BlockedSites = listBlockedSites(output, pkg)
	case leakHeader.MatchString(f.Message), f.Kind == Exit && leakHeader.MatchString(output):
		r.IsLeak = true
		for _, match := range leakCreator.FindAllStringSubmatch(output, maxReportSites) {
			r.LeakCreators = append(r.LeakCreators, strings.Clone(match[1]))
		}
	}
	return r
}

const maxReportSites = 100

func (r Report) isBlocked() bool { return r.Failure.Kind == Deadlock || r.Failure.Kind == Hang }

// ListTestStacks returns the stacks in a goroutine dump that belong to tests and
// are not waiting for another test.
func ListTestStacks(dump string) (stacks []Stack) {
	isTestRunner := func(f Frame) bool { return f.Function == "testing.tRunner" }
	for block := range strings.SplitSeq(dump, "\n\n") {
		lines := strings.Split(block, "\n")
		start := slices.IndexFunc(lines, isGoroutineHeader)
		if start < 0 || !strings.Contains(block, "testing.tRunner") {
			continue
		}
		stack := parseStack(lines[start:])
		innermost := slices.IndexFunc(stack.Frames, func(f Frame) bool { return !strings.HasPrefix(f.Function, "runtime.") })
		if slices.ContainsFunc(stack.Frames, isTestRunner) && !strings.HasPrefix(stack.Frames[innermost].Function, "testing") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

// listBlockedSites returns the innermost line outside the standard library, and the innermost
// in a test file, of each blocked test. Outer frames may be common to all tests.
func listBlockedSites(output, pkg string) (sites []string) {
	for _, match := range engineWait.FindAllStringSubmatch(output, maxReportSites) {
		sites = append(sites, strings.Clone(match[1]))
	}
	stacks := ListTestStacks(output)
	for _, stack := range stacks[:min(len(stacks), maxReportSites)] {
		sites = append(sites, stack.findUserSite(pkg)...)
		if index := slices.IndexFunc(stack.Frames, func(f Frame) bool { return strings.HasSuffix(f.File, "_test.go") }); index >= 0 {
			sites = append(sites, stack.Frames[index].Site())
		}
	}
	return slices.Compact(sites)
}

// Matches reports whether found is the failure that r describes. isSameSite decides
// whether a site of r and a site of found are one statement.
func (r Report) Matches(found Report, isSameSite func(own, found string) bool) bool {
	a, b := r.Failure, found.Failure
	switch {
	case r.IsLeak || found.IsLeak:
		return r.IsLeak == found.IsLeak && overlaps(r.LeakCreators, found.LeakCreators, func(a, b string) bool { return a == b })
	case r.isBlocked():
		return found.isBlocked() && overlaps(r.BlockedSites, found.BlockedSites, isSameSite)
	case a.Kind != b.Kind:
		return false
	case a.Kind == Exit:
		return true
	case a.Kind == DataRace: // either access may come first, and a report may lack a stack
		reversed := slices.Clone(b.Sites)
		slices.Reverse(reversed)
		return hasSitePrefix(b.Sites, a.Sites, isSameSite) || hasSitePrefix(reversed, a.Sites, isSameSite)
	case a.Message == NoMessage: // the log says only that the test failed
		return true
	}
	return hasSitePrefix(b.Sites, a.Sites, isSameSite) && isSimilarMessage(a.Message, b.Message) &&
		(a.Detail == "" || b.Detail == "" || mentionsTimeout(a.Detail) == mentionsTimeout(b.Detail))
}

// overlaps reports whether own and found have an equal element, or either is unknown.
func overlaps(own, found []string, equal func(own, found string) bool) bool {
	return len(own) == 0 || len(found) == 0 || slices.ContainsFunc(own, func(a string) bool {
		return slices.ContainsFunc(found, func(b string) bool { return equal(a, b) })
	})
}

func hasSitePrefix(found, own []string, isSameSite func(own, found string) bool) bool {
	return len(own) <= len(found) && slices.EqualFunc(own, found[:len(own)], isSameSite)
}

var (
	// variableWord matches a quoted value, a path, and any word with a digit: an address, a port, a duration or an ID.
	variableWord = lazyregexp.MustCompile(`"[^"\s]*"|[^\s"]*[/\\][^\s"]*|[\pL_-]*\d[\pL\d_.-]*`)
	letters      = regexp.MustCompile(`\pL+`)
	timeoutWords = lazyregexp.MustCompile(`(?i)deadline ?exceeded|timed out|\btimeout\b`)
)

func mentionsTimeout(text string) bool { return timeoutWords.MatchString(text) }

// isSimilarMessage compares the sets of words in two messages, without their values. An
// expired timeout never equals another error, since a long stall expires any timeout.
func isSimilarMessage(a, b string) bool {
	const minDiceCoefficient = 0.75
	listWords := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(letters.FindAllString(variableWord.ReplaceAllString(text, " "), -1))))
	}
	wordsA, wordsB := listWords(a), listWords(b)
	commonCount := 0
	for _, word := range wordsA {
		if _, ok := slices.BinarySearch(wordsB, word); ok {
			commonCount++
		}
	}
	differsInOneValue := commonCount > 0 && max(len(wordsA), len(wordsB)) <= commonCount+1
	isSimilar := differsInOneValue || float64(2*commonCount) >= minDiceCoefficient*float64(len(wordsA)+len(wordsB))
	return isSimilar && mentionsTimeout(a) == mentionsTimeout(b)
}
