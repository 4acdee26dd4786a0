package build

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Binaries are built by "go test -exec", with this same executable as the
// launcher: it saves the binary instead of running it. Unlike go test -c,
// that links, vets and instruments exactly as go test does, takes packages with
// one base name in one call, and delivers each as soon as it is linked.
const (
	captureArgument    = "-detent.keep"
	captureDirVariable = "DETENT_KEEP_IN"   // names the directory, since go's quoting cannot spell every path
	capturedPrefix     = "detent captured " // starts the line that names the new directory
)

func init() {
	if len(os.Args) < 3 || os.Args[1] != captureArgument {
		return
	}
	dir, err := captureBinary(os.Getenv(captureDirVariable), os.Args[2], os.Getenv("GOCOVERDIR"))
	if err != nil {
		fmt.Println("detent: cannot save the test binary:", err)
		os.Exit(1)
	}
	fmt.Println(capturedPrefix + filepath.Base(dir))
	os.Exit(0)
}

// captureBinary saves binary, and what it needs to report coverage, in a new directory
// under that of a goTest.
func captureBinary(parent, binary, coverDir string) (string, error) {
	dir, err := os.MkdirTemp(parent, "new")
	if err != nil {
		return "", err
	}
	err = errors.Join(linkOrCopy(binary, filepath.Join(dir, filepath.Base(binary))), captureCoverMeta(coverDir, dir))
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return dir, err
}

// coverMetaFile is where go tells a binary built with -coverpkg about the covered
// packages that it does not import. It points to files in go's work directory.
const coverMetaFile = "metafiles.txt"

type coverMeta struct{ ImportPaths, MetaFileFragments []string }

// captureCoverMeta moves those files under the cache, where entries refer to them
// by paths that outlast the renaming of dir.
func captureCoverMeta(coverDir, dir string) error {
	data, err := os.ReadFile(filepath.Join(coverDir, coverMetaFile))
	if coverDir == "" || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	var meta coverMeta
	if err := errors.Join(err, json.Unmarshal(data, &meta)); err != nil {
		return err
	}
	c := cache{filepath.Join(dir, "..", "..", "..")}
	for i, path := range meta.MetaFileFragments {
		fragment, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if meta.MetaFileFragments[i], _, err = c.put(fragment); err != nil {
			return err
		}
	}
	if data, err = json.Marshal(meta); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, coverMetaFile), data, 0o666)
}

// useCoverMeta reports whether all that the file at path refers to is cached and intact.
func (c cache) useCoverMeta(path string) bool {
	var meta coverMeta
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &meta) != nil {
		return false
	}
	for _, fragment := range meta.MetaFileFragments {
		if !c.useContent(strings.TrimPrefix(filepath.Base(fragment), entryPrefix)) {
			return false
		}
	}
	return true
}

func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o777)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}

// formatExecFlag returns the -exec flag that has go call captureBinary.
func formatExecFlag() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, quote := range []string{"'", `"`} {
		if !strings.Contains(self, quote) {
			return "-exec=" + quote + self + quote + " " + captureArgument, nil
		}
	}
	return "", fmt.Errorf("go cannot run %s, whose path has both kinds of quotation mark; move it elsewhere", self)
}
