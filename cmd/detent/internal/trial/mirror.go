package trial

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// createSymlinkTree mirrors the module of pkg in the new directory mirror, without
// the files in hidden, and returns the package's directory there. The directories
// that lead to it and to those files are real, so what a test creates in them is
// discarded with the mirror. Everything else is a symbolic link.
func createSymlinkTree(pkg *Package, mirror string, hidden []string) (string, error) {
	realPaths := append([]string{pkg.Dir + string(filepath.Separator)}, hidden...)
	var copyDir func(dir string) error
	copyDir = func(dir string) error {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		if err := os.Mkdir(rebasePath(dir, pkg.Root, mirror), 0o777); err != nil {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch {
			case slices.Contains(hidden, path):
			case slices.ContainsFunc(realPaths, func(p string) bool { return strings.HasPrefix(p, path+string(filepath.Separator)) }):
				err = copyDir(path)
			default:
				err = os.Symlink(path, rebasePath(path, pkg.Root, mirror))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return rebasePath(pkg.Dir, pkg.Root, mirror), copyDir(pkg.Root)
}

// listCreatedFiles returns those of the hidden files under root that exist in mirror.
func listCreatedFiles(root, mirror string, hidden []string) []string {
	return slices.DeleteFunc(slices.Clone(hidden), func(path string) bool {
		_, err := os.Lstat(rebasePath(path, root, mirror))
		return err != nil
	})
}

func rebasePath(path, oldRoot, newRoot string) string {
	return filepath.Join(newRoot, strings.TrimPrefix(path, oldRoot))
}
