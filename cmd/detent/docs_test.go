package main

import (
	"flag"
	"fmt"
	"go/format"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"golang.org/x/tools/txtar"

	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/outfile"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
)

const repo = "../.."

// On these pages a Go block must stand in a test or an example. On the others it must parse.
var libraryPages = []string{"README.md", "writing-tests.md", "porting.md"}

// TestDocs holds the README and the manual against the product. Quoted output
// must be printed by testdata/docs.txtar, stand in a golden file, or be what a
// script compares stdout or stderr with.
func TestDocs(t *testing.T) {
	t.Parallel()
	known := gatherEvidence(t)
	t.Run("script", func(t *testing.T) {
		params := scriptParams(t)
		params.Dir, params.Files = "", []string{filepath.Join("testdata", "docs.txtar")}
		params.Cmds = maps.Clone(params.Cmds)
		params.Cmds["status"] = func(ts *testscript.TestScript, neg bool, args []string) {
			cmdStatus(ts, neg, args)
			known.pin(ts.ReadFile("stdout") + "\n" + ts.ReadFile("stderr"))
		}
		testscript.Run(t, params)
	})
	pages, _ := filepath.Glob(filepath.Join(repo, "docs", "*.md"))
	if len(pages) == 0 {
		t.Fatal("the manual has no pages")
	}
	for _, path := range append(pages, filepath.Join(repo, "README.md")) {
		for _, fault := range known.check(t, readPage(t, path)) {
			t.Errorf("%s: %v", filepath.Base(path), fault)
		}
	}
}

func TestDocsMistakesAreFound(t *testing.T) {
	known := gatherEvidence(t)
	for source, want := range map[string]string{
		"    detent tests ./...":                           `unknown command "tests"`,
		"Run `detent explore ./... -schedule 5`.":          "has no -schedule",
		"| Flag | Meaning |\n|---|---|\n| `-retry N` | |":  "no command has -retry",
		"```toml\nisolated = true\n```":                    "unknown key",
		"```toml\n[[test]]\nname = \"TestA\"\n```":         "needs a reason",
		"```go\nt.Advanse(time.Second)\n```":               "stands in no test",
		"[a](gone.md)":                                     "leads nowhere",
		"# One\n[a](#one) [b](#two)":                       "#two leads to no heading",
		"    $ detent test\n    FAILED: 3 tests went sour": "printed by no test",
	} {
		path := filepath.Join(t.TempDir(), "README.md")
		mustWrite(t, path, source+"\n")
		if got := known.check(t, readPage(t, path)); len(got) != 1 || !strings.Contains(got[0].Error(), want) {
			t.Errorf("%q: got %v, want one fault with %q", source, got, want)
		}
	}
}

func mustWrite(t *testing.T, path, content string) {
	t.Helper()
	if err := outfile.Write(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

func mustRead(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type page struct {
	path   string
	source []byte
	nodes  []ast.Node
}

func readPage(t *testing.T, path string) page {
	p := page{path: path, source: mustRead(t, path)}
	doc := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(p.source))
	_ = ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			p.nodes = append(p.nodes, n)
		}
		return ast.WalkContinue, nil
	})
	return p
}

// text returns a node without its markup.
func (p page) text(n ast.Node) (s string) {
	if leaf, ok := n.(*ast.Text); ok {
		return string(leaf.Value(p.source))
	}
	for c := n.FirstChild(); c != nil; c = c.NextSibling() {
		s += p.text(c)
	}
	return s
}

// evidence is what the project's tests compile and pin.
type evidence struct {
	code   []string        // each Go file, as unindented
	output map[string]bool // lines, as masked
}

var comparison = regexp.MustCompile(`(?m)^cmp std(?:out|err) (?:\S*/)?(\S+)$`)

