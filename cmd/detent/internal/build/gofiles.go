package build

import (
	"path/filepath"
	"slices"
)

// ListGoFiles returns the paths of the Go files in t's binary, without those of
// the standard packages that it imports. A path may appear twice.
func (t *Target) ListGoFiles() (paths []string) {
	t.top().sources.containsFunc(make(map[*sources]bool), func(s *sources) bool {
		for _, name := range s.pkg.GoFiles {
			if (!s.pkg.Standard || s.pkg.Dir == t.Dir) && !filepath.IsAbs(name) {
				paths = append(paths, filepath.Join(s.pkg.Dir, name))
			}
		}
		return false
	})
	return paths
}

// ListOwnGoFiles returns the paths of the Go files of t's package and of its tests.
func (t *Target) ListOwnGoFiles() (paths []string) {
	for _, name := range slices.Concat(t.pkg.GoFiles, t.pkg.CgoFiles, t.pkg.TestGoFiles, t.pkg.XTestGoFiles) {
		paths = append(paths, filepath.Join(t.Dir, name))
	}
	return paths
}
