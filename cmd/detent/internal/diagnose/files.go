package diagnose

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/trial"
)

// existingFiles explains a test that fails because of a file in its directory, which
// an earlier run of the tests may have left there.
var existingFiles = Experiment{
	Unit:    Unit{"run without one of its files", "runs without one of its files"},
	Applies: (*Subject).FailsAlone,
	Weight:  2,
	Search:  searchExistingFiles,
}

// hideAbsentFiles makes every run start without the module's files that the test looks
// for and that were absent at first. Otherwise one run that creates such a file would
// decide all later ones. No file is moved or deleted: it may be the user's.
func (p *Probe) hideAbsentFiles() {
	s := p.Subject
	pkg, baseline := s.Profile.Target.Package, s.Profile.Baseline
	absent := slices.DeleteFunc(slices.Clone(baseline.Files), func(path string) bool {
		relative, err := filepath.Rel(pkg.Root, path)
		if err != nil || !filepath.IsLocal(relative) || strings.HasPrefix(relative, ".git") {
			return true
		}
		existed := slices.ContainsFunc(s.pkg.initialEntries, func(e fs.DirEntry) bool { return e.Name() == filepath.Base(path) })
		_, err = os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist) && (existed || filepath.Dir(path) != pkg.Dir)
	})
	if len(absent) == 0 {
		return
	}
	r := p.retryFailure(func() *trial.Result { return p.runWithout(absent) })
	if r.Outcome == baseline.Outcome && r.Failure.Same(baseline.Failure) {
		s.Profile.HiddenFiles = absent
		p.log.createdFiles = r.CreatedFiles
	}
}

// runWithout runs the baseline's conditions without some files. The outcome is NotRun if
// the tree of links cannot be made, as on Windows without the privilege.
func (p *Probe) runWithout(files []string) *trial.Result {
	profile := p.Subject.Profile
	profile.HiddenFiles = slices.Concat(profile.HiddenFiles, files)
	r, err := profile.Run(p.ctx, trial.Spec{Conditions: profile.Conditions(), ListInputs: true})
	if err != nil {
		return &trial.Result{Outcome: trial.NotRun}
	}
	return r
}

func searchExistingFiles(p *Probe) *Explanation {
	profile := p.Subject.Profile
	dir := profile.Target.Package.Dir
	for _, path := range profile.Baseline.Files {
		if _, err := os.Lstat(path); err != nil || filepath.Dir(path) != dir || !p.HasTime() {
			continue
		}
		passing := p.runWithout([]string{path})
		p.Count(1)
		if passing.Outcome != trial.Passed {
			continue
		}
		// Both sides run in a tree of links, so that only the file differs.
		c := profile.Conditions()
		with := Side{Conditions: c, HiddenFiles: []string{filepath.Join(dir, ".detent-no-such-file")}}
		comparison := p.Compare(with, Side{Conditions: c, HiddenFiles: append(with.HiddenFiles, path)}, profile.Baseline)
		if comparison == nil {
			continue
		}
		clean := *p.Subject
		clean.Profile.Baseline, clean.Profile.HiddenFiles = passing, comparison.Control.HiddenFiles
		if e := p.findCreator(&clean); e != nil {
			e.Comparisons = append(e.Comparisons, comparison)
			return e
		}
		return &Explanation{Cause: Environment, Culprits: newCulprits(CulpritFile, path), Comparisons: []*Comparison{comparison}}
	}
	return nil
}

// findCreator looks for the test that creates a file, given the subject as it is without the file.
func (p *Probe) findCreator(clean *Subject) *Explanation {
	probe := *p
	probe.Subject, probe.Deadline = clean, p.FollowUpDeadline
	e := searchRepetition(&probe)
	if e == nil && hasOtherTests(clean) {
		e = virtualOrder.Search(&probe)
	}
	p.err = probe.err
	return e
}
