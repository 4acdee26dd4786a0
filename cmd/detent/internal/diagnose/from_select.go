package diagnose

import (
	"bytes"
	"context"
	"go/token"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/module"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/testproc"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// This file is the boundary between a log's names, which are untrusted, and what detent runs.

// A LoggedTest is a failure of a log, and the test of this project that it is from.
type LoggedTest struct {
	Failure *cilog.Failure
	// Package and Dir come from go list.
	Package, Dir string
	// Names holds the test's name, and then those to try if that does not reproduce the
	// failure. The top level of each is a test of the package; "" stands for all of them.
	Names []string
}

// ResolveLog finds the test of each failure, among the packages and tests that opts
// selects or else in the whole project. It returns separately the failures that have none.
func ResolveLog(ctx context.Context, failures []*cilog.Failure, opts trial.Options) (tests []LoggedTest, unresolved []*cilog.Failure, _ error) {
	filter, err := framework.NewFilter(opts.Run, opts.Skip)
	if err != nil {
		return nil, nil, err
	}
	toolchain, err := build.FindToolchain(ctx, opts.Dir, nil)
	if err != nil {
		return nil, nil, err
	}
	patterns := opts.Patterns
	if len(patterns) == 0 {
		if patterns, err = listLoggedPatterns(ctx, failures, opts.Dir, toolchain); err != nil || patterns == nil {
			return nil, failures, err
		}
	}
	modules := opts.Modules || slices.ContainsFunc(patterns, filepath.IsAbs)
	plan, err := build.Load(ctx, build.Options{Dir: opts.Dir, Patterns: patterns, Modules: modules, Flags: opts.Flags, Toolchain: toolchain})
	if err != nil {
		return nil, nil, err
	}
	defer plan.Close()
	for _, f := range failures {
		resolved := slices.DeleteFunc(resolveFailure(f, plan.Targets), func(t LoggedTest) bool {
			return t.Names[0] != "" && !filter.Selects(testproc.TopLevel(t.Names[0]))
		})
		if tests = append(tests, resolved...); len(resolved) == 0 {
			unresolved = append(unresolved, f)
		}
	}
	return tests, unresolved, nil
}

// listLoggedPatterns returns the packages of the project that failures name. For a failure that
// names none, it searches the project's files, which is much faster than loading every package.
func listLoggedPatterns(ctx context.Context, failures []*cilog.Failure, dir string, toolchain *build.Toolchain) (patterns []string, _ error) {
	if toolchain.Root() == "" {
		return nil, nil
	}
	isLocal := make(map[string]bool)
	listFiles := sync.OnceValue(func() []string { return listGoFiles(toolchain.Root()) })
	for _, f := range failures {
		if _, known := isLocal[f.Package]; !known && isPlainImportPath(f.Package) && !fileExists(filepath.Join(toolchain.GOROOT, "src", f.Package)) {
			var err error
			if isLocal[f.Package], err = build.IsLocal(ctx, dir, f.Package); err != nil {
				return nil, err
			}
		}
		if isLocal[f.Package] {
			patterns = trace.AppendUnique(patterns, f.Package)
		} else {
			patterns = trace.AppendUnique(patterns, listCandidateDirs(f, listFiles())...)
		}
	}
	return patterns, nil
}

// listGoFiles returns the Go files below root, outside the directories that go ignores.
func listGoFiles(root string) (files []string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil || name == ".":
		case entry.IsDir() && (base[0] == '.' || base[0] == '_' || base == "testdata" || base == "vendor"):
			return fs.SkipDir
		case strings.HasSuffix(base, ".go"):
			files = append(files, filepath.Join(root, name))
		}
		return nil
	})
	return files
}

// listCandidateDirs returns the directories of files that declare f's test, and those that have a file that f
// mentions. If some directories do both, it returns only those.
func listCandidateDirs(f *cilog.Failure, files []string) []string {
	var mentioned, declaring []string
	declaration := []byte("func " + f.TopLevel() + "(")
	for _, file := range files {
		if slices.ContainsFunc(f.Messages, func(m cilog.Message) bool { return mentionsFile(m, filepath.Base(file)) }) {
			mentioned = trace.AppendUnique(mentioned, filepath.Dir(file))
		}
		if f.Test == "" || !strings.HasSuffix(file, "_test.go") {
			continue
		}
		if text, _ := os.ReadFile(file); bytes.Contains(text, declaration) {
			declaring = trace.AppendUnique(declaring, filepath.Dir(file))
		}
	}
	both := slices.DeleteFunc(slices.Clone(mentioned), func(dir string) bool { return f.Test != "" && !slices.Contains(declaring, dir) })
	if len(both) > 0 {
		return both
	}
	return declaring
}

