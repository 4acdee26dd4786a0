package build

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"
)

// A project is the modules in and around the directory where go runs. It reads
// only files, so it never downloads, and a broken go.mod does not stop it.
type project struct {
	dir       string // absolute
	toolchain *Toolchain
	// mainModules are those that go knows in dir. allModules starts with them.
	mainModules []*Module
	allModules  func() []*Module
}

func newProject(dir string, toolchain *Toolchain) *project {
	p := &project{toolchain: toolchain}
	p.dir, _ = filepath.Abs(dir)
	if filepath.IsAbs(toolchain.GOWORK) {
		for _, moduleDir := range listWorkspaceDirs(toolchain.GOWORK) {
			p.mainModules = append(p.mainModules, readModule(moduleDir))
		}
	} else if root := toolchain.Root(); root != "" {
		p.mainModules = []*Module{readModule(root)}
	}
	p.allModules = sync.OnceValue(func() []*Module { return slices.Concat(p.mainModules, findModules(p.getRoot())) })
	return p
}

func (p *project) getRoot() string {
	if root := p.toolchain.Root(); isWithin(root, p.dir) {
		return root
	}
	return p.dir
}

func (p *project) isMain(moduleDir string) bool {
	return slices.ContainsFunc(p.mainModules, func(m *Module) bool { return m.Dir == moduleDir })
}

// formatDir returns dir as a package pattern.
func (p *project) formatDir(dir string) string { return formatRelative(p.dir, dir) }

func formatRelative(base, path string) string {
	relative, err := filepath.Rel(base, path)
	if relative = filepath.ToSlash(relative); err != nil || isDirPattern(relative) {
		return cmp.Or(relative, path)
	}
	return "./" + relative
}

// findPackage returns the first module that has the package, and its directory there.
// The module is nil if there is none, as for the standard library and dependencies.
func (p *project) findPackage(importPath string) (_ *Module, dir string) {
	search := func(modules []*Module) (*Module, string) {
		for _, m := range modules {
			if rest, ok := strings.CutPrefix(importPath+"/", m.Path+"/"); ok && hasPackage(m.Dir, rest) {
				return m, filepath.Join(m.Dir, rest)
			}
		}
		return nil, ""
	}
	if m, dir := search(p.mainModules); m != nil || p.isStandard(importPath) {
		return m, dir
	}
	return search(p.allModules())
}

func (p *project) isStandard(importPath string) bool {
	return hasPackage(filepath.Join(p.toolchain.GOROOT, "src"), importPath)
}

// IsLocal reports whether the [Target.ImportPath] names a package of the standard
// library or of a module of the project in dir. It never has go look the path up, which
// could download it.
func IsLocal(ctx context.Context, dir, importPath string) (bool, error) {
	toolchain, err := FindToolchain(ctx, dir, nil)
	if err != nil {
		return false, err
	}
	p := newProject(dir, toolchain)
	if isDirPattern(importPath) {
		return hasPackage(filepath.Join(p.dir, importPath), "."), nil
	}
	m, _ := p.findPackage(importPath)
	return m != nil || p.isStandard(importPath), nil
}

// hasPackage reports whether the module at root has Go files in the given directory.
func hasPackage(root, relativeDir string) bool {
	dir := filepath.Join(root, relativeDir)
	if !isWithin(root, dir) {
		return false
	}
	if owner := findModuleDir(dir); owner != root && isWithin(root, owner) {
		return false
	}
	files, _ := os.ReadDir(dir)
	return slices.ContainsFunc(files, func(f os.DirEntry) bool { return strings.HasSuffix(f.Name(), ".go") })
}

func hasGoMod(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil && !info.IsDir()
}

// findModuleDir returns the directory of the module that dir is in, or "".
func findModuleDir(dir string) string {
	for ; !hasGoMod(dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// listWorkspaceDirs returns the directories that a go.work file uses.
func listWorkspaceDirs(path string) (dirs []string) {
	text, _ := os.ReadFile(path)
	if work, err := modfile.ParseWork(path, text, nil); err == nil { // else go reports the error
		for _, use := range work.Use {
			dirs = append(dirs, resolve(filepath.Dir(path), use.Path))
		}
	}
	return dirs
}

func readModule(dir string) *Module {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	m := &Module{Dir: dir, Path: modfile.ModulePath(text)}
	if file, err := modfile.ParseLax("go.mod", text, nil); err == nil {
		for _, ignore := range file.Ignore {
			m.ignored = append(m.ignored, ignore.Path)
		}
	}
	return m
}

// ignores reports whether an ignore directive of m covers dir, which is below m.Dir.
func (m *Module) ignores(dir string) bool {
	relative := filepath.ToSlash(strings.TrimPrefix(dir, m.Dir)) + "/"
	return slices.ContainsFunc(m.ignored, func(path string) bool {
		path, anchored := strings.CutPrefix(path, "./")
		index := strings.Index(relative, fmt.Sprintf("/%s/", strings.Trim(path, "/")))
		return index == 0 || index > 0 && !anchored
	})
}

// ListModules returns the Path and Dir of the modules that a go.work in the absolute
// directory root uses, and then of all those in or below root.
func ListModules(root string) (modules []*Module) {
	for _, dir := range listWorkspaceDirs(filepath.Join(root, "go.work")) {
		modules = append(modules, readModule(dir))
	}
	return append(modules, findModules(root)...)
}

// findModules returns each module in or below the absolute directory
// root, in lexical order. It skips the directories that the pattern ./... does.
func findModules(root string) (modules []*Module) {
	var enclosing []*Module
	if dir := findModuleDir(root); dir != "" {
		enclosing = append(enclosing, readModule(dir))
	}
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return nil //nolint:nilerr // go list reports directories that cannot be read
		}
		dir := filepath.Join(root, name)
		enclosing = slices.DeleteFunc(enclosing, func(m *Module) bool { return !isWithin(m.Dir, dir) })
		if base := d.Name(); name != "." && (isIgnoredDir(base) || base == "vendor" || base == "node_modules" ||
			len(enclosing) > 0 && enclosing[len(enclosing)-1].ignores(dir)) {
			return fs.SkipDir
		}
		if hasGoMod(dir) {
			m := readModule(dir)
			modules, enclosing = append(modules, m), append(enclosing, m)
		}
		return nil
	})
	return modules
}
