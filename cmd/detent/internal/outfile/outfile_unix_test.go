//go:build unix

package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestLinkAndPermissionsOutlastAWrite(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(file, []byte("old"), 0o600), os.Symlink(file, link), Write(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(file)
	if info, _ := os.Stat(file); string(text) != "new" || info.Mode() != 0o600 {
		t.Errorf("the file has %q and mode %v", text, info.Mode())
	}
}

func TestFailedWriteNamesTheFileAndLeavesIt(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := Write(file, []byte("old")); err != nil {
		t.Fatal(err)
	}
	err := Stream(file, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return w.(io.Closer).Close() // so that Stream's own Close fails
	})
	if want := "close " + file + ": file already closed"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	text, _ := os.ReadFile(file)
	if entries, _ := os.ReadDir(dir); string(text) != "old" || len(entries) != 1 {
		t.Errorf("the file has %q, and the directory %v", text, entries)
	}
}
