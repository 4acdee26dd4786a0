package build

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/engine"
)

// addEngine adds the engine to the build.
func (p *Plan) addEngine(pkgs []*Package) error {
	overlay, err := p.readOverlay(p.setup.Flags)
	if err != nil {
		return err
	}
	engine.Remove(overlay)
	t := p.Toolchain
	e, err := engine.Install(p.cache.dir, engine.Toolchain{
		GOROOT: t.GOROOT, GOVERSION: t.GOVERSION, GOARCH: t.GOARCH, GOMODCACHE: t.GOMODCACHE, Overlay: overlay,
	})
	if err != nil {
		return err
	}
	if err := p.checkEngineCompatible(e); err != nil {
		return err
	}
	if e.New {
		p.inputsRewritten = true
		p.logNotice("making the engine from %s; the standard library is compiled again, once", t.GOVERSION)
	}

	path := e.OverlayFile // never trimmed, so an IDE's settings may name it
	if len(overlay) > 0 {
		maps.Copy(overlay, e.Replace)
		data, err := json.Marshal(overlayFile{overlay})
		if err != nil {
			return err
		}
		if path, err = p.putOverlayFile(data); err != nil {
			return err
		}
	}
	p.Engine = true
	p.atomicFlags = p.computeAtomicFlags(pkgs)
	p.setup.Flags = slices.Concat(withoutFlags(p.setup.Flags, "overlay"), []string{"-overlay=" + path}, slices.Sorted(maps.Values(p.atomicFlags)))
	if e.GOROOT != "" {
		p.setup.GoEnv = []string{"GOROOT=" + e.GOROOT, "GOTOOLCHAIN=local"}
	}
	return nil
}

// checkEngineCompatible returns what in the user's flags or packages rules the engine out.
func (p *Plan) checkEngineCompatible(e *engine.Engine) error {
	if compiler, _ := p.Flag("compiler"); compiler == "gccgo" {
		return errors.New("the engine does not support gccgo")
	}
	var covered []string
	if list, set := p.Flag("coverpkg"); set {
		covered = strings.Split(list, ",")
	}
	for _, t := range p.Targets {
		if t.ImportPath == "runtime" {
			return errors.New("the engine cannot run the tests of the runtime that it changes")
		}
		if _, set := p.Flag("coverpkg"); !set && p.Covered() {
			covered = append(covered, t.ImportPath)
		}
	}
	for _, path := range e.Packages {
		changed := &Package{ImportPath: path, Standard: true}
		if slices.ContainsFunc(covered, func(pattern string) bool { return p.matches(pattern, changed) }) {
			return fmt.Errorf("go cannot measure the coverage of package %s, which the engine changes", path)
		}
	}
	return nil
}

// computeAtomicFlags returns the -gcflags that give atomic.AddInt32 and similar functions a switch
// point. They slow math and math/bits down, so they go only to the packages that
// call those functions, and to their importers, into which the calls may be inlined.
func (p *Plan) computeAtomicFlags(pkgs []*Package) map[string]string {
	callers := map[string]bool{}
	for _, pkg := range pkgs {
		callers[pkg.ImportPath] = !pkg.Standard && slices.Contains(pkg.Imports, "sync/atomic") && pkg.callsAtomicFunctions()
	}
	flags := map[string]string{}
	for _, pkg := range pkgs {
		if slices.ContainsFunc(pkg.Imports, func(path string) bool { return strings.HasPrefix(path, "simd") }) {
			continue // its functions are nothing but intrinsics
		}
		if pkg.Standard || !callers[pkg.ImportPath] && !slices.ContainsFunc(pkg.Imports, func(path string) bool { return callers[path] }) {
			continue
		}
		path := pkg.basePath()
		i := slices.IndexFunc(pkgs, func(plain *Package) bool { return plain.ImportPath == path })
		if i >= 0 && (pkg.Name != "main" || !strings.HasSuffix(path, ".test")) {
			pattern := path + "="
			if path == fileListPackage {
				pattern = ""
			}
			own := strings.TrimSuffix(p.gcflagsOf(pkgs[i]), engine.NoIntrinsics) // GOFLAGS may be from detent goflags
			flags[path] = "-gcflags=" + pattern + strings.TrimSpace(strings.TrimSpace(own)+" "+engine.NoIntrinsics)
		}
	}
	return flags
}

// basePath returns the import path of the package that pkg is a test variant of, or
// else its own. All of a package's variants are compiled with its flags.
func (pkg *Package) basePath() string {
	path, _, _ := strings.Cut(pkg.ImportPath, " ")
	if path == pkg.ForTest+"_test" {
		return pkg.ForTest
	}
	return path
}

func (pkg *Package) callsAtomicFunctions() bool {
	return slices.ContainsFunc(slices.Concat(pkg.GoFiles, pkg.CgoFiles), func(name string) bool {
		text, _ := os.ReadFile(filepath.Join(pkg.Dir, name)) // the compiler reports a file that cannot be read
		return engine.AtomicFunctions.Match(text)
	})
}

// gcflagsOf returns the user's compiler flags for pkg: the last -gcflags whose pattern matches it.
func (p *Plan) gcflagsOf(pkg *Package) string {
	for _, word := range slices.Backward(append(p.Toolchain.Flags(), p.opts.Flags...)) {
		name, value, _ := SplitFlag(word)
		if value = strings.TrimSpace(value); name != "gcflags" {
			continue
		}
		if value == "" || value[0] == '-' {
			if !pkg.DepOnly {
				return value
			}
		} else if pattern, flags, _ := strings.Cut(value, "="); p.matches(strings.TrimSpace(pattern), pkg) {
			return flags
		}
	}
	return ""
}

// matches reports whether pkg fits one of go's package patterns.
func (p *Plan) matches(pattern string, pkg *Package) bool {
	name := pkg.ImportPath
	switch first, _, _ := strings.Cut(pattern, "/"); first {
	case "all":
		return true
	case "std":
		return pkg.Standard
	case "work":
		return pkg.Module != nil && pkg.Module.Main
	case ".", "..":
		pattern, name = filepath.ToSlash(p.abs(pattern)), filepath.ToSlash(pkg.Dir)
	}
	wild := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\.\.\.`, ".*")
	if stem, ok := strings.CutSuffix(wild, "/.*"); ok {
		wild = stem + "(/.*)?"
	}
	matched, _ := regexp.MatchString("^"+wild+"$", name)
	return matched
}

// GoSettings returns the flags that make go build as the plan does, and the
// KEY=value additions that its environment then needs.
func (p *Plan) GoSettings() (flags, env []string) { return p.setup.Flags, p.setup.GoEnv }