func gatherEvidence(t *testing.T) evidence {
	e := evidence{output: map[string]bool{"": true, "...": true, "…": true}}
	err := filepath.WalkDir(repo, func(path string, _ fs.DirEntry, err error) error {
		switch filepath.Ext(path) {
		case ".git", ".detent":
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				return fs.SkipDir
			}
		case ".go":
			e.code = append(e.code, unindented(string(mustRead(t, path))))
		case ".golden":
			e.pin(string(mustRead(t, path)))
		case ".txtar":
			script := txtar.Parse(mustRead(t, path))
			for _, m := range comparison.FindAllSubmatch(script.Comment, -1) {
				for _, f := range script.Files {
					if filepath.Base(f.Name) == string(m[1]) {
						e.pin(string(f.Data))
					}
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func (e evidence) pin(output string) {
	for line := range strings.Lines(output) {
		e.output[masked(line)] = true
	}
}

func unindented(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		b.WriteString("\n" + strings.TrimSpace(line))
	}
	return b.String() + "\n"
}

// particulars are what differs between two runs, or between a page's project and a test's.
var particulars = regexp.MustCompile(`[\w/.-]+\.go:(@?\w+)(:\d+)?( in \S+)?|dt1_[^\s"]+|\bTOKEN\b|\bTIME\b|\bTest\w+|` +
	`"(?P<key>package|test|replay|failure|id|group)":"[^"]*"|\w+\.com/[\w/.-]+|\d[\d.,]*([nµm]?s\b)?`)

func masked(line string) string {
	return strings.Join(strings.Fields(particulars.ReplaceAllString(line, "${key}_")), " ")
}

func (e evidence) check(t *testing.T, p page) (faults []error) {
	for _, n := range p.nodes {
		switch n := n.(type) {
		case *ast.Link:
			faults = append(faults, checkLink(t, p, string(n.Destination)))
		case *ast.CodeSpan:
			faults = append(faults, checkCalls(p.text(n)))
		case *tables.Table:
			faults = append(faults, checkFlagTable(p, n)...)
		case *ast.CodeBlock:
			faults = append(faults, e.checkTranscript(string(n.Lines().Value(p.source)))...)
		case *ast.FencedCodeBlock:
			switch block := string(n.Lines().Value(p.source)); string(n.Language(p.source)) {
			case "go":
				faults = append(faults, e.checkGo(p, block))
			case "toml":
				faults = append(faults, checkTOML(t, block))
			case "", "console", "sh", "text":
				faults = append(faults, e.checkTranscript(block)...)
			}
		}
	}
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

func checkLink(t *testing.T, from page, link string) error {
	u, err := url.Parse(link)
	if err != nil || u.IsAbs() {
		return err
	}
	to := from.path
	if u.Path != "" {
		to = filepath.Join(filepath.Dir(from.path), u.Path)
	}
	if _, err := os.Stat(to); err != nil {
		return fmt.Errorf("the link to %s leads nowhere", link)
	}
	if u.Fragment == "" {
		return nil
	}
	target := readPage(t, to)
	for _, n := range target.nodes {
		if n.Kind() == ast.KindHeading &&
			u.Fragment == strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(target.text(n)), ""), " ", "-") {
			return nil
		}
	}
	return fmt.Errorf("the link to %s leads to no heading", link)
}

var (
	// A call ends at a comment, which two spaces may set off, or at what the shell takes for itself.
	call     = regexp.MustCompile(`(?:^|\$ |\$\(|<\(|: |-- |&& |go tool )detent ([a-z]+)((?: (?:'[^']*'|"[^"]*"|[^\s#|&>)]+))*)(?:$|[ )])`)
	quoted   = regexp.MustCompile(`'[^']*'|"[^"]*"| -args .*`)
	flagWord = regexp.MustCompile(`(?:^| )--?([a-z][\w-]*)`)
	shell    = regexp.MustCompile(`^(\$ |[A-Z_]+=|\.ci/|(detent [a-z]+|go|cd|git|eval|source|tar)( |$))`)
)

func flagsIn(words string) (names []string) {
	for _, m := range flagWord.FindAllStringSubmatch(quoted.ReplaceAllString(words, ""), -1) {
		names = append(names, m[1])
	}
	return names
}

func flagsOf(c *command) *flag.FlagSet {
	fs, _ := c.flags()
	fs.Bool("update", false, "stands for a flag that the user's tests define")
	return fs
}

func checkCalls(line string) error {
	for _, m := range call.FindAllStringSubmatch(strings.TrimSpace(line), -1) {
		c, err := findCommand(m[1])
		if err != nil {
			return fmt.Errorf("%q: %w", line, err)
		}
		for _, name := range flagsIn(m[2]) {
			if flagsOf(c).Lookup(name) == nil {
				return fmt.Errorf("%q: detent %s has no -%s", line, c.name, name)
			}
		}
	}
	return nil
}

func checkFlagTable(p page, table *tables.Table) (faults []error) {
	if p.text(table.FirstChild().FirstChild()) != "Flag" {
		return nil
	}
	for row := table.FirstChild().NextSibling(); row != nil; row = row.NextSibling() {
		for _, name := range flagsIn(p.text(row.FirstChild())) {
			if !slices.ContainsFunc(commandNames(), func(c string) bool { return flagsOf(commands[c]).Lookup(name) != nil }) {
				faults = append(faults, fmt.Errorf("no command has -%s", name))
			}
		}
	}
	return faults
}

// checkTranscript checks a block of commands, of output, or of both.
func (e evidence) checkTranscript(block string) (faults []error) {
	for line := range strings.Lines(block) {
		line = strings.TrimSpace(line)
		if shell.MatchString(line) {
			faults = append(faults, checkCalls(line))
		} else if !e.output[masked(line)] {
			faults = append(faults, fmt.Errorf("the output %q is printed by no test; add a run to testdata/docs.txtar", line))
		}
	}
	return faults
}

func (e evidence) checkGo(p page, block string) error {
	if _, err := format.Source([]byte(block)); err != nil {
		return fmt.Errorf("%w in:\n%s", err, block)
	}
	lines := unindented(block)
	if slices.Contains(libraryPages, filepath.Base(p.path)) && !slices.ContainsFunc(e.code, func(file string) bool { return strings.Contains(file, lines) }) {
		return fmt.Errorf("this stands in no test or example:\n%s", block)
	}
	return nil
}

var directoryName = regexp.MustCompile(`"\./([\w/]*\w)`)

func checkTOML(t *testing.T, block string) (err error) {
	dir := t.TempDir()
	for _, m := range directoryName.FindAllStringSubmatch(block, -1) {
		mustWrite(t, filepath.Join(dir, m[1], "doc.go"), "")
	}
	if strings.Contains(block, "[[test]]") {
		mustWrite(t, filepath.Join(dir, quarantine.FileName), block)
		_, err = quarantine.Load(dir)
	} else {
		mustWrite(t, filepath.Join(dir, config.FileName), block)
		_, err = config.Load(dir, dir)
	}
	return err
}
