package quarantine

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
)

// modules returns the directories, by module path, of the modules in and below dir and of those that a workspace there uses.
func modules(dir string) map[string]string {
	byPath := make(map[string]string)
	for _, m := range slices.Backward(build.ListModules(dir)) { // the first of a path wins, as in a run
		if relative, err := filepath.Rel(dir, m.Dir); err == nil {
			byPath[m.Path] = filepath.ToSlash(relative)
		}
	}
	return byPath
}

// IsInNestedModule reports whether e's package is in a module below the list's directory.
func (l *List) IsInNestedModule(e Entry) bool {
	for _, dir := range l.modules() {
		if strings.HasPrefix(e.Package+"/", "./"+dir+"/") {
			return true
		}
	}
	return false
}

// isSameDir sees through links, and letter case where the file system does.
func isSameDir(a, b string) bool {
	if a == b {
		return true
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Declares reports whether a test file in dir has a function of that name. It
// ignores build constraints, so a test for another platform is not missing.
func Declares(dir, function string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if !strings.HasSuffix(entry.Name(), "_test.go") {
			return false
		}
		source, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if !bytes.Contains(source, []byte(function)) {
			return false
		}
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
		// A file that does not parse fails the build, which says more than "stale" would.
		return err != nil || slices.ContainsFunc(file.Decls, func(d ast.Decl) bool {
			f, ok := d.(*ast.FuncDecl)
			return ok && f.Recv == nil && f.Name.Name == function
		})
	})
}

// findDeclaringDirs returns the directories in or below root that declare a function.
func findDeclaringDirs(root, function string) (dirs []string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return nil // what cannot be read has no tests that go could run
		}
		if base := d.Name(); name != "." && (base[0] == '.' || base[0] == '_' || base == "testdata" || base == "vendor" || base == "node_modules") {
			return fs.SkipDir
		}
		if dir := filepath.Join(root, name); Declares(dir, function) {
			dirs = append(dirs, dir)
		}
		return nil
	})
	return dirs
}
