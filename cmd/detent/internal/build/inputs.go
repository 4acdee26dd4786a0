package build

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// listingInputs are the paths on which a listing depends.
type listingInputs struct {
	Trees []string // directories that a pattern searches for packages
	Dirs  []string // of the packages that may be edited
	Files []string // such as go.mod, whether they exist or not
	// External are the directories and files of Go and of downloaded modules, which are
	// many and count by their stamps. Generated files count by their contents.
	External, Generated []string
	Embeds              []embed
}

// An embed is a pattern of a go:embed directive.
type embed struct{ Dir, Pattern string }

// findListingInputs returns the inputs of l; ok is false if l may depend on other files too.
func (p *Plan) findListingInputs(l *listing) (s listingInputs, ok bool) {
	t := p.Toolchain
	for _, name := range []string{"overlay", "modfile", "compiler"} {
		if _, set := p.Flag(name); set {
			return s, false
		}
	}
	local, ok := s.addModules(t)
	if !ok || t.GOMOD == "" { // GOPATH mode
		return s, false
	}
	s.External = append(s.External, filepath.Join(t.GOROOT, "bin", "go"))
	for _, pattern := range p.opts.Patterns {
		if root, ok := p.treeRoot(pattern); ok {
			s.Trees = append(s.Trees, root)
			for _, m := range local {
				if m.Main && isWithin(root, m.Dir) {
					s.Trees = append(s.Trees, m.Dir)
				}
			}
		} else if strings.Contains(pattern, "...") || strings.HasSuffix(pattern, ".go") || slices.Contains(metaPatterns, pattern) {
			return s, false
		}
	}
	for _, pkg := range l.Packages {
		s.addPackage(pkg, pkg.DepOnly && t.isExternal(pkg))
		for _, m := range local {
			// If two modules have the directory, go refuses the import.
			if rest, ok := strings.CutPrefix(pkg.ImportPath+"/", m.Path+"/"); ok && pkg.ForTest == "" && !pkg.Standard {
				s.Dirs = append(s.Dirs, filepath.Join(m.Dir, rest))
			}
		}
	}
	for _, paths := range []*[]string{&s.Trees, &s.Dirs, &s.Files, &s.External} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	return s, true
}

var metaPatterns = []string{"all", "std", "cmd", "tool", "work"}

func (s *listingInputs) addPackage(pkg *Package, fixed bool) {
	if fixed {
		s.External = append(s.External, pkg.Dir)
	} else {
		s.Dirs = append(s.Dirs, pkg.Dir)
		s.addModuleBoundaries(pkg, pkg.Dir)
		for _, name := range pkg.EmbedFiles {
			s.addModuleBoundaries(pkg, filepath.Dir(filepath.Join(pkg.Dir, name)))
		}
		for _, pattern := range slices.Concat(pkg.EmbedPatterns, pkg.TestEmbedPatterns, pkg.XTestEmbedPatterns) {
			s.Embeds = append(s.Embeds, embed{pkg.Dir, strings.TrimPrefix(pattern, "all:")})
		}
	}
	for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
		if filepath.IsAbs(name) {
			s.Generated = append(s.Generated, name)
		} else if fixed {
			s.External = append(s.External, filepath.Join(pkg.Dir, name))
		}
	}
}

// addModuleBoundaries adds the paths where a go.mod would take dir out of pkg's module.
func (s *listingInputs) addModuleBoundaries(pkg *Package, dir string) {
	for ; pkg.Module != nil && isWithin(pkg.Module.Dir, dir) && dir != pkg.Module.Dir; dir = filepath.Dir(dir) {
		s.Files = append(s.Files, filepath.Join(dir, "go.mod"))
	}
}

// addModules adds the files that choose the modules' versions. It returns the
// modules that are directories of the user's: main ones and replacements.
func (s *listingInputs) addModules(t *Toolchain) (local []Module, ok bool) {
	root := t.Root()
	if root == "" {
		return nil, true
	}
	s.Files = append(s.Files, filepath.Join(root, "vendor", "modules.txt"))
	s.External = append(s.External, filepath.Join(root, "vendor"))
	addReplacements := func(dir string, all []*modfile.Replace) {
		for _, r := range all {
			if r.New.Version == "" {
				local = append(local, Module{Path: r.Old.Path, Dir: resolve(dir, r.New.Path)})
			}
		}
	}
	mains := []string{root}
	if filepath.IsAbs(t.GOWORK) {
		data, _ := os.ReadFile(t.GOWORK)
		work, err := modfile.ParseWork(t.GOWORK, data, nil)
		if err != nil {
			return nil, false
		}
		s.Files, mains = append(s.Files, t.GOWORK, t.GOWORK+".sum"), nil
		addReplacements(root, work.Replace)
		for _, use := range work.Use {
			mains = append(mains, resolve(root, use.Path))
		}
	}
	for _, dir := range mains {
		data, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
		mod, err := modfile.Parse("go.mod", data, nil)
		if err != nil || mod.Module == nil || len(mod.Ignore) > 0 { // what is ignored may take long to search
			return nil, false
		}
		local = append(local, Module{Path: mod.Module.Mod.Path, Dir: dir, Main: true})
		addReplacements(dir, mod.Replace)
	}
	for _, m := range local {
		s.Files = append(s.Files, filepath.Join(m.Dir, "go.mod"), filepath.Join(m.Dir, "go.sum"))
	}
	return local, true
}
