package virtual

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestQuickFilesAge(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	checkAge := func(after, name string, want time.Duration, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		info, err := os.Stat(name)
		if err != nil {
			t.Fatal(err)
		}
		if age := time.Since(info.ModTime()); age < want || age > want+time.Second {
			t.Errorf("after %s, the age is %v, want %v", after, age, want)
		}
	}
	checkAge("making a directory", dir, 0, nil)
	f, err := os.Create(file)
	defer f.Close()
	time.Sleep(time.Hour)
	checkAge("creating and sleeping", file, time.Hour, err)
	_, err = f.WriteString("text")
	checkAge("a write", file, 0, err)
	time.Sleep(time.Hour)
	checkAge("a rename", file+"2", time.Hour, os.Rename(file, file+"2"))
	checkAge("Chtimes", file+"2", time.Minute, os.Chtimes(file+"2", time.Time{}, time.Now().Add(-time.Minute)))
	checkAge("Truncate", file+"2", 0, f.Truncate(1))
}
