package build

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Code returns a digest of what t's tests are made of: the sources of the
// package and of all that it imports, and its testdata directory. Unlike Key, it is
// the same in every checkout, and leaves the toolchain and the flags out.
func (t *Target) Code() string {
	var parts []string
	seen := make(map[*sources]bool)
	for _, pkg := range []*Package{t.pkg, t.top()} {
		pkg.sources.containsFunc(seen, func(s *sources) bool {
			parts = append(parts, s.portable...)
			return false
		})
	}
	testdata := filepath.Join(t.Dir, "testdata")
	_ = fs.WalkDir(os.DirFS(testdata), ".", func(name string, _ fs.DirEntry, _ error) error {
		path := filepath.Join(testdata, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			parts = append(parts, name+hashFile(path))
		}
		return nil
	})
	slices.Sort(parts)
	return Digest(slices.Compact(parts)...)
}
