package results

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ReadAll reads results files, and all those in or below directories.
func ReadAll(paths []string) (runs []*Run, _ error) {
	for r, err := range Each(paths) {
		if err != nil {
			return nil, err
		}
		runs = append(runs, r)
	}
	return runs, nil
}

// Each is [ReadAll] one run at a time.
func Each(paths []string) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		for _, root := range paths {
			if info, err := os.Stat(root); err != nil || !info.IsDir() {
				if !yield(Read(root)) {
					return
				}
			} else if !yieldRunsInDir(root, yield) {
				return
			}
		}
	}
}

func yieldRunsInDir(root string, yield func(*Run, error) bool) (more bool) {
	seen := make(map[string]bool) // with -results, a shard is saved in two places
	more = true
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !strings.EqualFold(filepath.Ext(name), ".json") {
			return err
		}
		if info, err := os.Stat(filepath.Join(root, name)); err == nil && !info.Mode().IsRegular() {
			return nil // a directory, or a pipe or a device, which may never end
		}
		r, err := Read(filepath.Join(root, name))
		switch {
		case errors.Is(err, ErrNotResults):
		case err != nil:
			return err
		case !seen[r.Name()]:
			seen[r.Name()] = true
			if more = yield(r, nil); !more {
				return fs.SkipAll
			}
		}
		return nil
	})
	if err == nil && len(seen) == 0 {
		err = fmt.Errorf("there are no results files in %s", root)
	}
	return more && (err == nil || yield(nil, err))
}

// ReadLatest reads the last run that was saved in dir. If that is a shard or a
// part, it also reads the others of its set, and none of an earlier set.
func ReadLatest(dir string) ([]*Run, error) {
	var runs []*Run // newest first
	for _, path := range slices.Backward(Saved(dir)) {
		r, err := Read(path)
		if err != nil {
			return nil, err
		}
		if len(runs) > 0 && (r.Shard.Total != runs[0].Shard.Total || !slices.Equal(r.Parts, runs[0].Parts) || r.Parts == nil && r.Part != runs[0].Part) {
			break
		}
		runs = append(runs, r)
		if len(runs) == max(1, r.Shard.Total)*max(1, len(r.Parts)) && isOneSet(runs) {
			return runs, nil
		}
	}
	if len(runs) == 0 {
		return nil, errors.New(`there are no results yet; run "detent test" first, or name the files`)
	}
	// Going forward in time, a shard that is repeated starts a new set.
	var set []*Run
	for _, r := range slices.Backward(runs) {
		if slices.ContainsFunc(set, r.isSameShard) {
			set = nil
		}
		set = slices.Insert(set, 0, r)
	}
	return set, nil
}

func (r *Run) isSameShard(other *Run) bool {
	return r.Shard.Index == other.Shard.Index && r.Part == other.Part
}

// isOneSet reports whether runs, newest first, are distinct shards that either
// ran in ascending order or overlapped in time.
func isOneSet(runs []*Run) bool {
	ascending, overlapping := true, true
	for i := 1; i < len(runs); i++ {
		earlier, later := runs[i], runs[i-1]
		if slices.ContainsFunc(runs[:i], earlier.isSameShard) {
			return false
		}
		ascending = ascending && cmp.Or(earlier.Shard.Index-later.Shard.Index, slices.Index(earlier.Parts, earlier.Part)-slices.Index(later.Parts, later.Part)) < 0
		overlapping = overlapping && earlier.Started.Add(earlier.Elapsed.Duration()).After(later.Started)
	}
	return ascending || overlapping
}
