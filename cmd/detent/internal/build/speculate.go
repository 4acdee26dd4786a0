package build

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// Listing packages and hashing their sources take as long as a fifth of a small
// build. So Load predicts which packages are stale, from the previous call, and
// has go build them meanwhile. The prediction decides nothing: Build adopts
// that command only if it would have started the same one.

// A speculativeBuild is a build that started before the packages were listed.
type speculativeBuild struct {
	*goTest
	started time.Time
	setup   engineSetup
	stale   []string // import paths; nil means all that the patterns name
}

// A hint is the state of the editable packages at the last call like this one.
type hint struct {
	Setup    engineSetup
	Packages []hintPackage // each after those that it imports
}

type hintPackage struct {
	Stamps  map[string]string
	Imports []int
	Target  string // the import path of the target whose root package this is
}

func (p *Plan) hintName() string {
	o := p.opts
	return Digest("hint 1", p.abs("."), p.Toolchain.GOROOT, p.Toolchain.GOFLAGS, fmt.Sprint(o.Engine, o.Ordered, o.Debug),
		Digest(o.Patterns...), Digest(o.Flags...), Digest(o.Env...))
}

// rootName is the entry which says that something has been built in this project.
func (p *Plan) rootName() string { return Digest("root", p.Toolchain.Root()) }

// startSpeculativeBuild starts the build that is likely to be needed. It reports whether the
// hint is out of date.
func (p *Plan) startSpeculativeBuild(ctx context.Context) (outdated bool) {
	if _, whole := p.Flag("coverpkg"); whole {
		return false
	}
	h := &speculativeBuild{started: time.Now(), setup: engineSetup{Flags: p.opts.Flags}}
	args := p.opts.Patterns
	if last, ok := p.CacheGet[hint](p.hintName()); ok {
		if h.setup, h.stale = last.Setup, last.findStaleTargets(); h.stale == nil {
			return false
		}
		args = h.stale
	} else if p.cache.use(p.rootName()) || p.opts.Ordered || p.opts.Engine == EngineRequired || filepath.IsAbs(p.Toolchain.GOWORK) {
		return true
	}
	if len(splitBatches(args)) <= 1 && !slices.Contains(args, fileListPackage) {
		var err error
		if h.goTest, err = p.startGoTest(ctx, h.setup, args); err == nil {
			p.speculation = h
		}
	}
	return true
}

func (h *hint) findStaleTargets() (stale []string) {
	changed := make([]bool, len(h.Packages))
	for i, pkg := range h.Packages {
		changed[i] = slices.ContainsFunc(pkg.Imports, func(dep int) bool { return changed[dep] }) || anyStampChanged(pkg.Stamps)
		if changed[i] && pkg.Target != "" {
			stale = append(stale, pkg.Target)
		}
	}
	return stale
}

func (p *Plan) saveHint() {
	h := hint{Setup: p.setup}
	const unchanging = -1
	index := make(map[*sources]int)
	var add func(*sources) int
	add = func(s *sources) int {
		if i, seen := index[s]; seen {
			return i
		}
		index[s] = unchanging
		pkg := hintPackage{Stamps: s.stamps}
		for _, dep := range s.imports {
			if i := add(dep); i != unchanging {
				pkg.Imports = append(pkg.Imports, i)
			}
		}
		if len(pkg.Stamps)+len(pkg.Imports) > 0 {
			index[s] = len(h.Packages)
			h.Packages = append(h.Packages, pkg)
		}
		return index[s]
	}
	for _, t := range p.Targets {
		if i := add(t.top().sources); i != unchanging {
			h.Packages[i].Target = t.ImportPath
		}
	}
	p.CachePut(p.hintName(), h)
	if !p.cache.use(p.rootName()) {
		p.CachePut(p.rootName(), true)
	}
}

// adoptSpeculativeBuild divides the stale targets into those that the speculative build
// covers, and the rest. It cancels a speculative build that does not match the plan.
func (p *Plan) adoptSpeculativeBuild(stale []*Target) (adopted, rest []*Target) {
	h := p.speculation
	if h == nil {
		return nil, stale
	}
	predicted := make(map[string]bool)
	for _, path := range h.stale {
		predicted[path] = true
	}
	expected := len(predicted)
	if h.stale == nil {
		expected = len(p.Targets)
	}
	valid := !p.downloaded && !p.inputsRewritten && slices.Equal(h.setup.Flags, p.setup.Flags) && slices.Equal(h.setup.GoEnv, p.setup.GoEnv)
	seen := make(map[*sources]bool)
	for _, t := range stale {
		if h.stale != nil && !predicted[t.ImportPath] {
			rest = append(rest, t)
			continue
		}
		adopted = append(adopted, t)
		// Go may have read such a file before it was hashed.
		valid = valid && !t.top().sources.containsFunc(seen, func(s *sources) bool { return s.newest.After(h.started.Add(-timestampGranularity)) })
	}
	if !valid || len(adopted) != expected {
		h.kill()
		return nil, stale
	}
	return adopted, rest
}

// timestampGranularity is how far behind the time that a file is stamped with can be.
const timestampGranularity = 4 * time.Millisecond

func (p *Plan) cancelSpeculativeBuild() {
	if p.speculation != nil {
		p.speculation.close()
		p.speculation = nil
	}
}
