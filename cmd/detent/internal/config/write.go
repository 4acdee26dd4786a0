package config

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/detent/detent/cmd/detent/internal/outfile"
)

// template is a new project's file. Removing the # before a setting must leave it valid.
const template = `# Settings for detent. All are optional, and flags win over them.
version = 1

# Stop a test that runs this long, keep its goroutine dump, and go on with the rest.
#timeout-each = "2m"

# Run tests on virtual time. "detent init -virtual" finds those that need real time.
#virtual = true

# Give each test of these packages a process, a HOME and a TMPDIR of its own.
#[[package]]
#path = "./..."
#isolate = true

# Keep tests that share a port or a database from running at the same time.
#[[group]]
#name = "database"
#tests = "^TestDB"
`

// Path returns where the file is, or would be.
func (c *Config) Path() string { return filepath.Join(c.Dir, FileName) }

// Exists reports whether the Config came from a file.
func (c *Config) Exists() bool { return c.text != nil }

// Create writes a commented file for a project that has none.
func (c *Config) Create() error { return outfile.Write(c.Path(), []byte(template)) }

var virtualValue = regexp.MustCompile(`(?i)^#?(\s*["']?virtual["']?\s*=\s*)(true|false)`)

// EnableVirtual sets virtual = true in the file and adds exceptions to it,
// leaving the rest as it was written. It creates the file if there is none.
func (c *Config) EnableVirtual(exceptions []RealTime) error {
	text := c.text
	if text == nil {
		text = []byte(template)
	}
	lines := slices.Collect(bytes.Lines(text))
	at := c.lines["virtual"] - 1
	if !c.Exists() {
		at = slices.IndexFunc(lines, virtualValue.Match)
	}
	if at < 0 {
		lines = slices.Insert(lines, 0, []byte("virtual = true\n"))
	} else {
		lines[at] = virtualValue.ReplaceAll(lines[at], []byte("${1}true"))
	}
	for _, e := range exceptions {
		entry, err := toml.Marshal(e)
		if err != nil {
			return err
		}
		lines = append(lines, []byte("\n[[realtime]]\n"), entry)
	}
	edited := bytes.Join(lines, nil)
	if err := toml.Unmarshal(edited, new(Config)); err != nil {
		return fmt.Errorf("cannot add to %s, which has its realtime list in another form: %w", FileName, err)
	}
	if bytes.Contains(text, []byte("\r\n")) {
		edited = bytes.ReplaceAll(bytes.ReplaceAll(edited, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte("\r\n"))
	}
	return outfile.Write(c.Path(), edited)
}
