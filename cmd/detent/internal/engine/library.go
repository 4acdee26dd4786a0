package engine

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

const (
	modulePath = "github.com/detent/detent"
	// The engine's sources know its packages by these paths.
	ownPath, stdPath = modulePath + "/cmd/detent/internal/engine/", "internal/detent/"
)

// relocate moves the engine's packages to where they really go. Go runs vet in
// each package's directory, so that must exist; these hold nothing but other directories.
var relocate = strings.NewReplacer(
	stdPath+"choose", "internal/runtime",
	stdPath+"sim", "internal/syscall",
	stdPath+"wire", "testing/internal",
	stdPath+"memnet", "net/internal",
).Replace

// own holds the files that the engine adds: _std mirrors GOROOT/src, and the rest
// are ordinary packages that are copied in.
//
//go:embed all:_std choose/*.go memnet/*.go wire/plan.go
var own embed.FS

// A library is a standard library on its way to having the engine.
type library struct {
	Toolchain
	sources map[string]*source // by slash-separated path under src
	added   map[string][]byte
}

// files returns the contents of each file that the engine changes or adds, by
// its slash-separated path under GOROOT/src.
func files(t Toolchain) (map[string][]byte, error) {
	l := &library{t, map[string]*source{}, map[string][]byte{}}
	for _, h := range append(hooks(), t.linkHooks()...) {
		if err := l.apply(h); err != nil {
			return nil, err
		}
	}
	for _, step := range []func() error{l.wrapAtomics, l.addOwn, l.addPatched, l.addFacts} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	all := map[string][]byte{}
	for name, text := range l.added {
		all[relocate(name)] = []byte(relocate(string(text)))
	}
	return all, nil
}

// linkHooks hide the link through which a downloaded toolchain is built. Tests
// compare runtime.GOROOT with what "go env" says.
func (t Toolchain) linkHooks() []hook {
	if !t.downloaded() {
		return nil
	}
	return []hook{before("runtime/extern.go", "GOROOT", "return defaultGOROOT", fmt.Sprintf(`if defaultGOROOT != "" { return %q }`, t.GOROOT))}
}

func (l *library) apply(h hook) error {
	names, err := fs.Glob(os.DirFS(l.path("")), h.files)
	if err != nil {
		return err
	}
	for pattern := range strings.FieldsSeq(h.in) {
		matched := false
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			s, err := l.source(name)
			if err != nil {
				return err
			}
			matched = s.apply(h, pattern) || matched
		}
		if !matched {
			return &hookMismatch{h, pattern}
		}
	}
	return nil
}

// A hookMismatch is a hook that found no place.
type hookMismatch struct {
	hook
	pattern string
}

func (m *hookMismatch) Error() string {
	if m.anchor == "" {
		return fmt.Sprintf("%s has no %s", m.files, m.pattern)
	}
	return fmt.Sprintf("%s has no %q in %s", m.files, m.anchor, m.pattern)
}

func (t Toolchain) path(name string) string {
	return filepath.Join(t.GOROOT, "src", filepath.FromSlash(name))
}

// source returns the named file as the user's own overlay, if any, leaves it.
func (l *library) source(name string) (*source, error) {
	if s := l.sources[name]; s != nil {
		return s, nil
	}
	text, err := os.ReadFile(cmp.Or(l.Overlay[l.path(name)], l.path(name)))
	if err != nil {
		return nil, err
	}
	l.sources[name] = parseSource(text)
	return l.sources[name], nil
}

var funcStart = regexp.MustCompile(`(?m)^func `)

func (l *library) addOwn() error {
	return fs.WalkDir(own, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := own.ReadFile(name)
		if dir := path.Dir(name); dir == "choose" || dir == "memnet" {
			// Their state is shared by goroutines that they must not seem to order.
			text = funcStart.ReplaceAll(text, []byte("//go:norace\n$0"))
		}
		name, mirrored := strings.CutPrefix(name, "_std/")
		if !mirrored {
			name, text = stdPath+name, bytes.ReplaceAll(text, []byte(ownPath), []byte(stdPath))
		}
		l.added[name] = text
		return err
	})
}

func (l *library) addPatched() (err error) {
	for name, s := range l.sources {
		if len(s.edits) == 0 {
			continue
		}
		if l.added[name], err = s.patched(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// addFacts tells the runtime what it cannot import or find out.
func (l *library) addFacts() error {
	entries, err := os.ReadDir(l.path(""))
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, entry.Name())
		}
	}
	var overlaid []string
	for _, name := range slices.Sorted(maps.Keys(l.added)) {
		overlaid = append(overlaid, "/src/"+name)
	}
	l.added["runtime/detent_facts.go"] = fmt.Appendf(nil,
		"package runtime\n\nconst simLibraryPath, simSeedVar, simVirtualVar, simStartupVar = %q, %q, %q, %q\n\nvar simStandardDirs, simOverlaid = %#v, %#v\n",
		modulePath, wire.SeedVar, wire.VirtualVar, wire.StartupVar, dirs, overlaid)
	return err
}
