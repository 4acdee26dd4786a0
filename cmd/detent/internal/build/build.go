// Package build turns package patterns into cached test binaries. It is the
// only part of detent that runs the go command.
//
// [Load] lists the packages and their tests without compiling or running
// anything. [Plan.Build] then hands out one [Binary] per package as soon as it
// is ready, so that running can overlap building. A binary is kept under a
// digest of all that went into it, and is linked again only if that cannot be
// known or the cached file is damaged.
package build

import (
	"context"
	"io"
	"strings"
)

// An EngineMode says when test binaries are built with the engine.
type EngineMode int

const (
	EngineOff      EngineMode = iota // never
	EngineRequired                   // always; Load fails if this Go is not supported
)

// Options say what to build. The zero value builds the package in the current
// directory as go test would.
type Options struct {
	Dir      string   // where go runs and Patterns are resolved
	Patterns []string // packages, as go test takes them
	Flags    []string // go test's build flags, each one word: -race, -tags=x, -cover, -vet=off
	Env      []string // KEY=value additions to the environment of go and of the tests
	Engine   EngineMode

	// Modules extends Patterns, which then default to ./..., to all the modules that
	// they cover, in a workspace or not. One that does not load is a target that fails to build.
	Modules bool
	// Ordered builds binaries that can run their tests in any order.
	Ordered bool
	// Shims, if not nil, returns the files to add to a target's external test package.
	Shims func(*Target) []Shim
	// Debug keeps the symbols that a debugger needs.
	Debug bool
	// Eager lets Load start the build. The caller means to build every target.
	Eager bool
	// Log receives notices and go's own messages, such as downloads. Nil drops them.
	Log io.Writer
	// Toolchain is the result of [FindToolchain] for Dir and Env, if the caller has it.
	Toolchain *Toolchain
}

// A Plan is the selected packages, ready to be built.
type Plan struct {
	Toolchain *Toolchain
	Targets   []*Target // sorted by import path
	Engine    bool      // whether the binaries have the engine

	// modules has a plan for each module, if go cannot run just in opts.Dir. They do the building.
	modules []*Plan

	opts     Options
	patterns []string // opts.Patterns as go understands them
	setup    engineSetup
	cache    cache
	workDir  workDir
	// atomicFlags holds the -gcflags in setup.Flags that the engine added, by import path.
	atomicFlags map[string]string

	// externalStamps holds the stamps of listingInputs.External by path, if the listing was cached.
	externalStamps map[string]string

	speculation     *speculativeBuild
	inputsRewritten bool // an overlay was absent or damaged when speculation started
	listingCached   bool // go list was not run
	downloaded      bool // go list wrote to standard error, as it does when it fetches modules
}

// A Target is one selected package.
type Target struct {
	// ImportPath selects the package when it is given as a pattern. If it would select
	// another module's package, it is the directory instead, such as ./a, and needs Options.Modules.
	ImportPath string
	Dir        string
	Root       string // of its module, or GOROOT; empty if it has none

	// HasTestFiles is false for a package that go test only compiles and vets.
	HasTestFiles bool
	// Tests names the top-level tests, fuzz targets and runnable examples, in
	// the order that the binary runs them.
	Tests      []string
	Benchmarks []string

	// Key is a digest of all that goes into the binary. It is final once the target is built.
	Key string

	inputKey  string // the part of Key that is known before linking
	pkg       *Package
	main      *Package // the generated main package; nil without test files
	orderable bool
	shims     []Shim
	// listed holds all the packages of the listing that it is from, by import path.
	listed map[string]*Package
	plan   *Plan // of its module; nil for a module that did not load
}

// Loaded reports whether go could read the package, so that Tests is all of them.
func (t *Target) Loaded() bool { return t.pkg.Error == nil && (t.main == nil || t.main.Error == nil) }

// A Binary is the outcome of building a Target.
type Binary struct {
	*Target

	// Path is the cached test executable; run it through [Binary.NewExecutable]. It is
	// empty if the build failed or the package has no test files.
	Path string
	// Launcher goes before Path on a command line, for a foreign platform.
	Launcher []string
	// Env holds the KEY=value additions that its processes need.
	Env []string

	GoVersion string // of the toolchain that built it
	Orderable bool   // it obeys [OrderVariable]
	Cached    bool   // go was not asked to build it

	// FailedBuild is go's name for the package that did not load, compile,
	// pass vet or link. It is empty if the build succeeded.
	FailedBuild string
	// Output is what the tools printed: errors if the build failed, else warnings.
	Output string

	// CoverFiles are to be copied into the -test.gocoverdir of each process.
	CoverFiles []string
	// Summary and Profile are go's own result line and coverage blocks for a
	// package without test files.
	Summary, Profile string

	source *executableSource
}

