package engine

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestHookPlacement(t *testing.T) {
	const text = `package p

type T struct {
	a int
}

func (t *T) newer[P any]() {}

func (t *T) f() {
	if g(); t.a > 0 { // g()
		g()
	}
	t.a = t.a + 1
}
`
	for expected, h := range map[string]hook{
		"f() { x();\n":                           entry("", "T.f", "x()"),
		"+ 1\n; x() }":                           exit("", "*.f", "x()"),
		"if g(); t.a > 0 { // g()\n\t\tx(); g()": before("", "T.f", "g(", "x()"),
		"\t\tg(); x()\n":                         after("", "T.f", "g(", "x()"),
		"t.a = x(t.a) + 1":                       replace("", "T.f", "t.a", "x($0)"),
		"a int\nb int }":                         field("", "T", "b int"),
		`package p; import "internal/detent/sim"` + "\n": entry("", "T.f", "sim.Point()"),
	} {
		s := parseSource([]byte(text))
		if !s.apply(h, h.in) {
			t.Errorf("%+v did not fit", h)
		}
		if got, err := s.patched(); err != nil || !strings.Contains(string(got), expected) {
			t.Errorf("%+v: %v; expected %q in:\n%s", h, err, expected, got)
		}
	}
}

func hostToolchain(t *testing.T) Toolchain {
	t.Helper()
	out, err := exec.Command("go", "env", "GOROOT", "GOVERSION").Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(out), "\n")
	return Toolchain{GOROOT: lines[0], GOVERSION: lines[1], GOARCH: runtime.GOARCH}
}

func TestHooksKeepLineNumbers(t *testing.T) {
	toolchain := hostToolchain(t)
	all, err := files(toolchain)
	if err != nil {
		t.Fatal(err)
	}
	changed := 0
	for name, text := range all {
		if stock, err := os.ReadFile(toolchain.path(name)); err == nil {
			changed++
			if got, expected := bytes.Count(text, []byte("\n")), bytes.Count(stock, []byte("\n")); got != expected {
				t.Errorf("%s has %d lines, and had %d", name, got, expected)
			}
		}
	}
	if changed == 0 {
		t.Error("no file was changed")
	}
}

func TestUnsupportedToolchains(t *testing.T) {
	host := hostToolchain(t)
	old, future, wasm, altered := host, host, host, host
	old.GOVERSION, future.GOVERSION, wasm.GOARCH = "go1.26.8", "go1.99.0", "wasm"
	stub := filepath.Join(t.TempDir(), "select.go")
	if err := os.WriteFile(stub, []byte("package runtime\nfunc selectgo() {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	altered.Overlay = map[string]string{host.path("runtime/select.go"): stub}

	for expected, toolchain := range map[string]Toolchain{
		"the engine requires go1.27, but the toolchain is go1.26.8: upgrade Go": old,
		"the engine does not support go1.99.0, only go1.27: upgrade detent":     future,
		"the engine does not support GOARCH=wasm, only amd64 and arm64":         wasm,
		`runtime/select.go has no "pollorder = pollorder[:norder]" in selectgo`: altered,
	} {
		cache := t.TempDir()
		_, err := Install(cache, toolchain)
		if _, ok := errors.AsType[*UnsupportedError](err); !ok || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an UnsupportedError with %q", err, expected)
		}
		if left, _ := os.ReadDir(cache); len(left) > 0 {
			t.Errorf("%q left %v in the cache", expected, left)
		}
	}
}

func TestInstallAtOnce(t *testing.T) {
	cache, toolchain := t.TempDir(), hostToolchain(t)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			e, err := Install(cache, toolchain)
			if err != nil {
				t.Error(err)
				return
			}
			for _, file := range e.Replace {
				if _, err := os.Stat(file); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if e, err := Install(cache, toolchain); err != nil || e.New {
		t.Errorf("a later Install: %+v, %v; expected the cached engine", e, err)
	}
	if made, _ := os.ReadDir(filepath.Join(cache, "engine")); len(made) != 1 {
		t.Errorf("the cache holds %v, expected one engine", made)
	}
}

// The runtime learns where the standard library is from this file's path, which an overlay would make stale.
func TestSymtabIsNeverOverlaid(t *testing.T) {
	downloaded := hostToolchain(t)
	downloaded.GOMODCACHE = filepath.Dir(downloaded.GOROOT)
	all, err := files(downloaded)
	if _, overlaid := all["runtime/symtab.go"]; overlaid || err != nil {
		t.Errorf("overlaid: %v, error: %v", overlaid, err)
	}
}
