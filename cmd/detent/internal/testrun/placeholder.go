package testrun

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/artifacts"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// A placeholder is a failed run without packages. It replaces the results of earlier
// calls before any test starts, and stays unless real results replace it in turn.
// Errors in writing it are ignored: writing the real results meets and reports them.
type placeholder struct {
	project report.Project
	outputs report.Outputs
	run     *results.Run
}

// RecordFailedStart replaces the results of earlier calls, for a call that cause
// kept from reaching [Run]. opts may be incomplete.
func RecordFailedStart(opts Options, cause error) { writeEarlyPlaceholder(opts, cause) }

// RecordStart is [RecordFailedStart] for a call that may be killed before it reaches
// [Run]. undo restores the project's last run.
func RecordStart(opts Options) (undo func()) {
	return writeEarlyPlaceholder(opts, errUnfinished).removeLastRun
}

func writeEarlyPlaceholder(opts Options, cause error) *placeholder {
	// Without a configuration, the project's root is wherever earlier calls saved their state.
	conf := new(config.Config)
	conf.Dir, _ = filepath.Abs(cmp.Or(opts.Build.Dir, "."))
	for !isDir(conf.StateDir()) && conf.Dir != filepath.Dir(conf.Dir) {
		conf.Dir = filepath.Dir(conf.Dir)
	}
	opts.Outputs = opts.resolveOutputs()
	return writePlaceholder(report.NewProject(conf), opts, cause)
}

// writePlaceholder writes a placeholder to opts.Outputs, whose paths must be
// resolved, and saves it as the project's last run.
func writePlaceholder(project report.Project, opts Options, cause error) *placeholder {
	removePartResults(opts.Outputs.Results)
	p := &placeholder{project: project, outputs: opts.Outputs, run: &results.Run{
		Started: time.Now(), Shard: opts.Suite.Shard, Part: opts.Suite.Part, Parts: opts.Suite.Parts,
	}}
	p.replace(cause)
	return p
}

// replace writes the placeholder again, with another cause.
func (p *placeholder) replace(cause error) {
	p.run.Problems = []string{"detent test did not finish: " + cause.Error()}
	writeFailedOutputs(p.project, p.outputs, *p.run, !errors.Is(cause, errUnfinished))
	if path := p.getLastRunPath(); isDir(filepath.Dir(path)) { // otherwise there is no earlier run to supersede
		_ = p.run.Write(path, p.project.Redactor)
	}
}

func (p *placeholder) getLastRunPath() string {
	return filepath.Join(p.project.Config.StateDir(), results.DirName, p.run.Name()+".json")
}

// removeLastRun is for when the real results have been saved.
func (p *placeholder) removeLastRun() { _ = os.Remove(p.getLastRunPath()) }

// removeResultsFile removes the -results file, if it holds this placeholder.
func (p *placeholder) removeResultsFile() {
	if path := p.outputs.Results; path != "" && !isStream(path) {
		if run, err := results.Read(path); err == nil && run.Name() == p.run.Name() {
			_ = os.Remove(path)
		}
	}
}

// writeFailedOutputs writes run, which has no packages, to those outputs that can be
// written again later. Unless createReports is set it creates only the results file:
// the tests that are about to run may check that the tree has no new files.
func writeFailedOutputs(project report.Project, outputs report.Outputs, run results.Run, createReports bool) {
	isSkipped := func(path string) bool {
		_, err := os.Stat(path)
		return path == "" || isStream(path) || err != nil && !createReports
	}
	files := report.Outputs{Files: maps.Clone(outputs.Files)}
	maps.DeleteFunc(files.Files, func(_, path string) bool { return isSkipped(path) })
	if !isStream(outputs.Results) {
		files.Results = outputs.Results
	}
	if !isSkipped(outputs.Coverage) {
		files.Coverage, run.Coverage = outputs.Coverage, &results.Coverage{Mode: "set"}
	}
	_ = project.WriteOutputs(files, &run)
}

// isStream reports whether path names a device, a pipe or an open file descriptor.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() ||
		strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// formatPartPath returns where one part of a call with -results resultsPath saves its results.
func formatPartPath(resultsPath, part string) string {
	ext := filepath.Ext(resultsPath)
	return strings.TrimSuffix(resultsPath, ext) + "-" + artifacts.SafeName(part) + ext
}

// removePartResults removes the files that the parts of an earlier call with -results
// resultsPath wrote. A file's contents must prove that it is one of them.
func removePartResults(resultsPath string) {
	if resultsPath == "" {
		return
	}
	dir, name := filepath.Split(resultsPath)
	entries, _ := os.ReadDir(cmp.Or(dir, "."))
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, filepath.Ext(name))+"-") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if run, err := results.Read(path); err == nil && run.Parts != nil && formatPartPath(name, run.Part) == entry.Name() {
			_ = os.Remove(path)
		}
	}
}
