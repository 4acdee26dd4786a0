package environment

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestSweepRemovesOnlyStaleDirs(t *testing.T) {
	registry := t.TempDir()
	d, err := createServiceDir(registry)
	if err != nil {
		t.Fatal(err)
	}
	defer d.remove()
	Sweep(t.Context(), registry)
	if _, err := os.Stat(d.dataPath()); err != nil {
		t.Fatalf("the directory of a live run: %v", err)
	}

	// The run dies, and another run's Sweep gets as far as the record.
	if err := errors.Join(d.record.Unlock(), d.record.RLock()); err != nil {
		t.Fatal(err)
	}
	Sweep(t.Context(), registry)
	if _, err := os.Stat(d.path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory of a dead run: %v, expected it to be removed", err)
	}
}

func TestSweepIgnoresOtherFiles(t *testing.T) {
	registry, notes := t.TempDir(), filepath.Join(t.TempDir(), "notes")
	record := filepath.Join(registry, "notes.path")
	if err := errors.Join(os.Mkdir(notes, 0o777), os.WriteFile(record, []byte(notes), 0o666)); err != nil {
		t.Fatal(err)
	}
	Sweep(t.Context(), registry)
	for _, path := range []string{notes, record} {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}
