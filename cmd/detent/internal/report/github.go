package report

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/results"
)

const (
	maxAnnotations    = 50 // GitHub shows no more for one job
	maxAnnotationText = 3000
)

var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// writeAnnotations writes a workflow command for each failure, which GitHub shows at its line.
func writeAnnotations(w io.Writer, run *results.Run, opts ConsoleOptions) {
	left := maxAnnotations
	write := func(title, dir string, f results.Failure) {
		if left--; left < 0 {
			return
		}
		properties := "title=" + escapeProperty.Replace(Plain(title))
		if file, line := findSourceLocation(f.Output, opts.Root, opts.BuildDir, dir); file != "" {
			properties = fmt.Sprintf("file=%s,line=%d,%s", escapeProperty.Replace(Plain(file)), line, properties)
		}
		text := f.Output
		if len(text) > maxAnnotationText {
			text = strings.ToValidUTF8(text[:maxAnnotationText], "") + "\n[cut; the rest is in the log]\n"
		}
		text = indent(text, "") + indent(f.Cause, "")
		if f.Rerun != "" {
			text += "rerun: " + f.Rerun
		}
		fmt.Fprintf(w, "::error %s::%s\n", properties, escapeMessage.Replace(strings.TrimSpace(Plain(text))))
	}

	for _, problem := range run.Problems {
		write("detent", "", results.Failure{Cause: problem})
	}
	for _, p := range run.Packages {
		for _, e := range p.Errors {
			write(p.Path, p.Dir, *e)
		}
		seen := make(map[string]bool)
		for _, top := range p.Tests {
			for t := range top.All() {
				f := t.Details()
				silentParent := t == top && f.Output == "" && results.Count(&results.Package{Tests: t.Subtests})[results.Failed] > 0
				if t.Status == results.Failed && !silentParent && !seen[t.Name] && (t == top || f.Output+f.Cause != "") {
					seen[t.Name] = true
					f.Rerun = top.Details().Rerun
					write(t.Name+" in "+p.Path, p.Dir, f)
				}
			}
		}
	}
}

// findSourceLocation finds the source line that output is about, as a path in the repository.
func findSourceLocation(output, root, buildDir, packageDir string) (file string, line int) {
	workspace := cmp.Or(os.Getenv("GITHUB_WORKSPACE"), root)
	for text := range strings.Lines(output) {
		file, line, ok := failure.ParseLocation(text)
		if !ok {
			continue
		}
		// t.Log gives a base name; the compiler, a path from where it ran.
		fromCompiler := file
		if !filepath.IsAbs(file) {
			fromCompiler, _ = filepath.Abs(filepath.Join(buildDir, file))
		}
		for _, path := range []string{filepath.Join(root, packageDir, file), fromCompiler} {
			rel, err := filepath.Rel(workspace, path)
			if _, missing := os.Stat(path); err == nil && missing == nil && filepath.IsLocal(rel) {
				return filepath.ToSlash(rel), line
			}
		}
	}
	return "", 0
}
