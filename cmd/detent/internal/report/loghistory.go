package report

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// readLogRuns converts the CI logs among paths, and returns the other paths, which are for package results.
// A directory counts as logs only if it has no results file: the artifacts of detent test include logs of the same runs.
func readLogRuns(paths []string) (runs []*results.Run, otherPaths []string, _ error) {
	for _, root := range paths {
		files, err := listLogFiles(root)
		if err != nil {
			return nil, nil, err
		}
		previousCount := len(runs)
		for _, file := range files {
			run, err := readLogRun(file)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", file, err)
			}
			if len(run.Packages) > 0 {
				runs = append(runs, run)
			}
		}
		if len(runs) == previousCount && len(files) == 1 && files[0] == root {
			return nil, nil, fmt.Errorf("%s: %w, nor a log that names a package and its verdict", root, results.ErrNotResults)
		} else if len(runs) == previousCount {
			otherPaths = append(otherPaths, root)
		}
	}
	addImpliedPasses(runs)
	return runs, otherPaths, nil
}

// listLogFiles returns root, or the regular files below it. It returns none if any is a results file.
func listLogFiles(root string) (files []string, _ error) {
	if info, err := os.Stat(root); root == "-" || err == nil && !info.IsDir() {
		if root == "-" || !info.Mode().IsRegular() || !results.HasHeader(root) {
			return []string{root}, nil
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, path)
		}
		return err
	})
	if slices.ContainsFunc(files, results.HasHeader) {
		return nil, err
	}
	return files, err
}

// OpenLog opens a file or, for "-", standard input.
func OpenLog(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

func readLogRun(path string) (*results.Run, error) {
	file, err := OpenLog(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	digest := sha256.New()
	log, err := cilog.Read(io.TeeReader(file, digest))
	if err != nil {
		return nil, err
	}
	// The platform is part of a run's key in the history, so two logs of one second stay apart.
	run := &results.Run{Started: log.Started, Platform: fmt.Sprintf("log %x", digest.Sum(nil)[:8])}
	if info, err := file.Stat(); run.Started.IsZero() && err == nil {
		run.Started = info.ModTime()
	}
	for _, p := range log.Packages {
		if p.Path != "" {
			run.Packages = append(run.Packages, convertPackage(p, log))
		}
	}
	return run, nil
}

func convertPackage(p *cilog.Package, log *cilog.Log) *results.Package {
	const commitLength = 7 // the shortest that logs abbreviate to
	getStatus := func(failed bool) results.Status {
		if failed {
			return results.Failed
		}
		return results.Passed
	}
	// Logs that show no commit are taken to be of the same code.
	converted := &results.Package{Path: p.Path, Status: getStatus(p.Failed), Cached: p.Cached, Code: "log " + log.Commit[:min(len(log.Commit), commitLength)]}
	for _, v := range p.Verdicts {
		test := &results.Test{Name: v.Test, Status: getStatus(v.Failed), Elapsed: results.SecondsOf(max(v.Elapsed, 0))}
		if v.Failed {
			test.Failure = &results.Failure{Output: findLoggedText(log, p.Path, v.Test)}
		}
		converted.Tests = append(converted.Tests, test)
	}
	return converted
}

func findLoggedText(log *cilog.Log, pkg, test string) string {
	for _, f := range log.Failures {
		if f.MayBeIn(pkg) && f.TopLevel() == test {
			index := slices.IndexFunc(f.Messages, func(m cilog.Message) bool { return m.IsCertain })
			if index < 0 {
				index = len(f.Messages) - 1
			}
			return f.Messages[index].Report.Failure.String()
		}
	}
	return ""
}

// addImpliedPasses completes the logs without -v, which name no test that passed: where a
// package passed, so did each of its tests that fails in another log.
func addImpliedPasses(runs []*results.Run) {
	failedTests := make(map[string][]string)
	for _, run := range runs {
		for _, p := range run.Packages {
			for _, t := range p.Tests {
				if t.Status == results.Failed && !slices.Contains(failedTests[p.Path], t.Name) {
					failedTests[p.Path] = append(failedTests[p.Path], t.Name)
				}
			}
		}
	}
	for _, run := range runs {
		for _, p := range run.Packages {
			if p.Status != results.Passed || len(p.Tests) > 0 {
				continue
			}
			for _, name := range failedTests[p.Path] {
				p.Tests = append(p.Tests, &results.Test{Name: name, Status: results.Passed})
			}
		}
	}
}
