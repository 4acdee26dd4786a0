package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/token"
)

// DefaultWindow is how much history a report covers, up to the latest run.
const DefaultWindow = 30 * 24 * time.Hour

// A Project stores and renders the runs and findings of one project. All that it
// writes passes through Redactor, which modifies a run in place.
type Project struct {
	Config   *config.Config
	Redactor *redact.Redactor
}

// NewProject returns a Project that redacts the secrets of this process, and
// those of every environment and service that conf declares.
func NewProject(conf *config.Config) Project { return Project{conf, launch.NewRedactor(conf)} }

func (p Project) openHistory() history.Store { return history.Open(p.Config.StateDir(), p.Redactor) }

// SaveRun saves run in the project's state directory.
func (p Project) SaveRun(run *results.Run) error {
	dir, err := p.Config.MakeStateDir(results.DirName)
	if err != nil {
		return err
	}
	return run.Save(dir, p.Redactor)
}

// RecordRun adds run to the history, and sets run.Flaky. The history never
// changes a verdict, so an error is only worth a notice.
func (p Project) RecordRun(run *results.Run) error {
	_, err := os.Stat(p.Config.StateDir()) // SaveRun has reported why it is missing
	if err != nil || !slices.ContainsFunc(run.Packages, func(p *results.Package) bool { return !p.Cached && len(p.Tests) > 0 }) {
		return nil
	}
	if err := p.addToHistory(run); err != nil {
		return err
	}
	if failed, err := p.openHistory().HasRecentFailure(run); !failed {
		return err
	}
	summary, err := p.openHistory().Summarize(DefaultWindow)
	if err == nil {
		run.Flaky = summary.FindFlakes(run)
	}
	return err
}

func (p Project) addToHistory(runs ...*results.Run) error {
	if _, err := p.Config.MakeStateDir(""); err != nil {
		return err
	}
	return p.openHistory().Add(runs...)
}

// importHistory adds the results and CI logs in or below paths to the history.
func (p Project) importHistory(paths []string) error {
	// One transaction for each run is slow, and all runs at once may not fit in memory.
	const batchSize = 32
	logRuns, paths, err := readLogRuns(paths)
	for runs := range slices.Chunk(logRuns, batchSize) {
		err = errors.Join(err, p.addToHistory(runs...))
	}
	if err != nil {
		return err
	}
	var batch []*results.Run
	for run, err := range results.Each(paths) {
		if err != nil {
			return errors.Join(err, p.addToHistory(batch...))
		}
		batch = append(batch, run)
		if len(batch) == batchSize {
			if err := p.addToHistory(batch...); err != nil {
				return err
			}
			batch = nil
		}
	}
	return p.addToHistory(batch...)
}

// AddFinding stores a forced failure, for the HTML report and the quarantine.
func (p Project) AddFinding(f history.Finding) error {
	if _, err := p.Config.MakeStateDir(""); err != nil {
		return err
	}
	return p.openHistory().AddFinding(f)
}

// ErrUnknownID is the error for a short ID that the project's history lacks.
var ErrUnknownID = errors.New("an ID is valid only in the checkout that printed it; elsewhere, use the token, which starts with " + token.Prefix)

// ResolveToken returns the token that word stands for, if it is a short ID, and otherwise word.
func (p Project) ResolveToken(word string) (string, error) {
	if !token.IsID(word) {
		return word, nil
	}
	text, err := p.openHistory().LookupToken(word)
	if err == nil && text == "" {
		err = fmt.Errorf("no finding has the ID %s: %w", word, ErrUnknownID)
	}
	return text, err
}

// DropFinding deletes the finding with this token, once its fix has been verified.
func (p Project) DropFinding(token string) error { return p.openHistory().DropFinding(token) }

// FindToken returns the token of the latest finding for e's test, or else for
// its top-level test, or else "".
func (p Project) FindToken(list *quarantine.List, e quarantine.Entry) string {
	findings, _ := p.openHistory().Findings() // a token is optional
	for _, name := range []string{e.Name, e.Top()} {
		for _, f := range findings {
			if dir, err := list.ResolvePackage(f.Package); err == nil && dir == e.Package && f.Test == name {
				return f.Token
			}
		}
	}
	return ""
}

func (p Project) hasOnlyHistory() bool {
	_, err := os.Stat(p.openHistory().Path())
	return !errors.Is(err, fs.ErrNotExist) && len(results.Saved(p.resultsDir())) == 0
}
