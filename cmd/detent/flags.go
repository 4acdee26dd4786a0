package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/spelling"
)

// parseFlags sets the flags in args, wherever they stand, and returns the other
// arguments, with all that follows "--". For a command with the flag -args, args is
// read by [splitTestArgs] instead, and that flag gets the tests' arguments.
func parseFlags(fs *flag.FlagSet, args []string) ([]string, error) {
	if tail := fs.Lookup("args"); tail != nil {
		rest, testArgs, err := splitTestArgs(fs, args, func(args []string) (int, error) {
			if name, _, _ := build.SplitFlag(args[0]); isTestsOwnFlag(fs, name) {
				return 0, nil
			}
			return setFlag(fs, args)
		})
		for _, arg := range testArgs {
			_ = tail.Value.Set(arg)
		}
		return rest, err
	}
	var rest []string
	for len(args) > 0 {
		if args[0] == "--" {
			return append(rest, args[1:]...), nil
		}
		if !isFlag(args[0]) {
			rest, args = append(rest, args[0]), args[1:]
			continue
		}
		used, err := setFlag(fs, args)
		if err != nil {
			return nil, err
		}
		args = args[used:]
	}
	return rest, nil
}

// isTestsOwnFlag reports whether a search passes the flag to the tests. One of
// go test's flags that the search lacks is a mistake instead.
func isTestsOwnFlag(fs *flag.FlagSet, name string) bool {
	goTestFlags := newTestFlags(new(flag.FlagSet)).goTestFlags
	return fs.Lookup(name) == nil && goTestFlags.Lookup(name) == nil && name != "h" && name != "help"
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func isBoolFlag(f *flag.Flag) bool {
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

// setFlag sets the flag at the start of args, and returns how many words it took.
func setFlag(fs *flag.FlagSet, args []string) (used int, err error) {
	name, value, hasValue := build.SplitFlag(args[0])
	f := fs.Lookup(name)
	used = 1
	switch {
	case f == nil && (name == "h" || name == "help"):
		return 0, flag.ErrHelp
	case f == nil:
		return 0, unknownFlag(fs, name)
	case hasValue:
	case isBoolFlag(f):
		value = "true"
	case len(args) == 1:
		return 0, fmt.Errorf("-%s needs a value: %s", name, f.Usage)
	default:
		value, used = args[1], 2
	}
	if err := fs.Set(name, value); err != nil {
		if err.Error() == "parse error" { // all that package flag says of a bad number or duration
			kind, _ := flag.UnquoteUsage(&flag.Flag{Value: f.Value})
			err = fmt.Errorf("expected %s", map[string]string{
				"": "true or false", "duration": "a duration such as 30s", "float": "a number",
				"int": "a whole number", "uint": "a whole number, 0 or more",
			}[kind])
		}
		return 0, fmt.Errorf("-%s %q: %w", name, value, err)
	}
	return used, nil
}

// fromGotestsum says what takes the place of gotestsum's flags.
var fromGotestsum = map[string]string{
	"format":    `use -v or -json, or keep gotestsum's formats with "gotestsum --raw-command -- detent test -json ./..."`,
	"jsonfile":  "use -json and send the output to the file",
	"packages":  "name the packages as go test does",
	"max-fails": "-failfast stops at the first failure",
}

func unknownFlag(fs *flag.FlagSet, name string) error {
	if advice := fromGotestsum[name]; advice != "" && fs.Name() == "test" {
		return fmt.Errorf("-%s is a flag of gotestsum; %s", name, advice)
	}
	if near := spelling.Nearest(name, flagNames(fs)); near != "" {
		return fmt.Errorf("unknown flag -%s; did you mean -%s?", name, near)
	}
	return fmt.Errorf("unknown flag -%s; \"detent help %s\" lists the flags", name, fs.Name())
}

func flagNames(fs *flag.FlagSet) []string {
	var names []string
	fs.VisitAll(func(f *flag.Flag) { names = append(names, f.Name) })
	return names
}

// goFlagUsage is the usage of a flag that means what it means to go test. Help
// lists such flags by name only.
const goFlagUsage = "see \"go help testflag\" and \"go help build\""

// addBuildFlags declares go's build flags, and collects those that are set in
// *flags, one word each, as build.Options takes them.
func addBuildFlags(fs *flag.FlagSet, flags *[]string) {
	forwardFlags(fs, flags, "-",
		"a asan buildvcs linkshared modcacherw msan race trimpath work x",
		"asmflags buildmode compiler gccgoflags gcflags installsuffix ldflags mod modfile overlay pgo pkgdir tags toolexec vet")
}

// addDirFlag declares -C, which sets *dir to an absolute path. A relative one starts from an earlier -C.
func addDirFlag(fs *flag.FlagSet, dir *string) {
	fs.Func("C", goFlagUsage, func(value string) (err error) {
		if !filepath.IsAbs(value) {
			value = filepath.Join(*dir, value)
		}
		if _, err := os.ReadDir(value); err != nil {
			return errors.Unwrap(err)
		}
		*dir, err = filepath.Abs(value)
		return err
	})
}

func addModulesFlag(fs *flag.FlagSet, modules *bool) {
	fs.BoolVar(modules, "modules", false, "include every module that the packages cover, with or without go.work")
}

// forwardFlags declares flags that detent only passes on, with the given prefix.
func forwardFlags(fs *flag.FlagSet, to *[]string, prefix, switches, valued string) {
	for name := range strings.FieldsSeq(switches) {
		fs.BoolFunc(name, goFlagUsage, func(value string) error {
			word := prefix + name
			if on, err := strconv.ParseBool(value); err != nil && name != "buildvcs" { // which may be auto
				return errors.New("expected true or false")
			} else if !on {
				word += "=" + value
			}
			*to = append(*to, word)
			return nil
		})
	}
	for name := range strings.FieldsSeq(valued) {
		fs.Func(name, goFlagUsage, func(value string) error {
			*to = append(*to, prefix+name+"="+value)
			return nil
		})
	}
}
