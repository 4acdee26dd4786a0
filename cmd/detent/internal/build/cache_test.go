package build

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTrimRemovesLeastRecentlyUsedEntries(t *testing.T) {
	c := cache{t.TempDir()}
	ages := map[string]time.Duration{"in use": time.Minute, "held": time.Hour, "recent": 20 * time.Minute, "older": 30 * time.Minute, "idle": 6 * 24 * time.Hour}
	for name, age := range ages {
		write(t, filepath.Join(c.path(Digest(name)), "binary"), "0123456789")
		setAge(t, c.path(Digest(name)), age)
	}
	hold(c.path(Digest("held"))) // as by a run that began an hour ago
	touchHeld()
	for _, step := range []struct {
		limit    int64
		expected []string
	}{
		{1000, []string{"held", "in use", "older", "recent"}},
		{30, []string{"held", "in use", "recent"}},
		{0, []string{"held", "in use"}},
	} {
		c.trimTo(step.limit)
		var actual []string
		for name := range ages {
			if stamp(c.path(Digest(name))) != missing {
				actual = append(actual, name)
			}
		}
		if slices.Sort(actual); !slices.Equal(actual, step.expected) {
			t.Errorf("within %d bytes: kept %q, expected %q", step.limit, actual, step.expected)
		}
	}
}

func TestTrimRemovesOnlyOwnEntries(t *testing.T) {
	c := cache{t.TempDir()}
	userFiles := []string{
		filepath.Join(c.dir, "trimmed"), filepath.Join(c.dir, "tests", Digest("fixture")), c.path("notes"),
		filepath.Join(c.entriesDir(), Digest("fixture")), c.path(Digest("backup")) + ".bak",
	}
	for _, path := range userFiles {
		write(t, path, "user data")
		setAge(t, path, 2*cacheMaxIdle)
	}
	abandoned, err := c.createTempDir()
	if err != nil {
		t.Fatal(err)
	}
	held.Delete(abandoned)
	setAge(t, abandoned, 2*cacheInUse)
	c.trim()
	for _, path := range userFiles {
		if data, err := os.ReadFile(path); string(data) != "user data" {
			t.Errorf("%s holds %q after a trim: %v", path, data, err)
		}
	}
	if stamp(abandoned) != missing {
		t.Error("the temporary directory of a killed run was not removed")
	}
}

func TestEveryDamagedEntryIsReplaced(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"truncated": func(data []byte) []byte { return data[:len(data)/2] },
		"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
		"modified":  func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("TestP"), []byte("TestQ")) },
	}
	opts := module(t)
	opts.Patterns, opts.Ordered, opts.Flags = []string{"./a"}, true, []string{"-vet=off"}
	checkRun := func(state string) {
		p := mustLoad(t, opts)
		binaries, err := p.BuildAll(t.Context())
		if err != nil || binaries[0].Path == "" || !slices.Equal(binaries[0].Tests, []string{"TestP"}) {
			t.Fatalf("%s: built %+v: %v", state, binaries, err)
		}
		executable, err := binaries[0].NewExecutable(t.Context(), state == "zeroed")
		if err != nil {
			t.Fatalf("%s: %v", state, err)
		}
		output, err := exec.CommandContext(t.Context(), executable.Path, "-test.v").CombinedOutput()
		if !strings.Contains(string(output), "--- PASS: TestP") {
			t.Fatalf("%s: the binary printed %q: %v", state, output, err)
		}
		if p.Close(); stamp(executable.Path) != missing {
			t.Errorf("%s: Close left %s", state, executable.Path)
		}
	}
	checkRun("intact")
	for name, damage := range damages {
		for _, binariesOnly := range []bool{true, false} {
			_ = filepath.WalkDir(os.Getenv("DETENT_CACHE"), func(path string, _ fs.DirEntry, _ error) error {
				if data, err := os.ReadFile(path); err == nil && (!binariesOnly || strings.Contains(filepath.Base(path), ".test")) {
					write(t, path, string(damage(data)))
				}
				return nil
			})
			checkRun(name)
		}
	}
}

func TestFileHashIgnoresModificationTime(t *testing.T) {
	p := &Plan{Toolchain: &Toolchain{}, cache: cache{t.TempDir()}}
	path := filepath.Join(p.cache.entriesDir(), "compile")
	hash := func(contents string, age time.Duration) string {
		write(t, path, contents)
		setAge(t, path, age)
		hashes := p.loadHashCache()
		defer hashes.save()
		return hashes.hashFiles([]string{path})
	}
	original := hash("one", time.Hour)
	if hash("one", 2*time.Hour) != original {
		t.Error("the hash changed with the modification time")
	}
	if hash("two", 3*time.Hour) == original {
		t.Error("the hash did not change with the contents")
	}
}

func TestTrackedGoFlags(t *testing.T) {
	for value, expected := range map[string]bool{
		"": true, "-s -w": true, "all=-X main.v=1 -X 'main.w=a b' -X=main.x=2": true,
		"-s -extld=./ld": false, "-extldflags '-static'": false, "@flags": false, "./...=-linkmode external": false,
	} {
		if trackedGoFlags.MatchString(value) != expected {
			t.Errorf("-ldflags=%q is tracked: %v, expected %v", value, !expected, expected)
		}
	}
}
