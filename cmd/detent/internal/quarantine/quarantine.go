// Package quarantine is the committed list of flaky tests that a gating run leaves out.
//
// The list is TOML that people may edit. Changes made here keep their comments and layout.
package quarantine

import (
	"errors"
	"fmt"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pelletier/go-toml/v2"
)

// FileName is the list's name, in the project's root.
const FileName = "detent-quarantine.toml"

// Version is the format that this release writes.
const Version = 1

// An Entry is one quarantined test.
type Entry struct {
	// Package is a directory relative to the list, such as "./cart". In the file it
	// may also be an import path of the module beside the list.
	Package string `toml:"package" redact:"-"`
	// Name is a top-level test, or a subtest as go test prints it: "TestA/sub".
	Name   string `toml:"name"`
	Reason string `toml:"reason"`
	Issue  string `toml:"issue,omitempty"`
	Added  Date   `toml:"added,omitempty"`
	// Expires is the last day, in UTC, on which the entry holds.
	Expires Date `toml:"expires"`
	// Replay is a token of the failure, to verify a fix with.
	Replay string `toml:"replay,omitempty" redact:"-"`

	line int // of its header, from 1
}

// A Date is a day, written as 2027-01-31 with or without quotes.
type Date = toml.LocalDate

// Day returns the date of t in UTC.
func Day(t time.Time) Date {
	year, month, day := t.UTC().Date()
	return Date{Year: year, Month: int(month), Day: day}
}

// Top returns the name of the entry's top-level test.
func (e Entry) Top() string {
	top, _, _ := strings.Cut(e.Name, "/")
	return top
}

// DaysLeft returns the days from now's date to the entry's last, which is negative once it has expired.
func (e Entry) DaysLeft(now time.Time) int {
	const day = 24 * 60 * 60
	return int((e.Expires.AsTime(time.UTC).Unix() - Day(now).AsTime(time.UTC).Unix()) / day)
}

func (e Entry) String() string { return e.Name + " (" + e.Package + ")" }

// IsTestName reports whether name could be that of a test, an example or a fuzz target, or of a subtest.
func IsTestName(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return token.IsIdentifier(top) && slices.ContainsFunc([]string{"Test", "Example", "Fuzz"}, func(prefix string) bool {
		return strings.HasPrefix(top, prefix)
	})
}

// A List is the entries of one project. A nil List has none.
type List struct {
	Entries []Entry

	dir     string
	text    []byte
	modules func() map[string]string
}

// Path returns the list's file.
func (l *List) Path() string { return filepath.Join(l.dir, FileName) }

// Dir returns the directory of an entry's package.
func (l *List) Dir(e Entry) string { return filepath.Join(l.dir, filepath.FromSlash(e.Package)) }

// In returns the entries for the package in dir.
func (l *List) In(dir string) (entries []Entry) {
	if l == nil {
		return nil
	}
	for _, e := range l.Entries {
		if (e.Package == "." || strings.EqualFold(path.Base(e.Package), filepath.Base(dir))) && isSameDir(l.Dir(e), dir) {
			entries = append(entries, e)
		}
	}
	return entries
}

// NormalName writes each space in a subtest's name as an underscore, as package testing does.
func NormalName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return '_'
		}
		return r
	}, strings.TrimSpace(name))
}

// normalize puts an entry into the form that is compared, or says what is wrong with it.
func (l *List) normalize(e *Entry) (err error) {
	e.Name = NormalName(e.Name)
	switch {
	case e.Name == "":
		return errors.New(`this entry needs a test, such as name = "TestCheckout"`)
	case !IsTestName(e.Name) || strings.HasSuffix(e.Name, "/"):
		return fmt.Errorf(`expected a name such as "TestCheckout" or "TestCheckout/empty_cart", not %q`, e.Name)
	case strings.TrimSpace(e.Reason) == "":
		return fmt.Errorf("%s needs a reason", e.Name)
	case e.Expires == Date{}:
		return fmt.Errorf("%s needs the day on which it expires, such as expires = 2027-01-31", e.Name)
	}
	e.Package, err = l.ResolvePackage(e.Package)
	return err
}

// ResolvePackage turns a package into a directory relative to the list.
func (l *List) ResolvePackage(pkg string) (string, error) {
	pkg = strings.ReplaceAll(strings.TrimSpace(pkg), `\`, "/")
	switch {
	case pkg == "":
		return "", errors.New(`expected a package, such as "./cart"`)
	case strings.Contains(pkg, "..."):
		return "", fmt.Errorf("expected one package, not the pattern %q", pkg)
	case !strings.HasPrefix(pkg, "."):
		modules, module := l.modules(), pkg
		for modules[module] == "" {
			if module = module[:max(0, strings.LastIndex(module, "/"))]; module == "" {
				return "", fmt.Errorf(`%q is no import path of the module beside %s; write the directory, such as "./cart"`, pkg, FileName)
			}
		}
		pkg = modules[module] + pkg[len(module):]
	}
	if pkg = path.Clean(pkg); pkg == "." || pkg == ".." || strings.HasPrefix(pkg, "../") {
		return pkg, nil
	}
	return "./" + pkg, nil
}

// ResolveDir is ResolvePackage for a path that is absolute, or relative to the working directory.
func (l *List) ResolveDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.Rel(l.dir, dir)
	}
	if err != nil {
		return "", err
	}
	return l.ResolvePackage("./" + dir)
}

// FindProblem returns why an entry must fail a run, or "" if it holds.
func (l *List) FindProblem(e Entry, now time.Time) string {
	switch {
	case !l.TestExists(e):
		return l.Stale(e, "there is no such test")
	case e.DaysLeft(now) < 0:
		return fmt.Sprintf("%s:%d: the quarantine of %v expired after %v; fix the test and remove the entry, or set a later day",
			FileName, e.line, e, e.Expires)
	}
	return ""
}

// Stale returns the message for an entry whose test has gone.
func (l *List) Stale(e Entry, why string) string {
	return fmt.Sprintf("%s:%d: the entry for %v is stale: %s; correct or remove it", FileName, e.line, e, why)
}
