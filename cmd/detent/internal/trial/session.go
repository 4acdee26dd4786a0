package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/token"
)

// DefaultTimeout is the real time after which one run of a test counts as hung,
// unless a flag or the configuration sets another.
const DefaultTimeout = 30 * time.Second

// Options say which tests to build, and how to run them.
type Options struct {
	Dir         string   // where go runs
	Patterns    []string // packages, as go test takes them
	Modules     bool     // see build.Options
	Flags       []string // go's build flags, each one word
	Run, Skip   string   // as for go test
	Short       bool     // as for go test
	Args        []string // the tests' own flags and arguments
	Environment string   // the NAME of an [env.NAME] table
	// Consent lists the variables that a run may change.
	Consent token.Consent
	Debug   bool // builds for a debugger

	Timeout time.Duration // of one run; see DefaultTimeout
	Workers int           // the most processes at once; 0 means one a core
	Log     io.Writer     // for notices and go's messages; may be nil

	replayed token.Setup // that of the token that the session is for, if any
}

// Progress counts work as it is done. It may be read at any time.
type Progress struct {
	Tests, Done     atomic.Int64
	Runs, Processes atomic.Int64
	// Current names the test and the experiment that started last.
	Current atomic.Pointer[string]
}

// SetCurrent records that an experiment on target has started.
func (p *Progress) SetCurrent(target Target, experiment string) {
	p.Current.Store(new(target.ID().Name + ": " + experiment))
}

// A Session is a set of built tests and their running services. It must be closed after use.
type Session struct {
	Options  Options
	Launcher *launch.Launcher
	// Targets holds the selected tests, by package and then in source order.
	Targets []Target
	// BuildErrors holds the packages that did not build.
	BuildErrors []*BuildError
	Progress    Progress

	slots   chan struct{} // one for each running process
	runners []*processRunner
	plan    *build.Plan
}

// A BuildError says that a package did not build.
type BuildError struct{ Binary *build.Binary }

func (e *BuildError) Error() string {
	return fmt.Sprintf("%s does not build:\n%s", e.Binary.ImportPath, strings.TrimRight(e.Binary.Output, "\n"))
}

// Open builds the tests that opts selects, and starts the environment's services.
// Examples and fuzz targets are left out unless opts.Run selects them.
func Open(ctx context.Context, opts Options) (*Session, error) {
	filter, err := framework.NewFilter(opts.Run, opts.Skip)
	if err != nil {
		return nil, err
	}
	if opts.Timeout < 0 || opts.Workers < 0 {
		return nil, errors.New("-timeout-each and -p cannot be negative")
	}
	opts.Workers = cmp.Or(opts.Workers, runtime.GOMAXPROCS(0))
	opts.Log = cmp.Or(opts.Log, io.Discard)
	s := &Session{Options: opts, slots: make(chan struct{}, opts.Workers)}
	if err := s.open(ctx, filter); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) open(ctx context.Context, filter framework.Filter) error {
	opts := s.Options
	toolchain, err := build.FindToolchain(ctx, opts.Dir, nil)
	if err != nil {
		return err
	}
	conf, err := config.Load(cmp.Or(opts.Dir, "."), toolchain.Root())
	if err != nil {
		return err
	}
	if s.Launcher, err = launch.New(conf, opts.Environment); err != nil {
		return err
	}
	if s.plan, err = s.load(ctx, toolchain, opts.Patterns); err != nil {
		return err
	}
	isSelected := func(test string) bool {
		return filter.Selects(test) && (opts.Run != "" || framework.KindOf(test) == framework.Test)
	}
	// A package that did not load stays, so that its error is seen.
	s.plan.Targets = slices.DeleteFunc(s.plan.Targets, func(t *build.Target) bool {
		return t.Loaded() && !slices.ContainsFunc(t.Tests, isSelected)
	})
	binaries, err := s.plan.BuildAll(ctx)
	if err != nil {
		return err
	}
	if _, err := s.Launcher.Start(ctx, s.plan.Toolchain, opts.Log); err != nil {
		return err
	}
	for _, b := range binaries {
		if b.FailedBuild != "" {
			s.BuildErrors = append(s.BuildErrors, &BuildError{b})
			continue
		}
		pkg, seen := s.newPackage(b), make(map[string]bool)
		realTimeTests, allRealTime := conf.RealTimeTests(b.ImportPath, b.Dir)
		for _, test := range b.Tests {
			if isSelected(test) && !seen[test] {
				seen[test] = true
				s.Targets = append(s.Targets, Target{
					Package: pkg, Test: test, Subtests: filter.SubtestPatterns(test), RealTime: allRealTime || slices.Contains(realTimeTests, test),
				})
			}
		}
	}
	return nil
}

