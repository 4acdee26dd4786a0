// Package token defines the conditions of a run, and the token that carries
// them to another checkout.
package token

import (
	"cmp"
	"fmt"
	gotoken "go/token"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/module"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// EngineVersion is incremented by a change to the engine that alters the run that a seed gives.
const EngineVersion = 1

// A Token is all that it takes to run a failure again in any checkout of its
// module. As text it is one word of letters, digits, '-' and '_'.
//
// A token is untrusted input. It can name a package, its tests and a declared
// environment, and set -race and build tags. Any other flag must be repeated on
// the command line, and any other variable needs a [Consent].
type Token struct {
	Package, Test string
	// Subtests holds -run patterns for the levels below Test, and Skip the -skip pattern.
	Subtests []string
	Skip     string
	// FailedTest is the full name of the subtest that failed, if one did.
	FailedTest string

	Setup      Setup
	Conditions Conditions
	// AlsoBefore holds other lists of tests after which the test fails.
	AlsoBefore [][]string
	// Timeout, for a test that hung, is the real time that it was given.
	Timeout time.Duration

	Signature failure.Signature
	// Hash identifies the schedule.
	Hash uint64
	// Elapsed is the virtual time that the test spends waiting when nothing is
	// forced, and Sleeps the sum of its sleeps.
	Elapsed, Sleeps time.Duration
	// Nondeterministic is true if the failure depends on something that detent does not control.
	Nondeterministic bool
	// DependsOnStartTime is true if the failure needs Conditions.Instant.
	DependsOnStartTime bool
}

// A Setup is the part of a token that is the same for all runs of a package in one command.
type Setup struct {
	GoVersion string
	// EngineVersion is 0 in tokens that have no extension section.
	EngineVersion int
	Race, Short   bool
	Tags          []string
	// Stock is true if the tests were built without the engine.
	Stock bool
	// Environment is the NAME of an [env.NAME] table.
	Environment              string
	Isolated, PrivateNetwork bool
	// RequiredFlags names the flags that the command line must supply. Their
	// values could run a program or hold a secret, so a token omits them.
	RequiredFlags []string
	// Local holds the time zone and GOMAXPROCS that the tests inherited.
	Local []Setting
}

// NewSetup returns the setup of the tests that plan builds, whose variables lookupEnv returns.
func NewSetup(plan *build.Plan, lookupEnv func(string) (string, bool)) Setup {
	tags, _ := plan.Flag("tags")
	setup := Setup{
		GoVersion: plan.Toolchain.Release(), EngineVersion: EngineVersion, Race: plan.Enabled("race"), Stock: !plan.Engine,
		Tags: strings.FieldsFunc(tags, func(c rune) bool { return c == ',' || c == ' ' }),
	}
	maxProcs, _ := lookupEnv("GOMAXPROCS")
	local := []Setting{{"TZ", FindZone(lookupEnv)}, {"GOMAXPROCS", cmp.Or(maxProcs, strconv.Itoa(runtime.GOMAXPROCS(0)))}}
	setup.Local = slices.DeleteFunc(local, func(s Setting) bool { return !s.IsBuiltin() })
	return setup
}

// ListFlagNames returns the names of the flags among words, without their dashes.
func ListFlagNames(words []string) (names []string) {
	for _, word := range words {
		if name, _, _ := build.SplitFlag(word); strings.HasPrefix(word, "-") && plainWord.MatchString(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// SelectUncarriedFlags returns the build flags among words that change a binary and
// that a token does not carry. A command repeats them beside the token.
func SelectUncarriedFlags(words []string) []string {
	uncarried := strings.Fields(`asan asmflags buildmode compiler gccgoflags gcflags installsuffix ldflags linkshared
		mod modfile msan overlay pgo pkgdir toolexec trimpath`)
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		name, _, _ := build.SplitFlag(word)
		return !slices.Contains(uncarried, name)
	})
}

// Name returns the full name of the test or subtest that failed.
func (t Token) Name() string { return cmp.Or(t.FailedTest, t.Test) }

// IsUnconfirmed reports whether no run has repeated the token's failure, as when it is from detent test.
func (t Token) IsUnconfirmed() bool { return t.Nondeterministic && t.Hash == 0 }

// ReplayConditions returns the conditions of the token's run.
func (t Token) ReplayConditions() Conditions {
	const unversionedParallel = 8 // what searches used before tokens had an extension section
	c := t.Conditions
	if t.Setup.EngineVersion == 0 && !t.IsUnconfirmed() {
		c.Parallel = unversionedParallel
	}
	return c
}

// Limits on a token, far above what detent writes.
const (
	// MaxLength is the most characters in a token.
	MaxLength = 64 << 10
	maxCount  = 1_000_000
	// MaxStall is the longest stall or timeout that a token may hold.
	MaxStall = 24 * time.Hour
)

var (
	plainWord = lazyregexp.MustCompile(`^[\pL\d_][\pL\d_.+-]*$`)
	cpuList   = lazyregexp.MustCompile(`^([1-9]\d{0,3}(,[1-9]\d{0,3})*)?$`)
	control   = lazyregexp.MustCompile(`\pC`)
)

// Validate returns an error if t holds something that detent would not have written.
func (t Token) Validate() error {
	isPattern := slices.Contains([]string{"all", "std", "cmd", "tool", "work"}, t.Package) ||
		strings.Contains(t.Package, "...") || strings.HasSuffix(t.Package, ".go") || t.Package == "."
	// A package whose import path is ambiguous goes by its directory; see build.Target.
	if isPattern || module.CheckImportPath(strings.TrimPrefix(t.Package, "./")) != nil {
		return fmt.Errorf("%q is not an import path", t.Package)
	}
	c, setup := t.Conditions, t.Setup
	for _, test := range slices.Concat([]string{t.Test}, c.Before, c.After, slices.Concat(t.AlsoBefore...)) {
		if !gotoken.IsIdentifier(test) {
			return fmt.Errorf("%q is not the name of a test", test)
		}
	}
	for _, pattern := range append([]string{t.Skip, t.FailedTest}, t.Subtests...) {
		if control.MatchString(pattern) {
			return fmt.Errorf("%q is not a pattern for tests", pattern)
		}
	}
	for _, word := range slices.Concat([]string{setup.GoVersion, cmp.Or(setup.Environment, "none")}, setup.Tags, setup.RequiredFlags) {
		if !plainWord.MatchString(word) {
			return fmt.Errorf("%q is not a Go version, or the name of a build tag, a flag or an environment", word)
		}
	}
	for i, s := range slices.Concat(setup.Local, c.Settings) {
		if !s.isValid() || i < len(setup.Local) && !s.IsBuiltin() {
			return fmt.Errorf("%q is not a setting", s.String())
		}
	}
	if !cpuList.MatchString(c.CPU) {
		return fmt.Errorf("%q is not a list for -cpu", c.CPU)
	}
	maxStall := MaxStall
	if c.Load {
		maxStall = time.Minute
	}
	err := cmp.Or(
		checkLimit("mode", c.Mode, Real), checkLimit("count", c.Count, maxCount), checkLimit("parallel", c.Parallel, maxCount),
		checkLimit("stall", time.Duration(c.Stall), maxStall), checkLimit("timeout", t.Timeout, MaxStall),
	)
	for _, d := range c.Script {
		if d.Kind == choose.Stall || d.Kind == choose.Delay {
			err = cmp.Or(err, checkLimit("stall", time.Duration(min(d.Choice, 1<<62)), MaxStall))
		}
	}
	return err
}

func checkLimit[T cmp.Ordered](name string, value, limit T) error {
	if value > limit {
		return fmt.Errorf("%s is %v, the limit is %v", name, value, limit)
	}
	return nil
}
