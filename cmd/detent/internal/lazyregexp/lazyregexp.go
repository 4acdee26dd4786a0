// Package lazyregexp compiles a regular expression on first use. A package-level
// [regexp.MustCompile] delays the start of every command, and each uses few of them.
package lazyregexp

import (
	"regexp"
	"sync"
	"testing"
)

// A Regexp has those methods of [regexp.Regexp] that detent calls. It is safe for concurrent use.
type Regexp struct{ compile func() *regexp.Regexp }

// MustCompile returns a Regexp that panics on first use if pattern is invalid. In a
// test binary it compiles pattern at once, so that no invalid one passes the tests.
func MustCompile(pattern string) Regexp {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if testing.Testing() {
		compile()
	}
	return Regexp{compile}
}

// MatchString calls [regexp.Regexp.MatchString].
func (r Regexp) MatchString(s string) bool { return r.compile().MatchString(s) }

// FindStringSubmatch calls [regexp.Regexp.FindStringSubmatch].
func (r Regexp) FindStringSubmatch(s string) []string { return r.compile().FindStringSubmatch(s) }

// FindAllStringSubmatch calls [regexp.Regexp.FindAllStringSubmatch].
func (r Regexp) FindAllStringSubmatch(s string, n int) [][]string {
	return r.compile().FindAllStringSubmatch(s, n)
}

// ReplaceAllString calls [regexp.Regexp.ReplaceAllString].
func (r Regexp) ReplaceAllString(s, replacement string) string {
	return r.compile().ReplaceAllString(s, replacement)
}