// load lists packages for a build with the session's flags and extraFlags.
func (s *Session) load(ctx context.Context, toolchain *build.Toolchain, patterns []string, extraFlags ...string) (*build.Plan, error) {
	opts := build.Options{
		Dir: s.Options.Dir, Patterns: patterns, Modules: s.Options.Modules, Flags: []string{"-vet=off"}, Engine: build.EngineRequired,
		Ordered: true, Debug: s.Options.Debug, Log: s.Options.Log, Toolchain: toolchain,
	}
	if s.Options.Debug {
		opts.Flags = append(opts.Flags, "-gcflags=work=-N -l")
	}
	if s.Options.replayed.Stock {
		opts.Engine = build.EngineOff
	}
	opts.Flags = slices.Concat(opts.Flags, s.Options.Flags, extraFlags)
	if err := s.Launcher.ConfigureBuild(ctx, &opts); err != nil {
		return nil, err
	}
	return build.Load(ctx, opts)
}

func (s *Session) newPackage(b *build.Binary) *Package {
	opts := s.Options
	pkg := &Package{
		ImportPath: b.ImportPath, Dir: b.Dir, Root: b.Root, Tests: b.Tests, Orderable: b.Orderable,
		Setup: token.NewSetup(s.plan, s.Launcher.LookupEnv), Skip: opts.Skip,
		MaxTimeout: opts.Timeout, Workers: opts.Workers, LookupEnv: s.Launcher.LookupEnv, Redactor: s.Launcher.Redactor(),
	}
	pkg.Unrepeatable = slices.DeleteFunc(slices.Clone(b.Tests), func(test string) bool { return !framework.RunsOncePerProcess(b.Target, test) })
	if configured := s.Launcher.Config.For(b.ImportPath, b.Dir).TimeoutEach; configured != nil {
		pkg.MaxTimeout = cmp.Or(pkg.MaxTimeout, configured.Duration)
	}
	pkg.MaxTimeout = cmp.Or(pkg.MaxTimeout, DefaultTimeout)
	isolate := s.Launcher.Config.For(b.ImportPath, b.Dir).Isolate
	pkg.Isolated, pkg.ResetsServices = isolate != nil && *isolate, s.Launcher.Services().HasReset()
	pkg.Setup.Short, pkg.Setup.Environment, pkg.Setup.RequiredFlags = opts.Short, opts.Environment, token.ListFlagNames(opts.Args)
	pkg.Setup.Isolated, pkg.Setup.PrivateNetwork = opts.replayed.Isolated, opts.replayed.PrivateNetwork
	if opts.replayed.Local != nil {
		pkg.Setup.Local = opts.replayed.Local
	}
	runner := &processRunner{session: s, pkg: pkg, binary: b, salt: NewSalt()}
	pkg.Runner = newExclusionRunner(runner)
	s.runners = append(s.runners, runner)
	return pkg
}

// Close stops the services and removes the session's temporary files.
func (s *Session) Close() {
	if s.Launcher != nil {
		s.Launcher.Close()
	}
	if s.plan != nil {
		s.plan.Close()
	}
	for _, runner := range s.runners {
		if runner.racePlan != nil {
			runner.racePlan.Close()
		}
	}
}
