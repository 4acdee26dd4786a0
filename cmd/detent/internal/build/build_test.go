package build

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	setAge(t, path, time.Minute) // or it could be taken for an edit during the build
}

func setAge(t *testing.T, path string, age time.Duration) {
	t.Helper()
	if then := time.Now().Add(-age); os.Chtimes(path, then, then) != nil {
		t.Fatal("cannot set the time of", path)
	}
}

// module has packages a and b, each with a test, and an empty cache.
func module(t *testing.T) Options {
	t.Helper()
	t.Setenv("DETENT_CACHE", t.TempDir())
	dir := t.TempDir()
	write(t, filepath.Join(dir, "go.mod"), "module m\n")
	for _, name := range []string{"a", "b"} {
		write(t, filepath.Join(dir, name, "p.go"), "package p\n")
		write(t, filepath.Join(dir, name, "p_test.go"), "package p\nimport \"testing\"\nfunc TestP(*testing.T) {}\nfunc BenchmarkP(*testing.B) {}\n")
	}
	return Options{Dir: dir, Patterns: []string{"./..."}, Eager: true}
}

func mustLoad(t *testing.T, opts Options) *Plan {
	t.Helper()
	p, err := Load(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// linked builds the plan, and returns the packages that were not cached.
func linked(t *testing.T, p *Plan) (paths []string) {
	t.Helper()
	binaries, err := p.BuildAll(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range binaries {
		if _, err := os.Stat(b.Path); err != nil || !slices.Equal(b.Tests, []string{"TestP"}) {
			t.Fatalf("%s has tests %q: %v\n%s", b.ImportPath, b.Tests, err, b.Output)
		}
		if !b.Cached {
			paths = append(paths, b.ImportPath)
		}
	}
	return paths
}

func TestOnlyWhatChangedIsLinked(t *testing.T) {
	opts := module(t)
	edit := func(text string) func() { return func() { write(t, filepath.Join(opts.Dir, "b", "p.go"), text) } }
	for _, step := range []struct {
		name       string
		do         func()
		expected   []string
		speculated bool
	}{
		{"at first", func() {}, []string{"m/a", "m/b"}, true},
		{"again", func() {}, nil, false},
		{"after an edit", edit("package p\nvar V int\n"), []string{"m/b"}, true},
		{"after it is undone", edit("package p\n"), nil, false},
		{"with a new file", func() { write(t, filepath.Join(opts.Dir, "a", "q.go"), "package p\n") }, []string{"m/a"}, false},
	} {
		step.do()
		p := mustLoad(t, opts)
		speculation := p.speculation
		actual := linked(t, p)
		if used := speculation != nil && actual != nil && speculation.cmd.ProcessState.Success(); !slices.Equal(actual, step.expected) || used != step.speculated {
			t.Errorf("%s: linked %q, expected %q; used the speculative build: %v", step.name, actual, step.expected, used)
		}
	}
}

func TestEditDuringBuildIsNotCachedAsTheOldCode(t *testing.T) {
	opts := module(t)
	opts.Patterns, opts.Eager = []string{"./a"}, false
	p := mustLoad(t, opts)
	file := filepath.Join(opts.Dir, "a", "p.go")
	write(t, file, "package p\nvar Edited int\n")
	linked(t, p)
	write(t, file, "package p\n")
	if actual := linked(t, mustLoad(t, opts)); actual == nil {
		t.Error("the binary of the edited code is cached as that of the old code")
	}
}
