package build

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// describe loads the plan, and returns all that a run takes from the listing.
func describe(t *testing.T, opts Options) (text string, listingCached bool) {
	t.Helper()
	var log strings.Builder
	opts.Log = &log
	p, err := Load(t.Context(), opts)
	if err != nil {
		return err.Error(), false
	}
	for _, target := range p.Targets {
		fmt.Fprintln(&log, target.ImportPath, target.Key, target.Loaded(), target.Tests, target.Benchmarks)
	}
	return log.String(), p.listingCached
}

// Each edit is made to the same module, whose listing has been cached. What Load
// then says must be what it says with an empty cache.
func TestCachedListingIsNeverStale(t *testing.T) {
	const (
		test    = "package a\nimport \"testing\"\nfunc TestP(*testing.T) {}\n"
		example = "package a\nfunc Example() {\n%s\n}\n"
		goMod   = "module m\ngo 1.27\nrequire m/b/dep v0.0.0\nreplace m/b/dep => ./_dep\n"
	)
	files := map[string]string{
		"go.mod": goMod, "_dep/go.mod": "module m/b/dep\n", "_dep/dep.go": "package dep\n",
		"x/a/a.go": "package a\nimport _ \"m/b/dep\"\nvar V int\n", "x/a/a_test.go": test, "x/a/example_test.go": fmt.Sprintf(example, ""),
		"x/a/embed.go": "package a\nimport \"embed\"\n//go:embed data\nvar data embed.FS\n", "x/a/data/1": "",
		"x/off/off.go": "//go:build never\n\npackage off\n",
	}
	const remove = "remove"
	edits := []struct {
		name, file, text string
		valid            bool
	}{
		{"code", "x/a/a.go", "package a\nimport _ \"m/b/dep\"\nvar W int\n", true},
		{"a test's body", "x/a/a_test.go", strings.Replace(test, "{}", "{ println() }\nfunc helper() {}", 1), true},
		{"a dependency's code", "_dep/dep.go", "package dep\nvar V int\n", true},
		{"an embedded file", "x/a/data/1", "new", true},
		{"a report", "x/out/junit.xml", "", true},
		{"an import", "x/a/a.go", "package a\nimport _ \"m/b/dep\"\nimport _ \"html\"\nvar V int\n", false},
		{"a dependency's import", "_dep/dep.go", "package dep\nimport _ \"html\"\n", false},
		{"a test's name", "x/a/a_test.go", strings.Replace(test, "TestP", "TestQ", 1), false},
		{"a test commented out", "x/a/a_test.go", strings.Replace(test, "func", "/*\nfunc", 1) + "*/\n", false},
		{"a syntax error", "x/a/a_test.go", test + "}", false},
		{"an example's output", "x/a/example_test.go", fmt.Sprintf(example, "// Output:"), false},
		{"a build constraint", "x/off/off.go", "package off\n", false},
		{"a new file", "x/a/b_test.go", strings.Replace(test, "TestP", "TestQ", 1), false},
		{"a removed file", "x/a/a_test.go", remove, false},
		{"a new package", "x/new/deep/p.go", "package p\n", false},
		{"a new embedded file", "x/a/data/2", "", false},
		{"a new module", "x/off/go.mod", "module off\n", false},
		{"a module above", "x/go.mod", "module x\n", false},
		{"an ambiguous import", "b/dep/dep.go", "package dep\n", false},
		{"go.mod", "go.mod", goMod + "godebug panicnil=1\n", false},
		{"a dependency's go.mod", "_dep/go.mod", "module m/b/dep\ngo 1.21\n", false},
		{"a workspace", "go.work", "go 1.27\nuse .\n", false},
	}

	t.Setenv("GOPROXY", "off")
	t.Setenv("GOFLAGS", "")
	t.Setenv("GOWORK", "")
	opts := Options{Dir: t.TempDir(), Patterns: []string{"./x/..."}}
	for name, text := range files {
		write(t, filepath.Join(opts.Dir, name), text)
	}
	t.Setenv("DETENT_CACHE", t.TempDir())
	describe(t, opts)
	describe(t, opts)
	plan := mustLoad(t, opts)
	if !plan.listingCached {
		t.Fatal("the third call ran go list")
	}
	entry := plan.cache.path(plan.listingName())
	listing, err := os.ReadFile(entry)
	if err != nil {
		t.Fatal(err)
	}

	set := func(file, text string) {
		if path := filepath.Join(opts.Dir, file); text != remove {
			write(t, path, text)
		} else if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	for _, edit := range edits {
		write(t, entry, string(listing))
		set(edit.file, edit.text)
		actual, listingCached := describe(t, opts)
		if listingCached != edit.valid {
			t.Errorf("after %s, the listing was valid: %v", edit.name, listingCached)
		}
		if listingCached {
			write(t, entry, "damaged")
			if expected, again := describe(t, opts); actual != expected || again {
				t.Errorf("after %s:\n%s\ngo list says:\n%s", edit.name, actual, expected)
			}
		}
		if text, had := files[edit.file]; had {
			set(edit.file, text)
		} else {
			set(edit.file, remove)
		}
		_ = os.RemoveAll(filepath.Join(opts.Dir, "b"))
		write(t, entry, string(listing))
		if _, listingCached := describe(t, opts); !listingCached {
			t.Fatalf("the listing is not valid once %s is undone", edit.name)
		}
	}
}
