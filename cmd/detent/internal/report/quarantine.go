package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/self"
)

// printf prints users' text to a terminal.
func (p Project) printf(w io.Writer, format string, args ...any) {
	fmt.Fprint(w, Printable(p.Redactor.Redact(fmt.Sprintf(format, args...))))
}

// WriteQuarantine lists the entries, and reports whether one of them fails the run.
func (p Project) WriteQuarantine(w io.Writer, list *quarantine.List, now time.Time) (failed bool) {
	if len(list.Entries) == 0 {
		p.printf(w, "No test is in quarantine.\n")
	}
	for _, e := range list.Entries {
		state := fmt.Sprintf("until %v, %s left", e.Expires, count(e.DaysLeft(now), "day"))
		problem := list.FindProblem(e, now)
		if problem != "" {
			state, failed = "FAILS THE RUN", true
		}
		p.printf(w, "%v: %s\n%s%s%s", e, state, indent(e.Reason, "    "), indent(e.Issue, "    "), indent(problem, "    "))
		if e.Added != (quarantine.Date{}) {
			p.printf(w, "    added %v\n", e.Added)
		}
	}
	return failed
}

// WriteEntryAdded confirms a new quarantine entry.
func (p Project) WriteEntryAdded(w io.Writer, e quarantine.Entry) {
	p.printf(w, "%v is in quarantine until %v. Commit %s.\n", e, e.Expires, quarantine.FileName)
}

// WriteVerifyPrompt asks whether to verify the fix of e before it is removed.
func (p Project) WriteVerifyPrompt(w io.Writer, e quarantine.Entry) {
	p.printf(w, "Verify the fix of %v first? [Y/n] ", e)
}

// WriteEntryKept says that e was not removed, because its fix was not verified.
func (p Project) WriteEntryKept(w io.Writer, e quarantine.Entry) {
	p.printf(w, "%v stays in quarantine: no fix was verified. -verify=false removes it anyway.\n", e)
}

// WriteEntryRemoved confirms the removal of e. skippedChecks holds the arguments
// of the detent commands that would have verified its fix, if they were not run.
func (p Project) WriteEntryRemoved(w io.Writer, e quarantine.Entry, skippedChecks [][]string) {
	p.printf(w, "%v is out of quarantine. Commit %s.\n", e, quarantine.FileName)
	var commands []string
	for _, args := range skippedChecks {
		commands = append(commands, self.Command(args...))
	}
	if commands != nil {
		p.printf(w, "No fix was verified. To check one, run:\n    %s\n", strings.Join(commands, "\n    "))
	}
}
