package build

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

// A Shim is a file that the overlay adds to a target's external test package,
// which declares fewer names than the package itself that could shadow a built-in.
type Shim struct {
	Name string // one word, for the file's name
	// Source has the clause "package shim", which is replaced. It may import the
	// standard library and the packages that the target's binary already has.
	Source string
}

const shimPrefix, shimSuffix = "detent_", "_shim_test.go"

// FileName returns the name of the shim's file in the target's directory.
func (s Shim) FileName() string { return shimPrefix + s.Name + shimSuffix }

// IsShimFile reports whether path is the file of a [Shim], which is not on disk.
func IsShimFile(path string) bool {
	return strings.HasPrefix(filepath.Base(path), shimPrefix) && strings.HasSuffix(path, shimSuffix)
}

// HasShim reports whether t's binary has a shim that [Options.Shims] returned.
func (t *Target) HasShim() bool {
	return slices.ContainsFunc(t.shims, func(s Shim) bool { return s.Source != orderShim })
}

// assignShims gives each target its shims, and reports whether any has one.
func (p *Plan) assignShims() (found bool) {
	for _, t := range p.Targets {
		// Go allows no overlay in the module cache, and a list of files has no room for one more.
		if len(t.Tests) == 0 || isWithin(p.Toolchain.GOMODCACHE, t.Dir) || t.ImportPath == fileListPackage {
			continue
		}
		if p.opts.Shims != nil {
			t.shims = p.opts.Shims(t)
		}
		if t.orderable = p.opts.Ordered; t.orderable {
			t.shims = append(t.shims, Shim{"order", orderShim})
		}
		found = found || t.shims != nil
	}
	return found
}

// writeShimOverlay returns an overlay file with the user's replacements and the targets' shims.
func (p *Plan) writeShimOverlay() (string, error) {
	replace, err := p.readOverlay(p.opts.Flags)
	if err != nil {
		return "", err
	}
	for _, t := range p.Targets {
		for _, shim := range t.shims {
			source := strings.Replace(shim.Source, "package shim\n", "package "+t.pkg.Name+"_test\n", 1)
			if replace[filepath.Join(t.Dir, shim.FileName())], err = p.putOverlayFile([]byte(source)); err != nil {
				return "", err
			}
		}
	}
	data, err := json.Marshal(overlayFile{replace})
	if err != nil {
		return "", err
	}
	return p.putOverlayFile(data)
}

// ListPackages returns the packages in t's binary that are not standard.
func (t *Target) ListPackages() (pkgs []*Package) {
	seen := make(map[string]bool)
	for queue := []*Package{t.top()}; len(queue) > 0; queue = queue[1:] {
		pkgs = append(pkgs, queue[0])
		for _, path := range queue[0].Imports {
			if dep := t.listed[path]; dep != nil && !dep.Standard && !seen[path] {
				seen[path] = true
				queue = append(queue, dep)
			}
		}
	}
	return pkgs
}
