package build

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// loadModules makes p the union of a plan for each module in s.
func (p *Plan) loadModules(ctx context.Context, project *project, s selection) error {
	dirs := s.listDirs()
	errs := make([]error, len(dirs))
	var loading errgroup.Group
	loading.SetLimit(runtime.GOMAXPROCS(0))
	for i, dir := range dirs {
		module := &Plan{cache: p.cache}
		module.workDir.cache = p.cache
		p.modules = append(p.modules, module)
		loading.Go(func() error {
			opts := p.opts
			opts.Toolchain = p.Toolchain
			if module.opts, errs[i] = project.newModuleOptions(ctx, opts, s, dir); errs[i] == nil {
				module.Toolchain = module.opts.Toolchain
				errs[i] = module.load(ctx)
			}
			return nil
		})
	}
	_ = loading.Wait()

	seenDirs := make(map[string]bool)
	for i, module := range p.modules {
		switch err := errs[i]; {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errNoPackages):
			continue
		case err != nil && (dirs[i] == "" || !p.opts.Modules):
			return err
		case err != nil:
			p.Targets = append(p.Targets, newBrokenModule(project, dirs[i], err))
			continue
		}
		for _, t := range module.Targets {
			if seenDirs[t.Dir] {
				continue
			}
			seenDirs[t.Dir], t.plan = true, module
			if _, dir := project.findPackage(t.ImportPath); dirs[i] != "" && dir != t.Dir && t.ImportPath != fileListPackage {
				t.ImportPath = project.formatDir(t.Dir)
			}
			p.Targets = append(p.Targets, t)
		}
	}
	if len(p.Targets) == 0 {
		return errNoPackages
	}
	slices.SortFunc(p.Targets, compareTargets)
	p.Engine = p.opts.Engine == EngineRequired
	return nil
}

// newBrokenModule returns the target that stands for all the packages of the module in dir.
func newBrokenModule(project *project, dir string, cause error) *Target {
	name := project.formatDir(dir)
	pkg := &Package{Dir: dir, Error: &struct{ Err string }{fmt.Sprintf("the module in %s does not load:\n%v\n", name, cause)}}
	pkg.sources = &sources{pkg: pkg}
	return &Target{ImportPath: name + "/...", Dir: dir, Root: dir, pkg: pkg}
}

// buildModules is [Plan.Build] for a plan with modules. If go fails as a whole in
// one module, only that module's targets fail.
func (p *Plan) buildModules(ctx context.Context, targets []*Target, ready func(*Binary)) error {
	var modules []*Plan // in the order of targets
	byModule := make(map[*Plan][]*Target)
	for _, t := range targets {
		if t.plan == nil {
			ready(&Binary{Target: t, FailedBuild: t.ImportPath, Output: t.pkg.Error.Err})
			continue
		}
		if byModule[t.plan] == nil {
			modules = append(modules, t.plan)
		}
		byModule[t.plan] = append(byModule[t.plan], t)
	}
	var mu sync.Mutex
	reported := make(map[*Target]bool)
	report := func(b *Binary) {
		mu.Lock()
		defer mu.Unlock()
		if !reported[b.Target] {
			reported[b.Target] = true
			ready(b)
		}
	}
	var building errgroup.Group
	building.SetLimit(max(2, runtime.GOMAXPROCS(0)/4)) // each go command is parallel too, except at its start and end
	for _, module := range modules {
		building.Go(func() error {
			if err := module.Build(ctx, byModule[module], report); err != nil && ctx.Err() == nil {
				for _, t := range byModule[module] {
					report(&Binary{Target: t, FailedBuild: t.ImportPath, Output: err.Error() + "\n"})
				}
			}
			return context.Cause(ctx)
		})
	}
	return building.Wait()
}
