// Package outfile writes a file in one step: a reader, a crash or a full disk
// finds the old contents or the new.
package outfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write is [Stream] for contents that are in memory.
func Write(path string, data []byte) error {
	return Stream(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream replaces the file at path with what contents writes, and creates its
// directory if need be. An existing file keeps its permissions, and a link its
// target. A device or a pipe, such as /dev/stdout, is written to as it is.
func Stream(path string, contents func(io.Writer) error) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	old, err := os.Lstat(target)
	if err == nil && (!old.Mode().IsRegular() || isStandardStream(old)) {
		return fill(path, os.O_APPEND, contents)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(target), ".tmp"+rand.Text())
	defer os.Remove(draft)
	err = fill(draft, os.O_EXCL, contents)
	if err == nil && old != nil {
		err = os.Chmod(draft, old.Mode().Perm())
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == draft {
		return &fs.PathError{Op: failure.Op, Path: path, Err: failure.Err}
	} else if err != nil {
		return err
	}
	return os.Rename(draft, target)
}

// isStandardStream reports whether the shell has sent this process's output to file.
func isStandardStream(file fs.FileInfo) bool {
	out, _ := os.Stdout.Stat()
	diagnostics, _ := os.Stderr.Stat()
	return os.SameFile(file, out) || os.SameFile(file, diagnostics)
}

func fill(path string, flag int, contents func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(contents(f), f.Close())
}
