package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/testrun"
)

// testFlags are the flags of detent test, and the options that they set.
type testFlags struct {
	fs   *flag.FlagSet
	opts testrun.Options
	// goTestFlags has those of fs that go test has and go build lacks.
	goTestFlags *flag.FlagSet
	// goTestOnly says which of goTestOnlyValued and goTestOnlySwitches are on.
	goTestOnly map[string]bool
}

// A call with one of these flags is handed to go test.
var (
	goTestOnlyValued   = strings.Fields("bench fuzz list o cpuprofile memprofile blockprofile mutexprofile trace")
	goTestOnlySwitches = []string{"c", "n"}
)

func newTestFlags(fs *flag.FlagSet) *testFlags {
	f := &testFlags{fs: fs, goTestFlags: new(flag.FlagSet), goTestOnly: make(map[string]bool)}
	f.addOwnFlags()
	f.addGoTestFlags()
	f.goTestFlags.VisitAll(func(goFlag *flag.Flag) { fs.Var(goFlag.Value, goFlag.Name, goFlag.Usage) })
	addBuildFlags(fs, &f.opts.Build.Flags)
	forwardFlags(fs, &f.opts.Build.Flags, "-", "cover", "covermode coverpkg")
	addDirFlag(fs, &f.opts.Build.Dir)
	addModulesFlag(fs, &f.opts.Build.Modules)
	return f
}

func (f *testFlags) addOwnFlags() {
	fs, opts := f.fs, &f.opts.Suite
	f.opts.Outputs.AddFlags(fs)
	fs.StringVar(&f.opts.Outputs.Results, "results", "", "also save the results, for detent report, in `file`")
	fs.StringVar(&f.opts.Event, "event", "", "run what [event.`NAME`] in detent.toml lists; auto asks the CI system")
	fs.Func("env", "run in [env.`NAME`] of detent.toml; a list, such as a,b, runs in each", func(value string) error {
		for name := range strings.SplitSeq(value, ",") {
			if name = strings.TrimSpace(name); name == "" {
				return errors.New("expected names with commas between them")
			} else if !slices.Contains(f.opts.Environments, name) {
				f.opts.Environments = append(f.opts.Environments, name)
			}
		}
		return nil
	})
	fs.Func("seed", "run bubbles under the engine, with this `number` deciding its choices; repetition k of -count adds k", func(value string) error {
		seed, err := strconv.ParseUint(value, 0, 64)
		if err != nil {
			return errors.New("expected a whole number, 0 or more")
		}
		f.opts.Seed = &seed
		return nil
	})
	fs.BoolFunc("virtual", "run tests on virtual time", setBool(&f.opts.Virtual))
	fs.BoolVar(&f.opts.Stock, "stock", false, "build without the engine, whatever -seed, DETENT_SEED or detent.toml says")
	fs.BoolVar(&opts.OnlyQuarantined, "quarantined", false, "run the tests that are in quarantine, and no others")
	fs.Var(&opts.Shard, "shard", "run part `I/N` of the tests, I from 1; auto reads the CI system's variables")
	fs.BoolFunc("isolate", "give each test its own process, HOME and TMPDIR", setBool(&opts.Settings.Isolate))
	fs.BoolFunc("private-network", "give each process a loopback of its own and no other network (Linux)", setBool(&opts.Settings.PrivateNetwork))
	fs.Func("timeout-each", "fail a test that runs for this `duration`, keep its goroutine dump, and go on", func(value string) error {
		d, err := time.ParseDuration(value)
		if err != nil || d < 0 {
			return errors.New("expected a duration such as 30s")
		}
		opts.Settings.TimeoutEach = &config.Duration{Duration: d}
		return nil
	})
	fs.Func("order", "run exactly this `list` of tests, such as TestB,TestA, in one process", func(value string) error {
		if opts.Order = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }); len(opts.Order) == 0 {
			return errors.New("expected test names with commas between them")
		}
		return nil
	})
}

func setBool(to **bool) func(string) error {
	return func(value string) error {
		on, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("expected true or false")
		}
		*to = &on
		return nil
	}
}

var cpuList = regexp.MustCompile(`^[1-9]\d*(,[1-9]\d*)*$`)

func (f *testFlags) addGoTestFlags() {
	fs, opts := f.goTestFlags, &f.opts.Suite
	fs.BoolVar(&f.opts.JSON, "json", false, "print go test -json's events and nothing else")
	fs.Func("shuffle", "on, off or a `seed`: a random order; a seed gives the same order as in go test", func(value string) error {
		seed, err := strconv.ParseInt(value, 10, 64)
		switch {
		case value == "off":
			opts.Shuffle = nil
		case value == "on":
			opts.Shuffle = new(rand.Int64N(1e9))
		case err != nil:
			return errors.New("expected on, off or a whole number")
		default:
			opts.Shuffle = &seed
		}
		return nil
	})
	forwardFlags(fs, &opts.Args, "-test.", "short fullpath artifacts benchmem",
		"benchtime fuzztime fuzzminimizetime blockprofilerate memprofilerate mutexprofilefraction")
	fs.StringVar(&f.opts.OutputDir, "outputdir", "", goFlagUsage)
	fs.StringVar(&f.opts.Outputs.Coverage, "coverprofile", "", goFlagUsage)
	fs.StringVar(&opts.Run, "run", "", goFlagUsage)
	fs.StringVar(&opts.Skip, "skip", "", goFlagUsage)
	fs.BoolVar(&opts.FailFast, "failfast", false, goFlagUsage)
	fs.DurationVar(&opts.Timeout, "timeout", 10*time.Minute, goFlagUsage)
	opts.Count = 1
	fs.Func("count", goFlagUsage, atLeast(0, func(n int) { opts.Count = n }))
	fs.Func("parallel", goFlagUsage, atLeast(1, func(n int) { opts.Args = append(opts.Args, fmt.Sprint("-test.parallel=", n)) }))
	fs.Func("p", goFlagUsage, atLeast(1, func(n int) {
		opts.Processes, f.opts.Build.Flags = n, append(f.opts.Build.Flags, fmt.Sprint("-p=", n))
	}))
	fs.BoolFunc("v", goFlagUsage, func(value string) error {
		f.opts.Verbose = value != "false" && value != "0"
		return nil
	})
	fs.Func("cpu", goFlagUsage, func(value string) error {
		if opts.CPU = strings.ReplaceAll(value, " ", ""); opts.CPU != "" && !cpuList.MatchString(opts.CPU) {
			return errors.New("expected numbers of cores, such as 1,2,4")
		}
		return nil
	})
	fs.Func("exec", goFlagUsage, func(value string) error {
		opts.Exec = build.SplitWords(value)
		return nil
	})

	for _, name := range goTestOnlyValued {
		fs.Func(name, goFlagUsage, func(value string) error {
			f.goTestOnly[name] = value != ""
			return nil
		})
	}
	for _, name := range goTestOnlySwitches {
		fs.BoolFunc(name, goFlagUsage, func(value string) error {
			f.goTestOnly[name] = value != "false" && value != "0"
			return nil
		})
	}
}

func atLeast(least int, set func(int)) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < least {
			return fmt.Errorf("expected a whole number, %d or more", least)
		}
		set(n)
		return nil
	}
}
