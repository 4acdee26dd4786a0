package testrun

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/results"
)

const maxEntriesPerRun = 200

// A runDir is one run's directory of logs or of artifacts, under the project's state directory.
type runDir struct {
	conf     *config.Config
	parent   string // under the state directory
	keptRuns int

	entryCount int
}

// reserveEntry returns the directory, if it has room for another entry. The first
// call creates it, and removes all but the newest keptRuns of its kind.
func (d *runDir) reserveEntry(run *results.Run) (string, error) {
	d.entryCount++
	if d.entryCount > maxEntriesPerRun {
		return "", fmt.Errorf("the run has more than %d %s", maxEntriesPerRun, d.parent)
	}
	dir, err := d.conf.MakeStateDir(filepath.Join(d.parent, run.Name()))
	if err == nil && d.entryCount == 1 {
		removeOldRuns(dir, d.keptRuns-1)
	}
	return dir, err
}

// runName matches exactly what [results.Run.Name] returns, so that no directory of a user's is removed.
var runName = regexp.MustCompile(`^\d{8}T\d{6}\.\d{6}Z(-shard\d+of\d+)?$`)

// removeOldRuns removes the directories of runs beside current, but for the newest keptCount.
func removeOldRuns(current string, keptCount int) {
	parent, currentName := filepath.Split(current)
	entries, _ := os.ReadDir(parent)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return !e.IsDir() || !runName.MatchString(e.Name()) || e.Name() == currentName
	})
	for _, old := range entries[:max(0, len(entries)-keptCount)] {
		_ = os.RemoveAll(filepath.Join(parent, old.Name()))
	}
}

// formatRelative returns path as results hold it: relative to the project's root, with slashes.
func (d *runDir) formatRelative(path string) string {
	rel, _ := filepath.Rel(d.conf.Dir, path) // the state directory is inside
	return filepath.ToSlash(rel)
}
