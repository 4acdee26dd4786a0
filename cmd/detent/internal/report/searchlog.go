package report

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/diagnose"
	"github.com/detent/detent/cmd/detent/internal/english"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// LogJSON holds the fields that diagnose -from adds to a diagnosis.
type LogJSON struct {
	Matches *bool  `json:"matches,omitempty"`
	Logged  string `json:"logged,omitempty"`
}

// AddReproduction prints and counts the outcome of the search for one logged failure.
func (v *SearchView) AddReproduction(r *diagnose.Reproduction) {
	if v.reproduced == nil {
		v.reproduced = make(map[*cilog.Failure]bool)
	}
	v.reproduced[r.Test.Failure] = v.reproduced[r.Test.Failure] || r.Matches
	v.log = LogJSON{Matches: &r.Matches, Logged: r.Logged.String()}
	v.AddDiagnosis(r.Diagnosis)
	v.log = LogJSON{}
}

// describe returns the console's sentence for a diagnosis with the given cause, or "" without -from.
func (l LogJSON) describe(cause diagnose.Cause) string {
	switch {
	case l.Matches == nil:
		return ""
	case *l.Matches:
		return "reproduced: " + l.Logged
	case cause == diagnose.None:
		return "not reproduced: " + l.Logged
	}
	return "not reproduced: " + l.Logged + "\nfound another failure, which follows"
}

// WriteReproductionSummary prints how many logged failures were reproduced, and returns that number.
func (v *SearchView) WriteReproductionSummary() (reproducedCount int) {
	for _, isReproduced := range v.reproduced {
		if isReproduced {
			reproducedCount++
		}
	}
	if progress := &v.session.Progress; !v.opts.JSON {
		v.printf("reproduced %d of %s in the log; %s in %s\n", reproducedCount, count(len(v.reproduced), "failure"),
			english.Plural(progress.Runs.Load(), "run", "runs"), v.formatElapsed())
		if reproducedCount < len(v.reproduced) {
			v.printf("to search further, check out the log's commit, and give a longer -for\n")
		}
	}
	return reproducedCount
}

// ExplainMissingFailure returns the error for a log, with the given name, that has no failed test.
func ExplainMissingFailure(name string, log *cilog.Log) error {
	var unbuilt, failed []string
	for _, p := range log.Packages {
		if p.BuildFailed {
			unbuilt = append(unbuilt, p.Path)
		} else if p.Failed {
			failed = append(failed, p.Path)
		}
	}
	reason := "it has no output of go test, gotestsum, Ginkgo or detent, and is not a JUnit file"
	switch {
	case unbuilt != nil:
		reason = results.JoinTruncated(unbuilt) + " did not build"
	case failed != nil:
		reason = results.JoinTruncated(failed) + " failed outside any test"
	case len(log.Packages) > 0:
		reason = "all its tests passed"
	}
	return errors.New(Plain(fmt.Sprintf("no failed test in %s: %s", name, reason)))
}

// FormatLoggedTests returns the names of a log's failures, for a terminal.
func FormatLoggedTests(failures []*cilog.Failure) string {
	var names []string
	for _, f := range failures {
		name := cmp.Or(strings.TrimSpace(f.Test+" "+f.Spec), "a failure outside any test")
		if f.Package != "" {
			name = formatTest(f.Package, name)
		}
		names = append(names, name)
	}
	return Plain(results.JoinTruncated(names))
}
