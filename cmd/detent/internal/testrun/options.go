package testrun

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/suite"
)

// Options are what the flags of detent test say.
type Options struct {
	// Build has the packages and the build flags. Relative paths start from Build.Dir,
	// which is absolute, or "" for the working directory.
	Build build.Options
	// Suite has the selection and the flags for the tests. Run sets its Config, Launcher,
	// Quarantine, Cache and Replay, and its engine settings.
	Suite   suite.Options
	Outputs report.Outputs
	// OutputDir, if not "", is the tests' -test.outputdir.
	OutputDir string

	// Environments names the [env.NAME] tables to run in, one after another.
	Environments []string
	// Event names the [event.NAME] table to run, or is "auto".
	Event string

	// Seed and Virtual ask for the engine. A nil Virtual leaves it to the configuration.
	Seed    *uint64
	Virtual *bool
	// Stock rules the engine out.
	Stock bool

	Verbose, JSON bool
	// NoCache runs packages whose passes are cached.
	NoCache bool
	// TestFlagNames are the flags in Suite.Rerun.Args that only the tests can know.
	TestFlagNames []string
}

func (o Options) resolvePath(path string) string {
	if path == "" || filepath.IsAbs(path) || o.Build.Dir == "" {
		return path
	}
	return filepath.Join(o.Build.Dir, path)
}

// resolveOutputs returns a copy of o.Outputs whose paths do not depend on o.Build.Dir.
func (o Options) resolveOutputs() report.Outputs {
	outputs := o.Outputs
	if !filepath.IsAbs(outputs.Coverage) && outputs.Coverage != "" {
		outputs.Coverage = filepath.Join(o.OutputDir, outputs.Coverage) // as go test does
	}
	outputs.Coverage, outputs.Results = o.resolvePath(outputs.Coverage), o.resolvePath(outputs.Results)
	outputs.Files = make(map[string]string)
	for format, path := range o.Outputs.Files {
		outputs.Files[format] = o.resolvePath(path)
	}
	return outputs
}

func (o Options) validate() error {
	isolate := o.Suite.Settings.Isolate
	switch {
	case o.Stock && o.Virtual != nil && *o.Virtual:
		return errors.New("-virtual needs the engine, which -stock leaves out; give one")
	case o.Suite.Order == nil:
	case o.Suite.Shuffle != nil:
		return errors.New("-order and -shuffle both say what order to run in; give one")
	case o.Suite.Shard.Total > 0:
		return errors.New("-order runs its tests in one process, which -shard cannot divide; give one")
	case isolate != nil && *isolate:
		return errors.New("-order runs its tests in one process, and -isolate each in its own; give one")
	}
	return nil
}

// complete fills in the fields of o.Build and o.Suite that follow from the other options and conf.
func (o *Options) complete(conf *config.Config) (err error) {
	if err := o.validate(); err != nil {
		return err
	}
	o.selectEngine(conf)
	s := &o.Suite
	s.Config, s.Replay, s.Timeout = conf, o.Verbose || o.JSON, max(s.Timeout, 0)
	if s.Count == 0 {
		s.Count, s.Run = 1, "^$"
	}
	s.Args = slices.Clip(s.Args)
	if o.OutputDir != "" {
		dir, err := filepath.Abs(o.resolvePath(o.OutputDir))
		if err != nil {
			return err
		}
		s.Args = append(s.Args, "-test.outputdir="+dir)
	}
	if len(s.Rerun.Args) > 0 {
		s.Args = append(s.Args, s.Rerun.Args[1:]...) // after -args
	}
	if len(o.Build.Patterns) > 0 && strings.HasSuffix(o.Build.Patterns[0], ".go") {
		s.Rerun.Files = o.Build.Patterns
	}
	// go test's rule. Also, a cached package has no new timings, and the cache key
	// has neither an environment's services nor its variables.
	s.Cache = !o.NoCache && (o.Build.Patterns != nil || o.Build.Modules) && s.Rerun.Args == nil && s.Shuffle == nil &&
		!s.OnlyQuarantined && !o.Outputs.UpdateTimings && o.Environments == nil

	if o.Outputs.Coverage != "" {
		o.Build.Flags = append(slices.Clip(o.Build.Flags), "-cover")
	}
	o.Build.Eager = s.Shard.Total == 0 && !s.OnlyQuarantined
	o.Build.Ordered = s.Order != nil
	s.Quarantine, err = quarantine.Load(conf.Dir)
	return err
}

// selectEngine leaves the engine off unless it is asked for, so that detent test means what go test means.
func (o *Options) selectEngine(conf *config.Config) {
	o.Suite.Virtual = conf.Virtual && !o.Stock
	if o.Virtual != nil {
		o.Suite.Virtual = *o.Virtual
	}
	o.Build.Engine = build.EngineOff
	if o.Suite.Virtual || o.Seed != nil && !o.Stock {
		o.Build.Engine = build.EngineRequired
		o.Suite.RandomSeeds = o.Seed == nil
		if o.Seed != nil {
			o.Suite.Seed = *o.Seed
		}
	}
}
