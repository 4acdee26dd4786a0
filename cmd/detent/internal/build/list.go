package build

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// A Package is what go list says about one package. A package that is compiled
// anew for a test has an ImportPath such as "a [b.test]".
type Package struct {
	ImportPath, Name, Dir, Root string
	ForTest                     string
	Standard, DepOnly           bool
	Match                       []string
	Module                      *Module
	DefaultGODEBUG              string
	Imports                     []string
	Error                       *struct{ Err string }

	GoFiles, CgoFiles, IgnoredGoFiles, InvalidGoFiles []string
	TestGoFiles, XTestGoFiles, EmbedFiles             []string
	CFiles, CXXFiles, MFiles, HFiles, FFiles, SFiles  []string
	SwigFiles, SwigCXXFiles, SysoFiles                []string
	CgoLDFLAGS, CgoPkgConfig                          []string

	EmbedPatterns, TestEmbedPatterns, XTestEmbedPatterns []string

	sources *sources // set by assignKeys
}

// A Module is the module that a Package belongs to.
type Module struct {
	Path, Version, Dir, GoVersion string
	Main                          bool

	ignored []string // the paths of its ignore directives; set by readModule
}

// listFields names Package's fields for go list, which skips the work for the others.
func listFields() string {
	var names []string
	for field := range reflect.TypeFor[Package]().Fields() {
		if field.IsExported() {
			names = append(names, field.Name)
		}
	}
	return strings.Join(names, ",")
}

// listFlags returns the user's flags for go list. Coverage flags would make it
// compile, and it does not know -vet.
func (p *Plan) listFlags() []string {
	return withoutFlags(p.opts.Flags, "vet", "cover", "covermode", "coverpkg", "x", "a", "work")
}

// list runs go list.
func (p *Plan) list(ctx context.Context) (*listing, error) {
	patterns := p.expandWorkspace()
	nested := make(chan []string, 1)
	go func() { nested <- p.nestedModules(patterns) }()

	args := slices.Concat([]string{"list", "-e", "-deps", "-test", "-json=" + listFields()}, p.listFlags(), []string{"--"}, patterns)
	var stderr bytes.Buffer
	out, err := goOutput(goCommand(ctx, p.opts.Dir, p.opts.Env, args...), &stderr)
	if err != nil {
		return nil, err
	}
	p.downloaded = stderr.Len() > 0
	if len(out) > 0 || !p.opts.Modules { // among many modules, one without packages is normal
		_, _ = stderr.WriteTo(p.opts.Log)
	}
	pkgs, err := decodeAll[Package](out)
	return &listing{Packages: pkgs, Patterns: patterns, Nested: <-nested}, err
}

func decodeAll[T any](data []byte) ([]*T, error) {
	var all []*T
	for dec := json.NewDecoder(bytes.NewReader(data)); dec.More(); {
		v := new(T)
		if err := dec.Decode(v); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		all = append(all, v)
	}
	return all, nil
}

// treeRoot returns the directory that a pattern such as ./a/... starts from.
func (p *Plan) treeRoot(pattern string) (dir string, ok bool) {
	dir, ok = strings.CutSuffix(filepath.ToSlash(pattern), "/...")
	if !ok || strings.Contains(dir, "...") || !strings.HasPrefix(dir, ".") && !filepath.IsAbs(dir) {
		return "", false
	}
	return p.abs(dir), true
}

// expandWorkspace rewrites ./... in a workspace directory that is in no module,
// where go refuses it, as the modules below.
func (p *Plan) expandWorkspace() (patterns []string) {
	if !filepath.IsAbs(p.Toolchain.GOWORK) {
		return p.opts.Patterns
	}
	moduleDirs := listWorkspaceDirs(p.Toolchain.GOWORK)
	for _, pattern := range p.opts.Patterns {
		before := len(patterns)
		root, ok := p.treeRoot(pattern)
		if ok && !slices.ContainsFunc(moduleDirs, func(dir string) bool { return isWithin(dir, root) }) {
			for _, dir := range moduleDirs {
				if isWithin(root, dir) {
					patterns = append(patterns, filepath.Join(dir, "..."))
				}
			}
		}
		if len(patterns) == before {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// nestedModules finds the modules that a ./... pattern seems to cover, but at which
// none of the expanded patterns starts.
func (p *Plan) nestedModules(expanded []string) (found []string) {
	for _, pattern := range p.opts.Patterns {
		root, ok := p.treeRoot(pattern)
		if !ok {
			continue
		}
		for _, m := range findModules(root) {
			if !slices.ContainsFunc(expanded, func(other string) bool { return p.abs(other) == filepath.Join(m.Dir, "...") }) {
				found = append(found, formatRelative(p.abs("."), m.Dir))
			}
		}
	}
	return found
}

// isIgnoredDir reports whether a pattern such as ./... leaves out directories of this name.
func isIgnoredDir(name string) bool { return name[0] == '.' || name[0] == '_' || name == "testdata" }

var errNoPackages = errors.New("no packages to test")

// findTargets picks out the packages that the patterns named.
func findTargets(pkgs []*Package) ([]*Target, error) {
	mains, listed := make(map[string]*Package), make(map[string]*Package, len(pkgs))
	for _, pkg := range pkgs {
		listed[pkg.ImportPath] = pkg
		if path, ok := strings.CutSuffix(pkg.ImportPath, ".test"); ok && pkg.Name == "main" && len(pkg.Match) == 0 {
			mains[path] = pkg
		}
	}
	var targets []*Target
	for _, pkg := range pkgs {
		if pkg.DepOnly || pkg.ForTest != "" || mains[strings.TrimSuffix(pkg.ImportPath, ".test")] == pkg {
			continue
		}
		t := &Target{
			ImportPath:   pkg.ImportPath,
			Dir:          pkg.Dir,
			Root:         pkg.Root,
			HasTestFiles: len(pkg.TestGoFiles)+len(pkg.XTestGoFiles) > 0,
			pkg:          pkg,
			main:         mains[pkg.ImportPath],
			listed:       listed,
		}
		if pkg.Error != nil && !t.HasTestFiles && len(pkg.GoFiles)+len(pkg.CgoFiles)+len(pkg.InvalidGoFiles) == 0 {
			return nil, errors.New(pkg.Error.Err)
		}
		if err := t.readTests(); err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	if len(targets) == 0 {
		return nil, errNoPackages
	}
	slices.SortFunc(targets, compareTargets)
	return targets, nil
}

func compareTargets(a, b *Target) int { return strings.Compare(a.ImportPath, b.ImportPath) }

// readTests takes the test names from the main package that go generated. That
// is exact, and unlike -test.list it runs neither init functions nor TestMain.
func (t *Target) readTests() error {
	if t.main == nil || len(t.main.GoFiles) == 0 || !filepath.IsAbs(t.main.GoFiles[0]) {
		return nil // there is no main package, or it is broken and the build will say why
	}
	source, err := os.ReadFile(t.main.GoFiles[0])
	if err != nil {
		return fmt.Errorf("listing the tests of %s: %w", t.ImportPath, err)
	}
	for line := range bytes.Lines(source) {
		entry, ok := bytes.CutPrefix(line, []byte("\t{\""))
		if !ok {
			continue
		}
		name, _, _ := bytes.Cut(entry, []byte(`"`))
		if bytes.HasPrefix(name, []byte("Benchmark")) {
			t.Benchmarks = append(t.Benchmarks, string(name))
		} else {
			t.Tests = append(t.Tests, string(name))
		}
	}
	return nil
}
