package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
)

// A scratch is the root of a run's temporary directories, created when first
// needed. If the run is killed, a later run removes it. Its paths are short
// because tests put Unix sockets in them, whose paths are limited to about 100 bytes.
type scratch struct {
	once      sync.Once
	root      string
	err       error
	lock      *flock.Flock // held for as long as the run lives
	pathCount atomic.Int64
}

const (
	scratchPrefix = "dt"
	lockFile      = "run.lock"
	// markerFile holds the name of the root, and is written once lockFile is locked. It
	// proves that detent created the directory, and that it is not a copy that a user made.
	markerFile = "detent-scratch"
)

// createDir returns a new, empty directory.
func (s *scratch) createDir() (string, error) {
	dir, err := s.newPath()
	if err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o777)
}

// newPath returns a path that has not been used.
func (s *scratch) newPath() (string, error) {
	s.once.Do(func() {
		parent, err := filepath.Abs(os.TempDir())
		if runtime.GOOS != "windows" && len(parent) > 16 && s.createRoot("/tmp") == nil {
			return
		}
		if err == nil {
			err = s.createRoot(parent)
		}
		if err != nil {
			s.err = fmt.Errorf("cannot create a temporary directory: %w", err)
		}
	})
	if s.err != nil {
		return "", s.err
	}
	return filepath.Join(s.root, strconv.FormatInt(s.pathCount.Add(1), 36)), nil
}

func (s *scratch) createRoot(parent string) error {
	removeStaleRoots(parent)
	for {
		name := scratchPrefix + strconv.FormatInt(36*36*36+rand.Int64N(35*36*36*36), 36)
		root := filepath.Join(parent, name)
		if err := os.Mkdir(root, 0o700); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		s.root, s.lock = root, flock.New(filepath.Join(root, lockFile))
		if s.lock.Lock() == nil {
			_ = os.WriteFile(filepath.Join(root, markerFile), []byte(name), 0o600) // without it, only close removes root
		}
		return nil
	}
}

// removeStaleRoots removes from parent the roots of runs that were killed.
func removeStaleRoots(parent string) {
	markers, _ := fs.Glob(os.DirFS(parent), scratchPrefix+"????/"+markerFile)
	for _, marker := range markers {
		root := filepath.Join(parent, filepath.Dir(marker))
		if name, _ := os.ReadFile(filepath.Join(root, markerFile)); string(name) != filepath.Base(root) {
			continue
		}
		lock := flock.New(filepath.Join(root, lockFile), flock.SetFlag(os.O_RDONLY))
		stale, _ := lock.TryLock()
		_ = lock.Close() // Windows cannot remove an open file
		if stale {
			removeAll(root)
		}
	}
}

func (s *scratch) close() {
	if s.root != "" {
		_ = s.lock.Close()
		removeAll(s.root)
	}
}

// removeAll removes dir even if a test has made parts of it read-only, as go
// does with a module cache.
func removeAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
