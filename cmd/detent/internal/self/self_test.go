package self

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTypedAs(t *testing.T) {
	root := t.TempDir()
	const pinned = "module m\n\ngo 1.27\n\ntool " + commandPath + "\n"
	for name, text := range map[string]string{
		"bin/detent": "", "other/detent": "",
		"plain/go.mod": "module m\n", "pinned/go.mod": pinned, "pinned/sub/x": "",
		"work/go.work": "use ./a\nuse ./tools\n", "work/a/go.mod": "module a\n", "work/tools/go.mod": pinned,
	} {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o777) != nil || os.WriteFile(path, []byte(text), 0o777) != nil {
			t.Fatal("cannot write", path)
		}
	}
	t.Setenv("PATH", filepath.Join(root, "bin"))
	t.Setenv("GOWORK", "")
	fresh, cached := "/tmp/go-build123/b001/exe/detent", "/cache/5e/"+strings.Repeat("5e", 32)+"-d/detent"
	for _, tc := range []struct{ dir, path, version, want string }{
		{"pinned", "detent", "", "detent"},
		{"pinned", filepath.Join(root, "bin", "detent"), "", "detent"},
		{"pinned", "../other/detent", "", "../other/detent"},
		{"pinned", fresh, "v1.2.3", "go tool detent"},
		{"pinned/sub", cached, "", "go tool detent"},
		{"work/a", cached, "v1.2.3", "go tool detent"},
		{"plain", fresh, "", "go run " + commandPath},
		{"plain", cached, "v1.2.3", "go run " + commandPath + "@v1.2.3"},
	} {
		t.Chdir(filepath.Join(root, tc.dir))
		if got := strings.Join(typedAs(tc.path, tc.version), " "); got != tc.want {
			t.Errorf("%s at %q in %s: got %q, want %q", tc.path, tc.version, tc.dir, got, tc.want)
		}
	}
}
