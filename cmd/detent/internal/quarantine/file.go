package quarantine

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/detent/detent/cmd/detent/internal/outfile"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/textfile"
	"github.com/detent/detent/cmd/detent/internal/tomlfile"
)

const maxMiB = 4

const preamble = `# Flaky tests that "detent test" leaves out, and "detent test -quarantined" runs.
# An entry fails the run once it has expired, or once its test has gone.
`

type document struct {
	Version int     `toml:"version,omitempty"`
	Tests   []Entry `toml:"test"`
}

// Load reads the list of the project in dir. Without a file, the list is empty.
func Load(dir string) (*List, error) {
	l := &List{dir: dir, modules: sync.OnceValue(func() map[string]string { return modules(dir) })}
	text, err := textfile.Read(l.Path(), maxMiB)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return l, l.parse(text)
}

// parse makes text the list's, unless it is wrong.
func (l *List) parse(text []byte) error {
	at := func(line int, err error) error { return fmt.Errorf("%s:%d: %w", FileName, line, err) }
	var doc document
	err := tomlfile.Decode(text, &doc, func(line int, key, message string) error {
		return at(line, errors.New(strings.TrimPrefix(key+": "+message, ": ")))
	})
	if doc.Version > Version {
		return fmt.Errorf("%s: format %d needs a newer detent; this one reads format %d", FileName, doc.Version, Version)
	}
	if err != nil {
		return err
	}

	spans := locate(text)
	if len(spans) != len(doc.Tests) {
		return fmt.Errorf("%s: expected a [[test]] line, in double brackets, above each entry", FileName)
	}
	seen := make(map[[2]string]int)
	for i := range doc.Tests {
		e := &doc.Tests[i]
		e.line = spans[i].line
		if err := l.normalize(e); err != nil {
			return at(e.line, err)
		}
		if first := seen[[2]string{e.Package, e.Name}]; first != 0 {
			return at(e.line, fmt.Errorf("%v is listed already, on line %d", e, first))
		}
		seen[[2]string{e.Package, e.Name}] = e.line
	}
	l.Entries, l.text = doc.Tests, text
	return nil
}

// A span is an entry's place in the text: from the comments directly above its
// header to the end of the line of its last value.
type span struct{ line, from, to int }

func locate(text []byte) (spans []span) {
	parser := unstable.Parser{KeepComments: true}
	lineStart := func(i int) int { return bytes.LastIndexByte(text[:i], '\n') + 1 }
	lineEnd := func(i int) int {
		if n := bytes.IndexByte(text[i:], '\n'); n >= 0 {
			return i + n + 1
		}
		return len(text)
	}
	var comments span // the latest unbroken run of comment lines
	line, counted := 1, 0
	for parser.Reset(text); parser.NextExpression(); {
		switch expr := parser.Expression(); expr.Kind {
		case unstable.Comment:
			from := lineStart(int(expr.Raw.Offset))
			if from != comments.to {
				comments.from = from
			}
			comments.to = lineEnd(from)
		case unstable.ArrayTable:
			key := expr.Key()
			key.Next()
			from := lineStart(int(key.Node().Raw.Offset))
			line, counted = line+bytes.Count(text[counted:from], []byte("\n")), from
			s := span{line, from, lineEnd(from)}
			if comments.to == from {
				s.from = comments.from
			}
			spans = append(spans, s)
		case unstable.KeyValue:
			if len(spans) > 0 {
				spans[len(spans)-1].to = lineEnd(int(expr.Raw.Offset + expr.Raw.Length))
			}
		default:
		}
	}
	return spans
}

// Add appends an entry to the file, and returns it as the list has it, redacted.
func (l *List) Add(e Entry, redactor *redact.Redactor) (Entry, error) {
	if err := l.normalize(&e); err != nil {
		return e, err
	}
	name := e.Name
	redactor.RedactFields(&e)
	if e.Name != name || strings.Contains(name, "/[secret_") { // a redacted name would match no test
		return e, fmt.Errorf("the name %s contains a secret, and %s is committed; rename the subtest, or quarantine %s", e.Name, FileName, e.Top())
	}
	if i := l.index(e); i >= 0 {
		return e, fmt.Errorf("%v is in quarantine already; to change that, edit %s:%d", e, FileName, l.Entries[i].line)
	}
	table, err := toml.Marshal(document{Tests: []Entry{e}})
	if err != nil {
		return e, err
	}
	before, addition := l.text, "\n"+string(table)
	switch {
	case len(bytes.TrimSpace(before)) == 0:
		before, addition = nil, fmt.Sprintf("%sversion = %d\n%s", preamble, Version, addition)
	case !bytes.HasSuffix(before, []byte("\n")):
		addition = "\n" + addition
	}
	if bytes.Contains(before, []byte("\r\n")) {
		addition = strings.ReplaceAll(addition, "\n", "\r\n")
	}
	return e, l.save(slices.Concat(before, []byte(addition)))
}

// Remove cuts an entry out of the file, with the comments directly above it.
func (l *List) Remove(e Entry) error {
	i := l.index(e)
	if i < 0 {
		return fmt.Errorf("%v is not in quarantine", e)
	}
	s := locate(l.text)[i]
	before := l.text[:s.from]
	for _, blank := range []string{"\n\r\n", "\n\n"} {
		if bytes.HasSuffix(before, []byte(blank)) {
			before = before[:len(before)-len(blank)+1]
			break
		}
	}
	return l.save(slices.Concat(before, l.text[s.to:]))
}

func (l *List) index(e Entry) int {
	return slices.IndexFunc(l.Entries, func(o Entry) bool { return o.Package == e.Package && o.Name == e.Name })
}

func (l *List) save(text []byte) error {
	if err := l.parse(text); err != nil {
		return err
	}
	return outfile.Write(l.Path(), text)
}
