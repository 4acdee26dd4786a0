// Package config reads detent.toml.
//
// The file is optional and strict: an unknown key or a wrong value is an error
// that gives the line and the key.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/environment"
	"github.com/detent/detent/cmd/detent/lint"
)

// FileName is the name of the file, which stands beside go.work or go.mod.
const FileName = "detent.toml"

// Version is the newest format that this release reads.
const Version = 1

// A Config is the contents of a detent.toml. The zero value is the defaults.
type Config struct {
	Version int `toml:"version"`
	Settings
	Virtual  bool       `toml:"virtual"`
	Packages []Package  `toml:"package"`
	Groups   []Group    `toml:"group"`
	RealTime []RealTime `toml:"realtime"`

	Environments map[string]environment.Environment `toml:"env"`
	Services     map[string]environment.Service     `toml:"service"`
	Events       map[string]Event                   `toml:"event"`
	Lint         lint.Settings                      `toml:"lint"`

	// Dir is the project's root: where the file is, or would be.
	Dir string `toml:"-"`

	text  []byte         // nil if there is no file
	lines map[string]int // see lineOf
}

// Settings are what can be set for the whole project and again for a package.
// Nil is not set.
type Settings struct {
	Isolate        *bool     `toml:"isolate"`
	PrivateNetwork *bool     `toml:"private-network"`
	TimeoutEach    *Duration `toml:"timeout-each"`
}

// Override returns s with whatever is set in top in its place.
func (s Settings) Override(top Settings) Settings {
	if top.Isolate != nil {
		s.Isolate = top.Isolate
	}
	if top.PrivateNetwork != nil {
		s.PrivateNetwork = top.PrivateNetwork
	}
	if top.TimeoutEach != nil {
		s.TimeoutEach = top.TimeoutEach
	}
	return s
}

// A Package holds the settings of the packages that Path matches.
type Package struct {
	Path Pattern `toml:"path"`
	Settings
	// Split names isolated tests whose subtests each get a process.
	Split []string `toml:"split"`
}

// A Group is a set of tests that share something, such as a port or a database.
type Group struct {
	Name     string    `toml:"name"`
	Packages []Pattern `toml:"packages"` // none means all
	Tests    Regexp    `toml:"tests"`    // unset means all
	// Limit is how many processes may run the group's tests at once.
	Limit int `toml:"limit"`
}

// A RealTime is a test that virtual mode leaves alone.
type RealTime struct {
	Package Pattern `toml:"package"`
	Test    string  `toml:"test,omitempty"` // unset means all
	Reason  string  `toml:"reason"`
}

// A Pattern names packages: by import path, or by a directory relative to the
// file if it starts with a dot. One that ends in /... includes those below.
type Pattern string

// A Duration is written as in Go: "90s", "2m".
type Duration struct{ time.Duration }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(string(text)); err != nil || d.Duration < 0 {
		return fmt.Errorf("want %s, not %q", d.Hint(), text)
	}
	return nil
}

// Hint implements tomlfile.Hinted.
func (Duration) Hint() string { return `a duration in quotes, such as "90s" or "2m"` }

// A Regexp is a regular expression. The zero value matches everything.
type Regexp struct{ re *regexp.Regexp }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Regexp) UnmarshalText(text []byte) (err error) {
	r.re, err = regexp.Compile(string(text))
	return err
}

// Match reports whether name contains a match.
func (r Regexp) Match(name string) bool { return r.re == nil || r.re.MatchString(name) }

// Load reads the nearest detent.toml from dir up to root, the directory of the
// workspace or module. Without one it returns the defaults, for root.
func Load(dir, root string) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if root == "" {
		root = dir
	} else if rel, err := filepath.Rel(root, dir); err != nil || !filepath.IsLocal(rel) {
		dir = root
	}
	for ; ; dir = filepath.Dir(dir) {
		c, err := Read(filepath.Join(dir, FileName))
		if !errors.Is(err, fs.ErrNotExist) {
			return c, err
		}
		if dir == root || dir == filepath.Dir(dir) {
			return &Config{Dir: root}, nil
		}
	}
}

// StateDir returns the directory for results, logs and history. It may not exist yet.
func (c *Config) StateDir() string { return filepath.Join(c.Dir, ".detent") }

// MakeStateDir creates a directory under [Config.StateDir], which it has git
// ignore, and returns its path.
func (c *Config) MakeStateDir(name string) (string, error) {
	dir := filepath.Join(c.StateDir(), name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	ignore := filepath.Join(c.StateDir(), ".gitignore")
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return dir, nil
	}
	return dir, os.WriteFile(ignore, []byte("*\n"), 0o666)
}

// Matches reports whether p names the package with this import path and directory.
func (c *Config) Matches(p Pattern, importPath, dir string) bool {
	base, tree := p.split()
	name := importPath
	if p.relative() {
		base, name = filepath.ToSlash(filepath.Join(c.Dir, base)), filepath.ToSlash(dir)
	}
	return name == base || tree && strings.HasPrefix(name, base+"/")
}

func (p Pattern) relative() bool { return strings.HasPrefix(string(p), ".") }

func (p Pattern) split() (base string, tree bool) {
	base, tree = strings.CutSuffix(strings.ReplaceAll(string(p), `\`, "/"), "/...")
	return path.Clean(base), tree
}

// For returns the settings of one package. Later entries win over earlier ones.
func (c *Config) For(importPath, dir string) Package {
	merged := Package{Settings: c.Settings}
	for _, p := range c.Packages {
		if c.Matches(p.Path, importPath, dir) {
			merged.Settings = merged.Override(p.Settings)
			merged.Split = append(merged.Split, p.Split...)
		}
	}
	return merged
}

// GroupsFor returns the groups that cover a package.
func (c *Config) GroupsFor(importPath, dir string) []Group {
	return slices.DeleteFunc(slices.Clone(c.Groups), func(g Group) bool {
		return len(g.Packages) > 0 && !slices.ContainsFunc(g.Packages, func(p Pattern) bool { return c.Matches(p, importPath, dir) })
	})
}

// RealTimeTests returns the tests of a package that virtual mode leaves alone,
// and whether it leaves the whole package.
func (c *Config) RealTimeTests(importPath, dir string) (tests []string, all bool) {
	for _, r := range c.RealTime {
		if c.Matches(r.Package, importPath, dir) {
			tests, all = append(tests, r.Test), all || r.Test == ""
		}
	}
	return tests, all
}
