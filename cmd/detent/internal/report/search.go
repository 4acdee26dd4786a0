package report

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// SearchOptions say how a [SearchView] prints.
type SearchOptions struct {
	JSON bool
	// Verbose lists the tests that did not fail too, and AllSteps every step of a replay.
	Verbose, AllSteps bool
}

// A SearchView prints the results of explore, diagnose, replay and verify, and keeps
// their findings in the project's history. All that it writes is redacted.
type SearchView struct {
	Tally SearchTally

	out     io.Writer
	notices *os.File
	session *trial.Session
	project Project
	opts    SearchOptions
	start   time.Time

	schedules int
	outcomes  map[trial.Outcome]int
	// failed holds the top-level tests with a finding, counted those with one that is not
	// set aside, and groups the first test of each root cause.
	failed, counted map[framework.TestID]bool
	groups          map[string]string
	// deferred prints the findings that are set aside.
	deferred []func()
	// neededTime estimates the time that a complete search takes on one core.
	neededTime time.Duration
	run        results.Run // for -junitfile
	cases      map[string]*results.Package
	// Under diagnose -from, log is for the diagnosis that is being added.
	log        LogJSON
	reproduced map[*cilog.Failure]bool

	mu            sync.Mutex
	progressShown bool
}

// A SearchTally counts the tests of a search. Each is in one field.
type SearchTally struct {
	Failed, Passed int
	// Unchecked tests were skipped or unsupported, TimedOut ones ran out of time before
	// the essential runs, and Missing ones have no subtest that -run selects.
	Unchecked, TimedOut, Missing int
}

// NewSearchView returns a view of session, and reports its packages that did not build.
func NewSearchView(out io.Writer, notices *os.File, session *trial.Session, opts SearchOptions) *SearchView {
	v := &SearchView{
		out: out, notices: notices, session: session, opts: opts, start: time.Now(),
		project:  Project{session.Launcher.Config, session.Launcher.Redactor()},
		outcomes: make(map[trial.Outcome]int), failed: make(map[framework.TestID]bool),
		counted: make(map[framework.TestID]bool), groups: make(map[string]string), cases: make(map[string]*results.Package),
	}
	for _, err := range session.BuildErrors {
		fmt.Fprintln(notices, v.sanitize(err.Error()))
	}
	return v
}

func (v *SearchView) sanitize(text string) string { return Printable(v.project.Redactor.Redact(text)) }

func (v *SearchView) printf(format string, args ...any) {
	fmt.Fprint(v.out, v.sanitize(fmt.Sprintf(format, args...)))
}

func (v *SearchView) printIndented(paragraphs ...string) {
	for line := range strings.Lines(strings.Join(paragraphs, "\n")) {
		v.printf("    %s\n", strings.TrimSuffix(line, "\n"))
	}
}

