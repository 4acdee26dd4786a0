// Package lint finds the code that makes tests flaky, before it flakes.
//
// [New] returns a go/analysis analyzer that runs the checks listed by [Checks].
// It is what `detent lint`, `go vet -vettool` and the golangci-lint plugin run.
// Checks go by types, so import aliases, dot imports and function values hide nothing.
//
// A comment that gives a reason silences one check, on its own line or on the next:
//
//	//detent:ignore sleep the kernel's timer is what is under test
package lint

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A Check is one kind of finding.
type Check struct {
	// Name is the category of the check's diagnostics, and what comments and settings call it.
	Name string
	// Summary says in one line what the check finds.
	Summary string

	run func(*pass)
}

// Checks returns every check.
func Checks() []Check {
	return []Check{
		{"inject", "a clock, dispatcher or random source that tests cannot replace", checkInject},
		{"sleep", "a real sleep that waits for something", checkSleep},
		{"elapsed", "an assertion that little real time has passed", checkElapsed},
		{"setenv", "an environment variable that is never restored", checkSetenv},
		{"chdir", "a working directory that is never restored", checkChdir},
		{"global", "a package variable that is never restored", checkGlobal},
		{"port", "a listener on a fixed port", checkPort},
		{"temppath", "a fixed path in the shared temporary directory", checkTempPath},
		{"maporder", "an expectation that depends on map order", checkMapOrder},
		{"wait", "synctest.Wait or Sleep inside detent.Run", checkWait},
		{"outert", "the outer t used inside detent.Run", checkOuterT},
		{"realtime", "a production clock or dispatcher inside detent.Run", checkRealTime},
		{"mixed", "one test's scheduler used in another", checkMixed},
		{"drain", "Drain used to wait for a bare timer", checkDrain},
	}
}

// Settings choose what is checked. The zero value runs every check, with inject on no package.
//
// A package pattern is an import path, or a directory that starts with "./", and may end in "/...".
type Settings struct {
	// Inject lists the packages that must be handed their clock, dispatcher and randomness.
	Inject []string `toml:"inject" json:"inject"`
	// Composition lists the packages that wire dependencies, which Inject then leaves out.
	// A main package always is one.
	Composition []string `toml:"composition" json:"composition"`
	// Disable lists the checks to turn off.
	Disable []string `toml:"disable" json:"disable"`
	// Dir is the absolute directory that relative patterns start from.
	Dir string `toml:"-" json:"-"`
}

// New returns the analyzer, or an error if the settings name an unknown check or a malformed pattern.
func New(settings Settings) (*analysis.Analyzer, error) {
	for _, name := range settings.Disable {
		if !isCheck(name) {
			return nil, fmt.Errorf("disable: %s", unknownCheck(name))
		}
	}
	for _, pattern := range slices.Concat(settings.Inject, settings.Composition) {
		if err := validatePattern(pattern); err != nil {
			return nil, err
		}
	}
	return &analysis.Analyzer{
		Name:     "detent",
		Doc:      "find the code that makes tests flaky",
		Requires: []*analysis.Analyzer{surveyor},
		Run: func(ap *analysis.Pass) (any, error) {
			p := &pass{survey: ap.ResultOf[surveyor].(*survey), settings: settings, emit: ap.Report}
			p.readSilencers()
			for _, check := range Checks() {
				if p.check = check.Name; !slices.Contains(settings.Disable, check.Name) {
					check.run(p)
				}
			}
			p.reportIdleSilencers()
			return nil, nil
		},
	}, nil
}

func isCheck(name string) bool {
	return slices.ContainsFunc(Checks(), func(c Check) bool { return c.Name == name })
}

func unknownCheck(name string) string {
	var names []string
	for _, c := range Checks() {
		names = append(names, c.Name)
	}
	return fmt.Sprintf("there is no check %q; the checks are %s", name, strings.Join(names, ", "))
}

// A pass runs the checks on one package.
type pass struct {
	*survey
	settings  Settings
	emit      func(analysis.Diagnostic)
	check     string // the one that is running
	silencers []*silencer
}

func (p *pass) reportf(at analysis.Range, format string, args ...any) {
	p.report(at, nil, fmt.Sprintf(format, args...))
}

// report offers the edits, if there are any, as the finding's fix.
func (p *pass) report(at analysis.Range, edits []analysis.TextEdit, message string) {
	if p.silenced(at.Pos()) || p.generated(at.Pos()) {
		return
	}
	d := analysis.Diagnostic{Pos: at.Pos(), End: at.End(), Category: p.check, Message: message + " (" + p.check + ")"}
	if edits != nil {
		d.SuggestedFixes = []analysis.SuggestedFix{{Message: "let the test undo it", TextEdits: edits}}
	}
	p.emit(d)
}

func replace(old analysis.Range, text string) []analysis.TextEdit {
	return []analysis.TextEdit{{Pos: old.Pos(), End: old.End(), NewText: []byte(text)}}
}
