package lint_test

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/detent/detent/cmd/detent/lint"
)

// Every check runs on every case, so a case also shows that the other checks leave it alone.
func TestChecks(t *testing.T) {
	root, err := filepath.Abs("../../..") // the workspace: the cases import the library
	if err != nil {
		t.Fatal(err)
	}
	analyzer, err := lint.New(lint.Settings{
		Inject:      []string{"./cmd/detent/lint/testdata/inject/..."},
		Composition: []string{"github.com/detent/detent/cmd/detent/lint/testdata/inject/wiring"},
		Dir:         root,
	})
	if err != nil {
		t.Fatal(err)
	}
	analysistest.RunWithSuggestedFixes(t, root, analyzer, casesUnder(t, "testdata")...)
}

// casesUnder lists the packages one by one, as a wildcard passes over testdata.
func casesUnder(t *testing.T, dir string) (patterns []string) {
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) == ".go" {
			patterns = append(patterns, "./cmd/detent/lint/"+filepath.ToSlash(filepath.Dir(name)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.Compact(patterns)
}

func TestBadSettings(t *testing.T) {
	for want, settings := range map[string]lint.Settings{
		`there is no check "sleeps"; the checks are inject, sleep`: {Disable: []string{"sleeps"}},
		`"./internal/**" is not a package pattern`:                 {Inject: []string{"./internal/**"}},
	} {
		if _, err := lint.New(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want an error with %s", settings, err, want)
		}
	}
}
