// Package lintrun runs package lint's checks through go vet, whose cache and build handling it
// so inherits, and fixes, filters and prints the findings. The executable is its own vet tool.
package lintrun

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"go/version"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/lint"
)

// A Finding is one diagnostic. Its JSON form is a line of `detent lint -json`.
type Finding struct {
	Check   string `json:"check"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	Fixable bool   `json:"fixable"`

	edits []edit
}

// Find returns the findings in source order, with absolute file names. If some package did not
// compile, complete is false and opts.Log has the compiler's message.
func Find(ctx context.Context, opts build.Options, settings lint.Settings) (findings []Finding, complete bool, err error) {
	if err := checkRelease(opts.Toolchain.GOVERSION); err != nil {
		return nil, false, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, false, err
	}
	opts.Env = append(slices.Clip(opts.Env), settingsVariable+"="+encodeSettings(settings))
	reports, complete, err := build.Vet(ctx, self, opts)
	if err != nil {
		return nil, false, err
	}
	if findings, err = decode(reports); err != nil {
		return nil, false, err
	}
	slices.SortFunc(findings, compare)
	return slices.CompactFunc(findings, func(a, b Finding) bool { return compare(a, b) == 0 }), complete, nil
}

// checkRelease refuses code of a later Go than this executable's, whose type checker could not
// read even the standard library.
func checkRelease(goVersion string) error {
	theirs, ours := version.Lang(build.ParseRelease(goVersion)), version.Lang(build.ParseRelease(runtime.Version()))
	if ours == "" || version.Compare(theirs, ours) <= 0 {
		return nil
	}
	return fmt.Errorf("this detent was built with %s and cannot read code for %s; install it again with that Go", ours, theirs)
}

func compare(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Check, b.Check))
}

var position = regexp.MustCompile(`^(.*?):(\d+)(?::(\d+))?$`)

// decode reads go vet -json: for each package and analyzer, a list of diagnostics or an error.
func decode(reports []byte) (findings []Finding, err error) {
	for dec := json.NewDecoder(bytes.NewReader(reports)); dec.More(); {
		var packages map[string]map[string]json.RawMessage
		if err := dec.Decode(&packages); err != nil {
			return nil, fmt.Errorf("reading the output of go vet: %w", err)
		}
		for name, analyzers := range packages {
			for _, result := range analyzers {
				var diagnostics []diagnostic
				if json.Unmarshal(result, &diagnostics) != nil {
					return nil, fmt.Errorf("checking %s: %s", name, result)
				}
				for _, d := range diagnostics {
					findings = append(findings, d.finding())
				}
			}
		}
	}
	return findings, nil
}

type diagnostic struct {
	Category, Posn, Message string
	Fixes                   []struct{ Edits []edit } `json:"suggested_fixes"`
}

func (d diagnostic) finding() Finding {
	f := Finding{Check: d.Category, File: d.Posn, Message: strings.TrimSuffix(d.Message, " ("+d.Category+")")}
	if m := position.FindStringSubmatch(d.Posn); m != nil {
		f.File = m[1]
		f.Line, _ = strconv.Atoi(m[2])
		f.Column, _ = strconv.Atoi(m[3])
	}
	// Under a //line comment, the edits are to some other file.
	if len(d.Fixes) > 0 && d.Fixes[0].Edits[0].Filename == f.File {
		f.Fixable, f.edits = true, d.Fixes[0].Edits
	}
	return f
}
