// Package measure is what the benchmarks share: the tools under test, generated
// modules, and races between commands. Its functions panic on any error.
package measure

import (
	"cmp"
	"flag"
	"log"
	"os"
	"path/filepath"
	"slices"
)

// Work is a directory for generated modules. Setup makes it.
var Work string

// Setup parses the flags, builds detent and its peers into bench/bin, and puts
// that first in PATH. The result removes Work.
func Setup() (done func()) {
	log.SetFlags(0)
	flag.Parse()
	bin := Must(filepath.Abs("bin")) + string(filepath.Separator)
	Command{"go", "build", "-o", bin, "./cmd/detent"}.MustRun("..")
	Command{"go", "build", "-o", bin, "tool"}.MustRun(".")
	Check(os.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH")))
	Work = Must(os.MkdirTemp("", "bench"))
	return func() { Check(os.RemoveAll(Work)) }
}

// Write writes a file, and the directories above it.
func Write(path, text string) {
	Check(os.MkdirAll(filepath.Dir(path), 0o777))
	Check(os.WriteFile(path, []byte(text), 0o666))
}

// Median returns the middle value.
func Median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// Check panics if there is an error.
func Check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Must returns v, or panics if there is an error.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}