func (v *SearchView) printJSON[T any](line T) {
	v.project.Redactor.RedactFields(&line)
	encoder := json.NewEncoder(v.out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(line)
}

func (v *SearchView) formatElapsed() string {
	return fmt.Sprintf("%.1fs", time.Since(v.start).Seconds())
}

// FormatTokenCommand returns the command that gives t to verb, with what a token does
// not carry: flags, consent to its variables, and the tests' arguments.
func FormatTokenCommand(verb string, t token.Token, flags, testArgs []string) string {
	return formatReferenceCommand(verb, t.String(), t, flags, testArgs)
}

// formatReferenceCommand is [FormatTokenCommand] with reference, the text or the ID of t, as the argument.
func formatReferenceCommand(verb, reference string, t token.Token, flags, testArgs []string) string {
	words := append([]string{verb}, flags...)
	for _, s := range t.Conditions.Settings {
		if !token.Consent(nil).Allows(s) {
			words = append(words, s.FormatConsentFlag())
		}
	}
	words = append(words, reference)
	if len(testArgs) > 0 {
		words = slices.Concat(words, []string{"-args"}, testArgs)
	}
	return self.Command(words...)
}

// formatCommands returns the command that gives t to verb in this checkout, by its ID, and the one
// for any checkout. local is empty unless the history has stored the ID.
func (v *SearchView) formatCommands(verb string, t token.Token) (local, portable string) {
	opts := v.session.Options
	flags := token.SelectUncarriedFlags(opts.Flags)
	if opts.Dir != "" {
		flags = append([]string{"-C=" + opts.Dir}, flags...)
	}
	id := token.ComputeID(t.String())
	if stored, _ := v.project.ResolveToken(id); stored == t.String() {
		local = formatReferenceCommand(verb, id, t, flags, opts.Args)
	}
	return local, FormatTokenCommand(verb, t, flags, opts.Args)
}

func (v *SearchView) printCommands(verb string, t token.Token) {
	local, portable := v.formatCommands(verb, t)
	if local != "" {
		v.printIndented(local, "or, in any checkout:")
	}
	v.printIndented(portable)
}

func (v *SearchView) printReplayCommand(f *explore.Finding) {
	for _, escape := range describeEscapes(f.Result.Report.Escapes) {
		v.printIndented("outside the seed's control, so a replay may take several tries: " + escape)
	}
	v.printCommands("replay", f.Token)
}

// saveFinding keeps f, if it is not nil, with what stored has of its cause.
func (v *SearchView) saveFinding(f *explore.Finding, stored history.Finding) {
	if f == nil {
		return
	}
	stored.Package, stored.Test, stored.Token, stored.Found = f.Token.Package, f.Token.Name(), f.Token.String(), time.Now()
	stored.ID = token.ComputeID(stored.Token)
	stored.Failure, stored.Turns, stored.Steps = f.Result.Failure.String(), describeRun(f), selectTimelineSteps(f)
	stored.Orders = formatOrders(f.Reordering)
	stored.Forcing = describeDecisions(f.Result.Report.Decisions)
	if conditions := describeToken(f.Token); conditions != "" {
		stored.Forcing += ", " + conditions
	}
	if err := v.project.AddFinding(stored); err != nil {
		fmt.Fprintf(v.notices, "detent: the failure was not kept for detent report: %v\n", err)
	}
}

// FindingJSON holds the fields that the JSON of explore and of diagnose share.
type FindingJSON struct {
	Replay   string `json:"replay,omitempty" redact:"-"`
	Failure  string `json:"failure,omitempty"`
	Switches *int   `json:"switches,omitempty"`
	ID       string `json:"id,omitempty" redact:"-"`
}

// RankJSON holds the fields that rank a finding.
type RankJSON struct {
	Group    string   `json:"group,omitempty" redact:"-"`
	Severity severity `json:"severity,omitempty" redact:"-"`
}

func newFindingJSON(f *explore.Finding) FindingJSON {
	if f == nil {
		return FindingJSON{}
	}
	text := f.Token.String()
	return FindingJSON{
		ID: token.ComputeID(text), Replay: text, Failure: f.Result.Failure.String(),
		Switches: new(trace.CountDecisions(f.Result.Report.Decisions, choose.Switch)),
	}
}

func describeEscapes(escapes []wire.Escape) (lines []string) {
	const maxSites = 2 // of one kind: every query of a database test is an escape
	counts := make(map[string]int)
	for _, e := range escapes {
		if counts[e.What]++; counts[e.What] > maxSites {
			continue
		}
		if e.Site != "" {
			e.What += " at " + shortenPath(e.Site)
		}
		lines = append(lines, e.What)
	}
	return lines
}

// shortenPath makes a path or a file:line relative, if it is under the working directory.
func shortenPath(path string) string {
	dir, _ := os.Getwd()
	if short, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(short) {
		return filepath.ToSlash(short)
	}
	return path
}

func formatTest(pkg, test string) string { return test + " (" + pkg + ")" }
