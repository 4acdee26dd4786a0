// Package self knows what this user types to run detent, so that a command that
// detent prints can be pasted into the same shell.
package self

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

const commandPath = "github.com/detent/detent/cmd/detent"

var program = []string{"detent"}

// Command returns the shell command that runs detent with args, such as
// "go tool detent test -run '^TestA$'".
func Command(args ...string) string { return Quote(slices.Concat(program, args)...) }

// Locate works out how this process was started. It must be called before the
// working directory changes. Without it, commands start with plain "detent".
func Locate() {
	version := ""
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Replace == nil && info.Main.Sum != "" {
		version = info.Main.Version
	}
	program = typedAs(os.Args[0], version)
}

// builtByGo matches where go run and go tool put a program: in a work directory the
// first time, and then in the build cache.
var builtByGo = regexp.MustCompile(`/(go-build\d+/b\d+/exe|[0-9a-f]{2}/[0-9a-f]{64}-d)/[^/]+$`)

// typedAs returns the words that start the program at path, which was built
// from a downloaded version of the module or, if that is "", from a directory.
func typedAs(path, version string) []string {
	if builtByGo.MatchString(filepath.ToSlash(path)) {
		return throughGo(version)
	}
	name := strings.TrimSuffix(filepath.Base(path), ".exe")
	if found, err := exec.LookPath(name); err == nil && sameFile(found, path) {
		return []string{name}
	}
	return []string{path}
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// throughGo returns the go command that builds and runs detent here. Go tells a
// program nothing of how it was asked for, so this goes by what go.mod allows.
func throughGo(version string) []string {
	for _, mod := range mainModules() {
		if slices.ContainsFunc(mod.Tool, func(t *modfile.Tool) bool { return t.Path == commandPath }) {
			return []string{"go", "tool", "detent"}
		}
	}
	if version == "" {
		return []string{"go", "run", commandPath}
	}
	return []string{"go", "run", commandPath + "@" + version}
}

// mainModules returns the go.mod of the working directory, and those of its workspace.
func mainModules() (mods []*modfile.File) {
	add := func(path string) {
		data, _ := os.ReadFile(path)
		if mod, err := modfile.Parse(path, data, nil); err == nil {
			mods = append(mods, mod)
		}
	}
	add(nearest("go.mod"))
	path := nearest("go.work")
	data, _ := os.ReadFile(path)
	if work, err := modfile.ParseWork(path, data, nil); err == nil && os.Getenv("GOWORK") != "off" {
		for _, use := range work.Use {
			add(filepath.Join(filepath.Dir(path), use.Path, "go.mod"))
		}
	}
	return mods
}

// nearest returns the named file in the working directory or the closest above it, or "".
func nearest(name string) string {
	for dir, _ := os.Getwd(); ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		} else if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
