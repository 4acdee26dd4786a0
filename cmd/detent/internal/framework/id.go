// Package framework identifies and selects tests by the rules of package testing.
package framework

import (
	"math/rand"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A TestID identifies a test or subtest. A package and its external test
// package may each declare a test of one name; those two share a TestID.
type TestID struct {
	Package string // import path
	Name    string // as go test prints it: "TestA/sub"
}

// TopLevel returns the top-level test that id belongs to.
func (id TestID) TopLevel() TestID { return TestID{id.Package, testproc.TopLevel(id.Name)} }

func (id TestID) String() string { return id.Package + "." + id.Name }

// Pattern returns the -run pattern that matches one test or subtest and no other.
func Pattern(name string) string {
	levels := strings.Split(name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return strings.Join(levels, "/")
}

// A Kind is a kind of top-level test.
type Kind int

// The kinds, in the order that package testing runs them.
const (
	Test Kind = iota
	Fuzz
	Example
)

// KindOf returns the kind of the top-level test with the given name.
func KindOf(name string) Kind {
	switch {
	case strings.HasPrefix(name, "Fuzz"):
		return Fuzz
	case strings.HasPrefix(name, "Example"):
		return Example
	}
	return Test
}

// Shuffle returns names in the order of go test -shuffle=seed. names must list
// all the top-level tests of a binary, in its order, whatever -run selects.
func Shuffle(names []string, seed int64) []string {
	names = slices.Clone(names)
	testCount := slices.IndexFunc(names, func(name string) bool { return KindOf(name) != Test })
	if testCount < 0 {
		testCount = len(names)
	}
	// Package testing shuffles only the tests, and with math/rand's generator.
	rand.New(rand.NewSource(seed)).Shuffle(testCount, func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}
