// Package engine makes the overlay that gives a user's own standard library a
// seeded scheduler. docs/engine.md says how it works and how to port it.
package engine

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// supportedRelease is the Go release that the hooks are written for.
const supportedRelease = "go1.27"

var architectures = []string{"amd64", "arm64"}

// A Toolchain is the Go that an engine is made from.
type Toolchain struct {
	GOROOT, GOVERSION, GOARCH, GOMODCACHE string
	// Overlay is the user's own, with absolute paths. The engine is made from the
	// standard library as that leaves it.
	Overlay map[string]string
}

func (t Toolchain) release() string {
	name, _, _ := strings.Cut(t.GOVERSION, " ") // experiments follow
	return version.Lang(name)
}

// An UnsupportedError says why there can be no engine for a toolchain.
type UnsupportedError struct{ reason string }

func (e *UnsupportedError) Error() string { return e.reason }

// An Engine is an overlay that is ready for use.
type Engine struct {
	// OverlayFile is for go's -overlay flag, and Replace is what it holds.
	OverlayFile string
	Replace     map[string]string
	// GOROOT, if not empty, is the path by which go must be run, with
	// GOTOOLCHAIN=local. Go refuses to overlay a toolchain that it downloaded,
	// unless it is reached through a link.
	GOROOT string
	// Packages lists the import paths of the packages that the engine changes.
	Packages []string
	// New is true if the engine was absent from the cache, or damaged.
	New bool
}

const overlayFile, linkName = "overlay.json", "goroot"

// inEngine matches a path in an engine's directory, and captures the directory.
var inEngine = regexp.MustCompile(`^(.*[/\\]engine[/\\]go[\d.]+-[0-9a-f]{16})[/\\]`)

// Remove takes any engine out of overlay, and puts back the user's files that it
// had replaced. An overlay has one when GOFLAGS came from detent goflags.
func Remove(overlay map[string]string) {
	bases := map[string]map[string]string{}
	for from, to := range overlay {
		found := inEngine.FindStringSubmatch(to)
		if found == nil {
			continue
		}
		dir := found[1]
		if _, read := bases[dir]; !read {
			var m manifest
			text, _ := os.ReadFile(filepath.Join(dir, overlayFile)) // an engine that is gone restores nothing
			_ = json.Unmarshal(text, &m)
			bases[dir] = m.Base
		}
		if overlay[from] = bases[dir][from]; overlay[from] == "" {
			delete(overlay, from)
		}
	}
}

// Install makes the engine for t under cacheDir, or finds it there. Any number of
// processes may do so at once. If t cannot have one, the error is an [*UnsupportedError].
func Install(cacheDir string, t Toolchain) (*Engine, error) {
	switch version.Compare(t.release(), supportedRelease) {
	case -1:
		return nil, &UnsupportedError{fmt.Sprintf("the engine requires %s, but the toolchain is %s: upgrade Go", supportedRelease, t.GOVERSION)}
	case +1:
		return nil, &UnsupportedError{fmt.Sprintf("the engine does not support %s, only %s: upgrade detent, or set GOTOOLCHAIN=%[2]s.0", t.GOVERSION, supportedRelease)}
	}
	if !slices.Contains(architectures, t.GOARCH) {
		return nil, &UnsupportedError{fmt.Sprintf("the engine does not support GOARCH=%s, only %s", t.GOARCH, strings.Join(architectures, " and "))}
	}
	if inEngine.MatchString(t.GOROOT) { // set by detent goflags
		if target, err := os.Readlink(t.GOROOT); err == nil {
			t.GOROOT = target
		}
	}
	dir := filepath.Join(cacheDir, "engine", t.release()+"-"+t.digest())
	e := &Engine{OverlayFile: filepath.Join(dir, overlayFile)}
	seen := t // the toolchain as go will see it
	if t.downloaded() {
		e.GOROOT = filepath.Join(dir, linkName)
		seen.GOROOT = e.GOROOT
	}
	m, intact := readManifest(e.OverlayFile)
	if e.New = !intact || e.GOROOT != "" && !isGOROOT(e.GOROOT); e.New {
		var err error
		if m, err = write(dir, t, seen); err != nil {
			return nil, err
		}
	}
	e.Replace = m.Replace
	for path := range e.Replace {
		pkg, _ := filepath.Rel(seen.path(""), filepath.Dir(path))
		e.Packages = append(e.Packages, filepath.ToSlash(pkg))
	}
	slices.Sort(e.Packages)
	e.Packages = slices.Compact(e.Packages)
	return e, nil
}

func (t Toolchain) downloaded() bool {
	rel, err := filepath.Rel(t.GOMODCACHE, t.GOROOT)
	return t.GOMODCACHE != "" && err == nil && filepath.IsLocal(rel)
}

// patcher is this package's source, which stands for its version in the cache.
//
//go:embed *.go
var patcher embed.FS

// digest covers all that an engine is made from.
func (t Toolchain) digest() string {
	h := sha256.New()
	fmt.Fprintln(h, t.GOROOT, t.GOVERSION, t.downloaded())
	for _, sources := range []embed.FS{own, patcher} {
		_ = fs.WalkDir(sources, ".", func(name string, _ fs.DirEntry, _ error) error {
			if !strings.HasSuffix(name, "_test.go") {
				text, _ := sources.ReadFile(name)
				fmt.Fprintf(h, "%s %d\n%s", name, len(text), text)
			}
			return nil
		})
	}
	for _, path := range slices.Sorted(maps.Keys(t.Overlay)) {
		if strings.HasPrefix(path, t.path("")) && !strings.HasSuffix(path, "_test.go") {
			text, _ := os.ReadFile(t.Overlay[path]) // if it matters, reading it again will fail
			fmt.Fprintf(h, "%s %d\n%s", path, len(text), text)
		}
	}
	return fmt.Sprintf("%.8x", h.Sum(nil))
}
