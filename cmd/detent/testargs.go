package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/self"
)

// Flags that a rerun command leaves out: it has its own selection, and no need of files.
var notForRerun = append(strings.Fields(`env event run skip count order shuffle shard seed virtual failfast
	v json results update-timings coverprofile outputdir`), report.ListFormatFlags()...)

var retryFlag = regexp.MustCompile(`^(re-?run|retr(y|ies)|flak[ey].?(test.)?attempts|max-retries)`)

// parseTestFlags reads goFlags (the words of GOFLAGS), an event's stepArgs and the
// call's args; a later flag wins. It continues after an error, so that the caller
// still learns which files the call was to write.
func parseTestFlags(goFlags, stepArgs, args []string) (*testFlags, error) {
	f := newTestFlags(flag.NewFlagSet("test", flag.ContinueOnError))
	err := cmp.Or(f.parseGOFLAGS(goFlags), f.parseArgs(stepArgs))
	if f.opts.Event != "" {
		err = errors.New("an event cannot run an event")
	}
	err = cmp.Or(err, f.parseArgs(args), f.checkGoTestOnlyFlag())
	if seed := os.Getenv(wire.SeedVar); seed != "" && f.opts.Seed == nil && err == nil {
		if _, err = setFlag(f.fs, []string{"-seed=" + seed}); err != nil {
			err = fmt.Errorf("%s: %w", wire.SeedVar, err)
		}
	}
	f.opts.Suite.Rerun.Dir = f.opts.Build.Dir
	f.opts.NoCache = slices.ContainsFunc([]string{"count", "artifacts", "a"}, f.isSet)
	if f.isSet("artifacts") || f.isSet("outputdir") {
		f.opts.OutputDir = cmp.Or(f.opts.OutputDir, ".")
	}
	return f, err
}

// parseGOFLAGS sets go test's own flags. The go command applies the build flags itself.
func (f *testFlags) parseGOFLAGS(words []string) error {
	for _, word := range words {
		if name, word := f.normalizeFlag(word); f.goTestFlags.Lookup(name) != nil {
			if _, err := setFlag(f.fs, []string{word}); err != nil {
				return fmt.Errorf("GOFLAGS: %w", err)
			}
		}
	}
	return nil
}

// normalizeFlag returns the name of the flag in word, and word with one dash and
// without the "test." before a name that go test knows.
func (f *testFlags) normalizeFlag(word string) (name, normalized string) {
	name, value, hasValue := build.SplitFlag(word)
	if short, ok := strings.CutPrefix(name, "test."); ok && f.goTestFlags.Lookup(short) != nil {
		name = short
	}
	if hasValue {
		return name, "-" + name + "=" + value
	}
	return name, "-" + name
}

func (f *testFlags) parseArgs(args []string) error {
	patterns, testArgs, err := splitTestArgs(f.fs, args, f.parseFlag)
	f.opts.Build.Patterns = append(f.opts.Build.Patterns, patterns...)
	if testArgs != nil {
		f.opts.Suite.Rerun.Args = append([]string{"-args"}, testArgs...)
	}
	return err
}

// splitTestArgs reads a command line as go test does: flags stand before or after the
// packages, and those that it does not know go to the tests. But where go test
// would take a package for the value of such a flag, and so not test it, splitTestArgs fails.
//
// parseFlag sets the flag at the start of its args and returns how many words it
// took: none if it is the tests' own.
func splitTestArgs(fs *flag.FlagSet, args []string, parseFlag func(args []string) (int, error)) (patterns, testArgs []string, firstErr error) {
	for len(args) > 0 {
		arg, used := args[0], 1
		var err error
		switch {
		case arg == "-args" || arg == "--args":
			testArgs, used = append(testArgs, args[1:]...), len(args)
		case arg == "--":
			testArgs, used = append(testArgs, args...), len(args)
		case isFlag(arg):
			if used, err = parseFlag(args); used == 0 && err == nil {
				testArgs = append(testArgs, arg)
			}
		case testArgs == nil:
			patterns = append(patterns, arg)
		case patterns == nil || looksLikePackage(arg):
			name, _, _ := build.SplitFlag(testArgs[0])
			err = fmt.Errorf("%w\nIf the tests define it, put it after the packages: %s",
				unknownFlag(fs, name), self.Command(fs.Name(), args[len(args)-1], "-args", "-"+name))
		default:
			testArgs = append(testArgs, arg)
		}
		firstErr = cmp.Or(firstErr, err)
		args = args[max(used, 1):]
	}
	if i := slices.IndexFunc(testArgs, func(arg string) bool { return strings.HasSuffix(arg, "/...") && !isFlag(arg) }); i >= 0 && patterns == nil {
		firstErr = cmp.Or(firstErr, fmt.Errorf("%s would go to the tests as an argument; packages come before -args and --", testArgs[i]))
	}
	return patterns, testArgs, firstErr
}

// parseFlag sets the flag at the start of args, and returns how many words it
// took: none if it is the tests' own.
func (f *testFlags) parseFlag(args []string) (used int, err error) {
	name, word := f.normalizeFlag(args[0])
	if f.fs.Lookup(name) == nil && name != "h" && name != "help" {
		if retryFlag.MatchString(name) {
			return 0, fmt.Errorf(`there is no -%s: a retry hides a flaky test and does not fix it.
Find the cause with "detent diagnose -run TestName", and until it is fixed
keep the test from failing the build with "detent quarantine add"`, name)
		}
		f.opts.TestFlagNames = append(f.opts.TestFlagNames, name)
		return 0, nil
	}
	if used, err = setFlag(f.fs, append([]string{word}, args[1:min(2, len(args))]...)); err != nil {
		return 0, err
	}
	if used == 2 {
		word += "=" + args[1]
	}
	if !slices.Contains(notForRerun, name) {
		f.opts.Suite.Rerun.Flags = append(f.opts.Suite.Rerun.Flags, word)
	}
	return used, nil
}

func (f *testFlags) isSet(name string) (set bool) {
	f.fs.Visit(func(visited *flag.Flag) { set = set || visited.Name == name })
	return set
}

// findGoTestOnlyFlag returns a flag that makes the call a job for go test, or "".
func (f *testFlags) findGoTestOnlyFlag() string {
	for _, name := range slices.Concat(goTestOnlyValued, goTestOnlySwitches) {
		if f.goTestOnly[name] {
			return name
		}
	}
	return ""
}

// checkGoTestOnlyFlag refuses detent's own flags in a call that go test will run.
func (f *testFlags) checkGoTestOnlyFlag() (err error) {
	if name := f.findGoTestOnlyFlag(); name != "" {
		f.fs.Visit(func(own *flag.Flag) {
			if own.Usage != goFlagUsage && f.goTestFlags.Lookup(own.Name) == nil {
				err = fmt.Errorf("-%s is left to go test, which has no -%s", name, own.Name)
			}
		})
	}
	return err
}

func looksLikePackage(arg string) bool {
	tests, _ := filepath.Glob(filepath.Join(arg, "*_test.go"))
	return strings.HasSuffix(arg, "/...") || len(tests) > 0
}