// Load lists the packages that opts selects. A package that is broken is still
// a target, and fails to build. A pattern that names nothing is an error.
// The caller must close the plan after its last test process has exited.
func Load(ctx context.Context, opts Options) (*Plan, error) {
	if opts.Log == nil {
		opts.Log = io.Discard
	}
	p := &Plan{Toolchain: opts.Toolchain, opts: opts}
	var err error
	if p.Toolchain == nil {
		if p.Toolchain, err = FindToolchain(ctx, opts.Dir, opts.Env); err != nil {
			return nil, err
		}
	}
	if p.cache, err = openCache(); err != nil {
		return nil, err
	}
	p.workDir.cache = p.cache
	project := newProject(opts.Dir, p.Toolchain)
	selected, err := project.selectModules(opts)
	if selected != nil {
		err = p.loadModules(ctx, project, selected)
	} else if err == nil {
		if err = p.load(ctx); err != nil {
			err = project.addModulesHint(err, opts)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Plan) load(ctx context.Context) (err error) {
	outdated := p.opts.Eager && p.startSpeculativeBuild(ctx)
	l, snapshot := p.loadCachedListing()
	if p.listingCached = l != nil; !p.listingCached {
		if l, err = p.listAndCache(ctx, snapshot); err != nil {
			return err
		}
	}
	p.patterns = l.Patterns
	if len(l.Nested) > 0 && !p.opts.Modules {
		p.logNotice("separate modules are left out without -modules: %s", strings.Join(l.Nested, ", "))
	}
	if p.Targets, err = findTargets(l.Packages); err != nil {
		return err
	}
	if err := p.configure(l.Packages); err != nil {
		return err
	}
	if err := p.assignKeys(l.Packages); err != nil {
		return err
	}
	if outdated {
		p.saveHint()
	}
	return nil
}

// engineSetup is how the engine changes a build. All of it, with the contents
// of the files in an -overlay, goes into the cache keys.
type engineSetup struct {
	Flags []string // replaces the user's build flags, each one word
	GoEnv []string // additions to the environment of go
}

// configure sets the flags and environment of the build.
func (p *Plan) configure(pkgs []*Package) error {
	flags := p.opts.Flags
	if p.assignShims() {
		overlay, err := p.writeShimOverlay()
		if err != nil {
			return err
		}
		flags = append(withoutFlags(flags, "overlay"), "-overlay="+overlay)
	}
	p.setup = engineSetup{Flags: flags}

	if p.opts.Engine == EngineOff {
		return nil
	}
	return p.addEngine(pkgs)
}

// Build calls ready once for each of targets, one call at a time: in each module first
// for those in the cache, then for the others in order, as go finishes them.
// A package that does not build is reported in its Binary, not as an error.
func (p *Plan) Build(ctx context.Context, targets []*Target, ready func(*Binary)) error {
	if p.modules != nil {
		return p.buildModules(ctx, targets, ready)
	}
	var stale []*Target
	for _, t := range targets {
		if b := p.lookup(t); b != nil {
			b.Cached = true
			ready(b)
		} else {
			stale = append(stale, t)
		}
	}
	defer p.cancelSpeculativeBuild()
	adopted, rest := p.adoptSpeculativeBuild(stale)
	if len(stale) == 0 {
		return nil
	}
	if adopted != nil {
		if err := p.collectBinaries(ctx, p.speculation.goTest, adopted, ready); err != nil {
			return err
		}
	}
	if p.opts.Eager && rest != nil {
		p.saveHint() // the last one did not predict this
	}
	return p.compile(ctx, rest, ready)
}

// Close stops any build that is still running and removes the plan's executables.
func (p *Plan) Close() {
	for _, module := range p.modules {
		module.Close()
	}
	p.cancelSpeculativeBuild()
	p.workDir.remove()
	p.cache.trim()
}

// BuildAll builds every target, and returns the binaries in the same order.
func (p *Plan) BuildAll(ctx context.Context) ([]*Binary, error) {
	built := make(map[*Target]*Binary)
	if err := p.Build(ctx, p.Targets, func(b *Binary) { built[b.Target] = b }); err != nil {
		return nil, err
	}
	binaries := make([]*Binary, len(p.Targets))
	for i, t := range p.Targets {
		binaries[i] = built[t]
	}
	return binaries, nil
}

// Covered reports whether the binaries measure coverage.
func (p *Plan) Covered() bool {
	_, mode := p.Flag("covermode")
	_, pkgs := p.Flag("coverpkg")
	return p.Enabled("cover") || mode || pkgs
}

// CoverMode returns the mode of their coverage profiles.
func (p *Plan) CoverMode() string {
	if mode, _ := p.Flag("covermode"); mode != "" {
		return mode
	}
	if p.Enabled("race") {
		return "atomic"
	}
	return "set"
}
