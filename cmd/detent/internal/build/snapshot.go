package build

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// A fileSnapshot is the state of a listing's inputs, by path.
type fileSnapshot map[string]fileState

// A fileState is the state of one file or directory.
type fileState struct {
	Stamp, ContentDigest string // show any change
	ListingDigest        string // shows those that matter to go list; "" if none can
}

func (s fileSnapshot) listingDigests() map[string]string {
	all := make(map[string]string, len(s))
	for path, f := range s {
		if f.ListingDigest != "" {
			all[path] = f.ListingDigest
		}
	}
	return all
}

// sourceExtensions are those of the files that go looks at in a package's directory.
var sourceExtensions = strings.Fields(".go .c .cc .cpp .cxx .m .h .hh .hpp .hxx .f .F .for .f90 .s .S .sx .swig .swigcxx .syso .pgo")

// takeSnapshot reads the inputs. Files with the same contents as in last are not parsed again.
func (s listingInputs) takeSnapshot(last fileSnapshot) fileSnapshot {
	found := make(fileSnapshot, len(last))
	for _, path := range s.External {
		found[path] = fileState{ListingDigest: stamp(path)}
	}
	for _, path := range s.Generated {
		found[path] = fileState{ListingDigest: hashFile(path)}
	}
	for _, e := range s.Embeds {
		found.addEmbedded(e)
	}
	files := slices.Clone(s.Files)
	seen := make(map[string]bool)
	for _, root := range s.Trees {
		files = found.addDir(files, root, true, seen)
	}
	for _, dir := range s.Dirs {
		if !seen[dir] {
			files = found.addDir(files, dir, false, seen)
		}
	}

	states := make([]fileState, len(files))
	var reading errgroup.Group
	reading.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range files {
		reading.Go(func() error {
			states[i] = readFileState(path, last[path])
			return nil
		})
	}
	_ = reading.Wait()
	for i, path := range files {
		found[path] = states[i]
	}
	return found
}

// addDir records dir, and appends its source files to files. If deep, it goes
// on to the directories below, as ./... does.
func (s fileSnapshot) addDir(files []string, dir string, deep bool, seen map[string]bool) []string {
	seen[dir] = true
	f := fileState{Stamp: stamp(dir)}
	entries, err := os.ReadDir(dir)
	if err != nil {
		f.ListingDigest = err.Error()
	}
	s[dir+string(filepath.Separator)] = f
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case !entry.IsDir():
			if slices.Contains(sourceExtensions, filepath.Ext(path)) {
				files = append(files, path)
			}
		case !deep || isIgnoredDir(entry.Name()):
		case stamp(filepath.Join(path, "go.mod")) != missing:
			s[path] = fileState{ListingDigest: "another module"}
		default:
			files = s.addDir(files, path, entry.Name() != "vendor", seen)
		}
	}
	return files
}

// addEmbedded records the names of the files that a pattern matches.
func (s fileSnapshot) addEmbedded(e embed) {
	dir := os.DirFS(e.Dir)
	matches, _ := fs.Glob(dir, e.Pattern)
	for _, match := range matches {
		if info, err := fs.Lstat(dir, match); err == nil {
			s["matched "+filepath.Join(e.Dir, match)] = fileState{ListingDigest: info.Mode().Type().String()}
		}
		_ = fs.WalkDir(dir, match, func(name string, d fs.DirEntry, _ error) error {
			if d != nil {
				s["embedded "+filepath.Join(e.Dir, name)] = fileState{ListingDigest: d.Type().String()}
			}
			return nil
		})
	}
}

func readFileState(path string, last fileState) fileState {
	info, _ := os.Stat(path)
	f := fileState{Stamp: stampOf(info)}
	if info == nil || !info.Mode().IsRegular() { // a pipe would never end
		f.ListingDigest = f.Stamp
		return f
	}
	text, err := os.ReadFile(path)
	switch f.ContentDigest = Digest(string(text)); {
	case err != nil:
		f.ContentDigest, f.ListingDigest = "", err.Error()
	case f.ContentDigest == last.ContentDigest:
		f.ListingDigest = last.ListingDigest
	default:
		f.ListingDigest = Digest(extractListedParts(path, text)...)
	}
	return f
}

// extractListedParts returns the parts of a file that go list reads. Of Go source those
// are all up to the last import, and in a test file the signatures of tests and
// the whole of examples.
func extractListedParts(path string, text []byte) []string {
	if filepath.Ext(path) != ".go" || bytes.Contains(text, []byte("//go:embed")) {
		return []string{string(text)}
	}
	mode := parser.SkipObjectResolution
	if !strings.HasSuffix(path, "_test.go") {
		mode |= parser.ImportsOnly
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, text, mode)
	if err != nil {
		return []string{string(text)}
	}
	between := func(from, to token.Pos) string { return string(text[from-file.FileStart : to-file.FileStart]) }
	parts := []string{between(file.FileStart, file.Name.End())}
	for _, decl := range file.Decls {
		switch d := decl.(type) {
		case *ast.GenDecl:
			if d.Tok == token.IMPORT {
				parts[0] = between(file.FileStart, d.End())
			}
		case *ast.FuncDecl:
			named := func(prefix string) bool { return strings.HasPrefix(d.Name.Name, prefix) }
			if named("Example") {
				parts = append(parts, between(d.Pos(), d.End()))
			} else if named("Test") || named("Fuzz") || named("Benchmark") {
				parts = append(parts, between(d.Pos(), d.Type.End()))
			}
		}
	}
	return parts
}
