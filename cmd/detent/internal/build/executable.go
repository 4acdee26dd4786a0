package build

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
)

// An Executable is a test binary for one process, alone in a new directory. Nothing
// that the process does to either reaches the cache or a later process.
type Executable struct {
	Path string
	dir  string
}

// Remove deletes the executable and its directory, once the process has exited.
func (e *Executable) Remove() {
	_ = os.Chmod(e.dir, 0o700) // the test may have made it read-only
	_ = os.RemoveAll(e.dir)
}

// An executableSource creates the executables of one Binary.
type executableSource struct {
	plan *Plan

	mu            sync.Mutex
	path          string // in the cache
	checksum      checksum
	verifiedState string // formatFileState of path when it matched checksum
}

var errDamaged = errors.New("the cached test binary does not match its checksum")

// NewExecutable verifies b.Path, which it links again if it is damaged, and returns it
// under a private path. It may be called concurrently, and until [Plan.Close].
// hasLauncher says that another program, such as an emulator, will be given the path.
func (b *Binary) NewExecutable(ctx context.Context, hasLauncher bool) (*Executable, error) {
	if b.source == nil { // not built by a Plan
		return &Executable{Path: b.Path}, nil
	}
	dir, err := b.source.plan.workDir.createSubdir()
	if err != nil {
		return nil, err
	}
	e := &Executable{Path: filepath.Join(dir, filepath.Base(b.Path)), dir: dir}
	// Linux and Windows refuse writes to a file that is being executed, even by root,
	// so a hard link is enough there. A copy takes longer than a short test.
	mustCopy := hasLauncher || runtime.GOOS != "linux" && runtime.GOOS != "windows"
	if err := b.source.create(ctx, b.Target, e.Path, mustCopy); err != nil {
		e.Remove()
		return nil, err
	}
	return e, nil
}

func (s *executableSource) create(ctx context.Context, t *Target, path string, mustCopy bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.linkOrCopyTo(path, mustCopy)
	if !errors.Is(err, errDamaged) {
		return err
	}
	_ = os.Remove(path)
	if err := s.relink(ctx, t); err != nil {
		return err
	}
	return s.linkOrCopyTo(path, mustCopy)
}

func (s *executableSource) linkOrCopyTo(path string, mustCopy bool) error {
	if mustCopy || os.Link(s.path, path) != nil {
		return s.copyTo(path)
	}
	if formatFileState(path) == s.verifiedState {
		return nil
	}
	_ = os.Chmod(path, 0o755) // in case a test or a restored cache changed the mode
	state := formatFileState(path)
	if actual, err := copyWithChecksum(io.Discard, path); err != nil || actual != s.checksum {
		return errDamaged
	}
	s.verifiedState = state
	return nil
}

func formatFileState(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return missing
	}
	return fmt.Sprint(stampOf(info), info.Mode())
}

func (s *executableSource) copyTo(path string) error {
	// A child forked now would inherit the descriptor, and exec would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o777)
	if err != nil {
		return err
	}
	actual, err := copyWithChecksum(file, s.path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == s.path || err == nil && actual != s.checksum {
		err = errDamaged
	}
	return errors.Join(err, file.Close())
}

func (s *executableSource) relink(ctx context.Context, t *Target) error {
	var b *Binary
	err := s.plan.compile(ctx, []*Target{new(*t)}, func(linked *Binary) { b = linked })
	switch {
	case err != nil:
		return err
	case b.Path == "" || b.Key != t.Key:
		return fmt.Errorf("%w, and its inputs changed during the run; run the command again\n%s", errDamaged, b.Output)
	}
	s.path, s.checksum = b.source.path, b.source.checksum
	return nil
}

type checksum struct {
	Size int64
	CRC  uint32
}

func (c checksum) String() string { return fmt.Sprint(c.Size, c.CRC) }

func copyWithChecksum(w io.Writer, path string) (checksum, error) {
	file, err := os.Open(path)
	if err != nil {
		return checksum{}, err
	}
	defer file.Close()
	hash := crc32.New(castagnoli)
	size, err := io.CopyBuffer(io.MultiWriter(w, hash), struct{ io.Reader }{file}, make([]byte, 64<<10))
	return checksum{size, hash.Sum32()}, err
}

// A workDir holds the executables of one plan. It is created on first use.
type workDir struct {
	cache cache

	mu   sync.Mutex
	path string
}

func (w *workDir) createSubdir() (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.path == "" {
		path, err := w.cache.createTempDir()
		if err != nil { // a read-only cache still serves what it has
			path, err = os.MkdirTemp("", "detent-executables")
		}
		if err != nil {
			return "", err
		}
		w.path = path
	}
	return os.MkdirTemp(w.path, "")
}

func (w *workDir) remove() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = os.RemoveAll(w.path)
	w.path = ""
}
