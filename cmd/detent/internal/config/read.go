package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/mod/modfile"

	"github.com/detent/detent/cmd/detent/internal/textfile"
	"github.com/detent/detent/cmd/detent/internal/tomlfile"
)

const maxMiB = 4

// Read reads and checks the file at path.
func Read(path string) (*Config, error) {
	text, err := textfile.Read(path, maxMiB)
	if err != nil {
		return nil, err
	}
	c := &Config{Dir: filepath.Dir(path), text: text}
	err = tomlfile.Decode(text, c, c.errorOnLine)
	if err != nil && c.Version <= Version {
		return nil, err
	}
	c.lines = indexLines(text)
	if c.Version > Version { // which explains any unknown key
		return nil, c.errorAt("version", "format %d needs a newer detent; this one reads format %d", c.Version, Version)
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) check() error {
	errs := []error{c.checkEnvironments()}
	for i, p := range c.Packages {
		at := fmt.Sprintf("package.%d.", i)
		errs = append(errs, c.checkPattern(at+"path", p.Path))
		for _, name := range p.Split {
			errs = append(errs, c.checkTestName(at+"split", name))
		}
	}
	named := make(map[string]bool)
	for i, g := range c.Groups {
		at := fmt.Sprintf("group.%d.", i)
		switch {
		case g.Name == "":
			errs = append(errs, c.errorAt(at+"name", "a group needs a name"))
		case named[g.Name]:
			errs = append(errs, c.errorAt(at+"name", "there is already a group named %q", g.Name))
		case len(g.Packages) == 0 && g.Tests.re == nil:
			errs = append(errs, c.errorAt(at+"tests", "say which tests are in the group, with packages, tests or both"))
		case g.Limit < 0 || g.Limit == 0 && c.lines[at+"limit"] > 0:
			errs = append(errs, c.errorAt(at+"limit", "want 1 or more, not %d", g.Limit))
		}
		named[g.Name] = true
		c.Groups[i].Limit = max(g.Limit, 1)
		for _, p := range g.Packages {
			errs = append(errs, c.checkPattern(at+"packages", p))
		}
	}
	for i, r := range c.RealTime {
		at := fmt.Sprintf("realtime.%d.", i)
		errs = append(errs, c.checkPattern(at+"package", r.Package))
		if r.Test != "" {
			errs = append(errs, c.checkTestName(at+"test", r.Test))
		}
		if strings.TrimSpace(r.Reason) == "" {
			errs = append(errs, c.errorAt(at+"reason", "say why %s needs real time", cmp.Or(r.Test, "the package")))
		}
	}
	return errors.Join(errs...)
}

func (c *Config) checkPattern(key string, p Pattern) error {
	base, _ := p.split()
	_, err := os.Stat(filepath.Join(c.Dir, base))
	switch {
	case p == "":
		return c.errorAt(key, "want a package, such as \"./store\" or \"./...\"")
	case strings.Contains(base, "...") || strings.ContainsAny(base, "*?"):
		return c.errorAt(key, "in %q, the only wildcard is /... at the end", p)
	case p.relative() && err != nil:
		return c.errorAt(key, "there is no directory %s beside %s", base, FileName)
	case !p.relative() && err == nil && !strings.Contains(base, ".") && !c.isModulePrefix(base):
		return c.errorAt(key, "%q would be an import path; for the directory write \"./%s\"", p, p)
	}
	return nil
}

// isModulePrefix reports whether path could be an import path in the module
// beside the file, whose name need not have a dot.
func (c *Config) isModulePrefix(path string) bool {
	text, _ := os.ReadFile(filepath.Join(c.Dir, "go.mod"))
	module := modfile.ModulePath(text)
	return module == "" || strings.HasPrefix(path+"/", module+"/")
}

func (c *Config) checkTestName(key, name string) error {
	if !token.IsIdentifier(name) {
		return c.errorAt(key, "want the name of one top-level test, not %q", name)
	}
	return nil
}

var entryNumber = regexp.MustCompile(`\.\d+\b`)

// errorAt returns an error about a key, written as "group.0.name" for the name
// of the first group. A key that is absent is reported at its table's line.
func (c *Config) errorAt(key, format string, args ...any) error {
	return c.errorOnLine(c.lineOf(key), entryNumber.ReplaceAllString(key, ""), fmt.Sprintf(format, args...))
}

func (c *Config) lineOf(key string) int {
	for c.lines[key] == 0 {
		dot := strings.LastIndexByte(key, '.')
		if dot < 0 {
			return 1
		}
		key = key[:dot]
	}
	return c.lines[key]
}

func (c *Config) errorOnLine(line int, key, message string) error {
	path := filepath.Join(c.Dir, FileName)
	if wd, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(wd, path); err == nil {
			path = rel
		}
	}
	if key != "" {
		message = key + ": " + message
	}
	return fmt.Errorf("%s:%d: %s", path, line, message)
}

// indexLines finds the line of each table and key.
func indexLines(text []byte) map[string]int {
	lines := make(map[string]int)
	entries := make(map[string]int) // how many of each array of tables so far
	var parser unstable.Parser
	var table string
	line, offset := 1, uint32(0)
	for parser.Reset(text); parser.NextExpression(); {
		expr := parser.Expression()
		key := ""
		if expr.Kind == unstable.KeyValue {
			key = table
		}
		for parts := expr.Key(); parts.Next(); {
			part := parts.Node()
			line += bytes.Count(text[offset:part.Raw.Offset], []byte("\n"))
			offset = part.Raw.Offset
			key = strings.TrimPrefix(key+"."+strings.ToLower(string(part.Data)), ".")
			if expr.Kind == unstable.ArrayTable && parts.IsLast() {
				entries[key]++
			}
			if n := entries[key]; n > 0 {
				key += "." + strconv.Itoa(n-1)
			}
		}
		lines[key] = line
		if expr.Kind != unstable.KeyValue {
			table = key
		}
	}
	return lines
}
