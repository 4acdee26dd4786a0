package framework

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/detent/detent/cmd/detent/internal/self"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A pattern is a -run or -skip pattern, taken apart as package testing does: at
// each | outside brackets into alternatives, and at each / into levels.
type pattern []alternative

type alternative struct {
	top           *regexp.Regexp
	subtestLevels []string // the levels for subtests
}

func parsePattern(text string) (pattern, error) {
	if text == "" {
		return nil, nil
	}
	var p pattern
	for _, part := range splitOutsideBrackets(text, '|') {
		levels := splitOutsideBrackets(part, '/')
		alt := alternative{subtestLevels: levels[1:]}
		for _, level := range slices.Backward(levels) {
			var err error
			if alt.top, err = regexp.Compile(strings.Map(replaceSpace, level)); err != nil {
				return nil, err
			}
		}
		p = append(p, alt)
	}
	return p, nil
}

func replaceSpace(r rune) rune {
	if unicode.IsSpace(r) {
		return '_'
	}
	return r
}

func splitOutsideBrackets(text string, separator byte) []string {
	var parts []string
	start, classes, groups := 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			classes++
		case c == ']':
			classes = max(classes-1, 0)
		case classes > 0:
		case c == '(':
			groups++
		case c == ')':
			groups--
		case c == separator && groups == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// A Filter is -run and -skip together. The zero value selects every test.
type Filter struct{ run, skip pattern }

// NewFilter parses the -run and -skip patterns.
func NewFilter(run, skip string) (f Filter, err error) {
	if f.run, err = parsePattern(run); err != nil {
		return f, fmt.Errorf("-run %s: %w", self.Quote(run), err)
	}
	if f.skip, err = parsePattern(skip); err != nil {
		return f, fmt.Errorf("-skip %s: %w", self.Quote(skip), err)
	}
	return f, nil
}

// findFirst returns the first alternative that matches a top-level test.
func (p pattern) findFirst(test string) *alternative {
	if i := slices.IndexFunc(p, func(a alternative) bool { return a.top.MatchString(test) }); i >= 0 {
		return &p[i]
	}
	return nil
}

// Selects reports whether a top-level test would start.
func (f Filter) Selects(test string) bool {
	if skip := f.skip.findFirst(test); skip != nil && len(skip.subtestLevels) == 0 {
		return false
	}
	return f.run == nil || f.run.findFirst(test) != nil
}

// Reaches reports whether a test that ran is as deep as -run asked for, and not
// just a parent that ran so that its subtests could be tried.
func (f Filter) Reaches(name string) bool {
	top := testproc.TopLevel(name)
	return f.run == nil || slices.ContainsFunc(f.run, func(a alternative) bool {
		// Empty levels, as in "TestA/", ask for nothing, and "TestA/^$" for no subtest.
		asked := strings.TrimRight(strings.TrimSuffix(strings.Join(a.subtestLevels, "/"), "^$"), "/")
		return a.top.MatchString(top) && (asked == "" || strings.Count(name, "/") >= len(splitOutsideBrackets(asked, '/')))
	})
}

// NarrowsSubtests reports whether either pattern has a level for subtests.
func (f Filter) NarrowsSubtests() bool {
	return slices.ContainsFunc(slices.Concat(f.run, f.skip), func(a alternative) bool { return len(a.subtestLevels) > 0 })
}

// NarrowTo returns a -run pattern for just these top-level tests, with the
// same choice of subtests as f's.
func (f Filter) NarrowTo(tests []string) string {
	// Sorted, the names' common prefixes compile into a tree that is quick to match.
	tests = slices.Compact(slices.Sorted(slices.Values(tests)))
	matchExactly := func(names []string) string {
		if len(names) == 1 {
			return "^" + names[0] + "$"
		}
		return "^(" + strings.Join(names, "|") + ")$"
	}
	if !f.NarrowsSubtests() || f.run == nil || len(tests) == 0 {
		return matchExactly(tests)
	}
	var parts []string
	for _, a := range f.run {
		if names := slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return !a.top.MatchString(name) }); len(names) > 0 {
			parts = append(parts, strings.Join(append([]string{matchExactly(names)}, a.subtestLevels...), "/"))
		}
	}
	return strings.Join(parts, "|")
}

// SubtestPatterns returns the parts of -run that select among the subtests of a
// top-level test, or nil if it selects them all.
func (f Filter) SubtestPatterns(test string) (patterns []string) {
	for _, a := range f.run {
		if !a.top.MatchString(test) {
			continue
		}
		if len(a.subtestLevels) == 0 {
			return nil
		}
		patterns = append(patterns, strings.Join(a.subtestLevels, "/"))
	}
	return patterns
}