func mentionsFile(m cilog.Message, name string) bool {
	isInFile := func(site string) bool {
		file, _ := trace.SplitSite(site)
		return path.Base(file) == name
	}
	return slices.ContainsFunc(m.Report.Failure.Sites, isInFile) || slices.ContainsFunc(m.Report.BlockedSites, isInFile)
}

// isPlainImportPath reports whether go would take text for one package, and not for a flag, a file or a pattern.
func isPlainImportPath(text string) bool {
	return module.CheckImportPath(text) == nil && !strings.Contains(text, "...") && !strings.HasSuffix(text, ".go") &&
		!slices.Contains([]string{"all", "std", "cmd", "tool", "work"}, text)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// resolveFailure returns the tests that f may be from. If several packages have such
// a test, it prefers the one that f names exactly, and then those with the most of f's files.
func resolveFailure(f *cilog.Failure, targets []*build.Target) (tests []LoggedTest) {
	bestScore := 0
	for _, target := range targets {
		if !f.MayBeIn(target.ImportPath) {
			continue
		}
		names := listTestNames(f, target)
		if names == nil {
			continue
		}
		score := scoreLoggedFiles(f, target.Dir)
		if f.Package == target.ImportPath {
			score = math.MaxInt
		}
		if score > bestScore {
			bestScore, tests = score, nil
		}
		if score == bestScore && (score > 0 || f.Test != "") {
			tests = append(tests, LoggedTest{Failure: f, Package: target.ImportPath, Dir: target.Dir, Names: names})
		}
	}
	return tests
}

// scoreLoggedFiles scores the files of dir that f mentions. A test file outweighs
// the others, which may belong to a logger that all packages use.
func scoreLoggedFiles(f *cilog.Failure, dir string) (score int) {
	const testFileScore = 1000
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch {
		case !slices.ContainsFunc(f.Messages, func(m cilog.Message) bool { return mentionsFile(m, entry.Name()) }):
		case strings.HasSuffix(entry.Name(), "_test.go"):
			score += testFileScore
		default:
			score++
		}
	}
	return score
}

// listTestNames returns [LoggedTest.Names], or nil if target has no such test.
func listTestNames(f *cilog.Failure, target *build.Target) []string {
	top, name := f.TopLevel(), f.Test
	if f.Spec != "" && top == "" {
		index := slices.IndexFunc(target.Tests, func(test string) bool { return framework.RunsOncePerProcess(target, test) })
		if index < 0 {
			return nil
		}
		top = target.Tests[index]
	}
	switch {
	case top == "" && f.Test == "" && len(target.Tests) > 0:
		return []string{""}
	case !token.IsIdentifier(top) || !slices.Contains(target.Tests, top):
		return nil
	}
	names := []string{name}
	if f.Spec != "" { // Ginkgo prints a spec's labels, in brackets, like the end of its text
		unlabeled, _, _ := strings.CutLast(f.Spec, " [")
		names = []string{top + "/" + strings.ReplaceAll(f.Spec, " ", "_"), top + "/" + strings.ReplaceAll(unlabeled, " ", "_")}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
	})
	return trace.AppendUnique(nil, append(names, top)...)
}

// formatRunPattern returns the pattern for an element of [LoggedTest.Names].
func formatRunPattern(name string) string {
	if name == "" {
		return "^Test"
	}
	return framework.Pattern(name)
}

// ConfigureSession returns the options of a session that builds tests, with the race detector if one failed in it.
func ConfigureSession(opts trial.Options, tests []LoggedTest) trial.Options {
	var alternatives []string
	opts.Patterns = nil
	for _, t := range tests {
		opts.Patterns = trace.AppendUnique(opts.Patterns, t.Package)
		opts.Modules = opts.Modules || strings.HasPrefix(t.Package, "./") // see build.Target.ImportPath
		alternatives = trace.AppendUnique(alternatives, formatRunPattern(testproc.TopLevel(t.Names[0])))
		if slices.ContainsFunc(t.Failure.Messages, func(m cilog.Message) bool { return m.Report.Failure.Kind == failure.DataRace }) {
			opts.Flags = trace.AppendUnique(slices.Clip(opts.Flags), "-race")
		}
	}
	opts.Run = strings.Join(alternatives, "|")
	return opts
}
