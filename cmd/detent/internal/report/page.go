package report

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// A page is the data that a format renders. All but Trends.Summary may be missing.
type page struct {
	Root       string   `redact:"-"`
	Downloads  []string `redact:"-"` // results files and directories, which may have artifacts beside them
	Now        time.Time
	Run        *results.Run
	Trends     trends
	Findings   []history.Finding
	Quarantine *quarantine.List

	redactor *redact.Redactor // for the text that a format reads from artifacts
}

func (p Project) newPage() *page {
	return &page{Root: p.Config.Dir, Now: time.Now(), Trends: trends{Summary: new(history.Summary)}, redactor: p.Redactor}
}

// loadHistory adds the trends, findings and quarantine to page, which an error leaves unchanged.
func (p Project) loadHistory(page *page, window time.Duration) error {
	list, err := quarantine.Load(p.Config.Dir)
	if err != nil {
		return err
	}
	findings, err := p.openHistory().Findings()
	if err != nil {
		return err
	}
	summary, err := p.openHistory().Summarize(window)
	if err != nil {
		return err
	}
	page.Quarantine, page.Findings, page.Trends = list, findings, newTrends(summary, list)
	return nil
}

// A Request is one call of detent report.
type Request struct {
	// Paths are results files and directories. With none, the last saved run is used.
	Paths []string
	// OnlyHistory adds Paths to the history without merging them.
	OnlyHistory bool
	Window      time.Duration
	Outputs     Outputs

	Stdout, Stderr io.Writer
}

// Report merges the shards that r names, adds them to the history and renders
// both. It reports whether the merged run failed.
func (p Project) Report(r Request) (failed bool, err error) {
	if r.OnlyHistory || len(r.Paths) == 0 && !r.Outputs.needsRun() && p.hasOnlyHistory() {
		return false, p.reportHistory(r)
	}
	shards, err := p.readShards(r)
	if err != nil {
		return false, err
	}
	page := p.newPage()
	// The verdict of a merge must not depend on the history, or on a directory to keep it in.
	if err = p.addToHistory(shards...); err == nil {
		err = p.loadHistory(page, r.Window)
	}
	if err != nil {
		fmt.Fprintf(r.Stderr, "detent report: the history is left out: %v\n", err)
	}
	run := results.MergeParts(shards)
	run.Flaky = page.Trends.FindFlakes(run)
	page.Run, page.Downloads = run, r.Paths
	err = p.writePage(r.Outputs, page)

	console := NewConsole(r.Stdout, ConsoleOptions{Root: p.Config.Dir, Redactor: p.Redactor})
	console.trends = &page.Trends
	for _, pkg := range run.Packages {
		console.Finished(pkg)
	}
	return run.Failed(), errors.Join(err, console.Close(run))
}

func (p Project) resultsDir() string { return filepath.Join(p.Config.StateDir(), results.DirName) }

func (p Project) readShards(r Request) ([]*results.Run, error) {
	if len(r.Paths) > 0 {
		return results.ReadAll(r.Paths)
	}
	shards, err := results.ReadLatest(p.resultsDir())
	if err == nil { // a later run that was killed, or that met a full disk, saved nothing
		fmt.Fprintf(r.Stderr, "detent report: the last run that was saved began %v ago\n", time.Since(shards[0].Started).Round(time.Second))
	}
	return shards, err
}

func (p Project) reportHistory(r Request) error {
	if r.Outputs.needsRun() {
		return errors.New("-history merges no run, so it can write only reports of the history, such as -html")
	}
	if err := p.importHistory(r.Paths); err != nil {
		return err
	}
	page := p.newPage()
	if err := p.loadHistory(page, r.Window); err != nil {
		return err
	}
	if len(page.Trends.Runs) == 0 {
		if len(page.Findings) == 0 {
			return errors.New(`there is no history yet; run "detent test" first, or name results files`)
		}
		fmt.Fprintln(r.Stdout, "No run of detent test is on record; -html shows the failures that explore and diagnose found.")
	}
	err := p.writePage(r.Outputs, page)
	return errors.Join(err, page.Trends.write(r.Stdout))
}
