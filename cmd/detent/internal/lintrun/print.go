package lintrun

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/detent/detent/cmd/detent/lint"
)

// relative shortens the name of a file under dir.
func relative(dir, file string) string {
	if rel, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return file
}

// WriteText prints a line a finding, in the compiler's form, with file names relative to dir.
func WriteText(w io.Writer, dir string, findings []Finding) error {
	out := bufio.NewWriter(w)
	for _, f := range findings {
		line := fmt.Sprintf("%s:%d:%d: %s (%s)", relative(dir, f.File), f.Line, f.Column, f.Message, f.Check)
		if strings.ContainsFunc(line, unicode.IsControl) { // messages quote the user's strings
			line = strings.Trim(strconv.Quote(line), `"`)
		}
		fmt.Fprintln(out, line)
	}
	return out.Flush()
}

// WriteJSON prints an object a line, with file names relative to dir.
func WriteJSON(w io.Writer, dir string, findings []Finding) error {
	enc := json.NewEncoder(w)
	for _, f := range findings {
		f.File = relative(dir, f.File)
		if err := enc.Encode(f); err != nil {
			return err
		}
	}
	return nil
}

// WriteSARIF prints a SARIF 2.1.0 log, with file names relative to dir.
func WriteSARIF(w io.Writer, dir string, findings []Finding) error {
	type object = map[string]any
	rules, results := []object{}, []object{}
	for _, check := range append(lint.Checks(), lint.Check{Name: lint.IgnoreCategory, Summary: "a //detent:ignore comment that silences nothing"}) {
		rules = append(rules, object{"id": check.Name, "shortDescription": object{"text": check.Summary}})
	}
	for _, f := range findings {
		name := relative(dir, f.File)
		uri := url.URL{Path: filepath.ToSlash(name)}
		if filepath.IsAbs(name) {
			uri.Scheme = "file"
		}
		results = append(results, object{
			"ruleId": f.Check, "level": "warning", "message": object{"text": f.Message},
			"locations": []object{{"physicalLocation": object{
				"artifactLocation": object{"uri": uri.String()},
				"region":           object{"startLine": f.Line, "startColumn": max(f.Column, 1)},
			}}},
		})
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
		"runs": []object{{"tool": object{"driver": object{"name": "detent", "rules": rules}}, "results": results}},
	})
}
