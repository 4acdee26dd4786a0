package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/outfile"
)

// A manifest is what an overlayFile holds. Go reads only Replace.
type manifest struct {
	Replace  map[string]string
	Base     map[string]string `json:",omitempty"` // the user's overlay that it was made from
	Checksum uint32            // of Replace and the files that it names
}

func (m manifest) computeChecksum() uint32 {
	hash := crc32.NewIEEE()
	for _, path := range slices.Sorted(maps.Keys(m.Replace)) {
		text, _ := os.ReadFile(m.Replace[path]) // a missing file changes the checksum
		fmt.Fprintln(hash, path, m.Replace[path], len(text))
		hash.Write(text)
	}
	return hash.Sum32()
}

// readManifest also reports whether the manifest and the files that it names are intact.
func readManifest(path string) (m manifest, intact bool) {
	text, _ := os.ReadFile(path)
	if json.Unmarshal(text, &m) != nil {
		return m, false
	}
	return m, len(m.Replace) > 0 && m.Checksum == m.computeChecksum()
}

// write creates or repairs the engine in dir. It replaces each file atomically, and
// the manifest last. Concurrent processes write the same bytes, so it needs no lock.
func write(dir string, t, seen Toolchain) (manifest, error) {
	all, err := files(t)
	if m, ok := errors.AsType[*hookMismatch](err); ok {
		return manifest{}, &UnsupportedError{fmt.Sprintf("the engine does not support this build of %s: %v", t.GOVERSION, m)}
	}
	m := manifest{Replace: map[string]string{}, Base: t.Overlay}
	for name, text := range all {
		path := filepath.Join(dir, "src", filepath.FromSlash(name))
		m.Replace[seen.path(name)] = path
		err = cmp.Or(err, outfile.Write(path, text))
	}
	if err == nil && t.downloaded() {
		err = aliasGOROOT(t.GOROOT, seen.GOROOT, os.Symlink)
	}
	if err == nil {
		m.Checksum = m.computeChecksum()
		text, _ := json.Marshal(m) // strings always encode
		err = outfile.Write(filepath.Join(dir, overlayFile), text)
	}
	if err != nil {
		return manifest{}, fmt.Errorf("making the engine: %w", err)
	}
	return m, nil
}

// aliasGOROOT makes goroot available at alias: by a symbolic link, or by a copy
// where links need a privilege, as on Windows.
func aliasGOROOT(goroot, alias string, symlink func(target, name string) error) error {
	if symlink(goroot, alias) == nil || isGOROOT(alias) {
		return nil
	}
	temp, err := os.MkdirTemp(filepath.Dir(alias), linkName)
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if err := os.CopyFS(temp, os.DirFS(goroot)); err != nil {
		return err
	}
	if err := os.Rename(temp, alias); err != nil && !isGOROOT(alias) { // else another process was first
		return err
	}
	return nil
}

func isGOROOT(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "VERSION"))
	return err == nil
}
