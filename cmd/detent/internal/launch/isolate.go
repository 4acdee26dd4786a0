package launch

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// A privateDir is a directory that a process can get for itself, with the variables that point to it.
type privateDir struct {
	name             string
	variable         string
	windowsVariables []string
}

var (
	tempDir = privateDir{"t", "TMPDIR", []string{"TMP", "TEMP"}}
	homeDir = privateDir{"home", "HOME", []string{"USERPROFILE"}}

	isolationDirs = []privateDir{
		tempDir,
		homeDir,
		{"config", "XDG_CONFIG_HOME", []string{"APPDATA"}},
		{"cache", "XDG_CACHE_HOME", []string{"LOCALAPPDATA"}},
		{"data", "XDG_DATA_HOME", nil},
		{"state", "XDG_STATE_HOME", nil},
		{"run", "XDG_RUNTIME_DIR", nil},
	}
)

// formatEnv returns the KEY=value settings that point d's variables to path.
func (d privateDir) formatEnv(path string) []string {
	env := []string{d.variable + "=" + path}
	if runtime.GOOS == "windows" {
		for _, name := range d.windowsVariables {
			env = append(env, name+"="+path)
		}
	}
	return env
}

const maxSpareDirs = 16

// createIsolationDirs returns a directory that holds an empty one for each of isolationDirs.
func (l *Launcher) createIsolationDirs() (string, error) {
	select {
	case parent := <-l.spareDirs:
		return parent, nil
	default:
	}
	parent, err := l.scratch.createDir()
	for _, dir := range isolationDirs {
		if err == nil {
			err = os.Mkdir(filepath.Join(parent, dir.name), 0o700)
		}
	}
	return parent, err
}

// recycleIsolationDirs disposes of a result of createIsolationDirs. Creating and
// removing directories costs more than a small test, so unmodified ones are
// reused, under a path that no leftover child of the last process knows.
func (l *Launcher) recycleIsolationDirs(parent string) {
	if spare, err := l.scratch.newPath(); err == nil && os.Rename(parent, spare) == nil {
		parent = spare
		if isUnmodified(parent) {
			select {
			case l.spareDirs <- parent:
				return
			default:
			}
		}
	}
	removeAll(parent)
}

func isUnmodified(parent string) bool {
	return hasEntryCount(parent, len(isolationDirs)) && !slices.ContainsFunc(isolationDirs, func(dir privateDir) bool {
		path := filepath.Join(parent, dir.name)
		info, err := os.Lstat(path)
		return err != nil || info.Mode() != fs.ModeDir|0o700 || !hasEntryCount(path, 0)
	})
}

func hasEntryCount(dir string, count int) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == count
}
