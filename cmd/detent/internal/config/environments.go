package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/environment"
	"github.com/detent/detent/cmd/detent/lint"
)

// An Event is what runs on one occasion, such as a pull request.
type Event struct {
	// Run holds detent's command lines, without the word detent.
	Run []string `toml:"run"`
}

// Environment returns the named environment. The empty name is one that changes nothing.
func (c *Config) Environment(name string) (environment.Environment, error) {
	env, ok := c.Environments[name]
	if !ok && name != "" {
		return env, notDeclared("env", name, c.Environments)
	}
	return env, nil
}

// Event returns the named event. A name may be spelled with _ for -, as GitHub does.
func (c *Config) Event(name string) (Event, error) {
	for _, spelling := range []string{name, strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(name, "-", "_")} {
		if event, ok := c.Events[spelling]; ok {
			return event, nil
		}
	}
	return Event{}, notDeclared("event", name, c.Events)
}

func notDeclared[T any](table, name string, declared map[string]T) error {
	names := strings.Join(slices.Sorted(maps.Keys(declared)), ", ")
	return fmt.Errorf("%s has no [%s.%s]; it has %s", FileName, table, name, cmp.Or(names, "none"))
}

// LintSettings returns the [lint] table, with its patterns anchored.
func (c *Config) LintSettings() lint.Settings {
	settings := c.Lint
	settings.Dir = c.Dir
	return settings
}

// tableName must do in a flag's list, a file's name and a variable's.
var tableName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

func (c *Config) checkEnvironments() error {
	var errs []error
	// Validate's errors read "key: why".
	check := func(table, name string, err error) {
		at := table + "." + strings.ToLower(name)
		if !tableName.MatchString(name) {
			errs = append(errs, c.errorAt(at, "a name may have letters, digits, - and _"))
		} else if err != nil {
			key, why, _ := strings.Cut(err.Error(), ": ")
			errs = append(errs, c.errorAt(at+"."+key, "%s", why))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Services)) {
		check("service", name, c.Services[name].Validate())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Environments)) {
		check("env", name, c.Environments[name].Validate(c.Services))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Events)) {
		var err error
		if run := c.Events[name].Run; len(run) == 0 || slices.ContainsFunc(run, func(line string) bool { return strings.TrimSpace(line) == "" }) {
			err = errors.New(`run: want commands, such as ["test -short ./..."]`)
		}
		check("event", name, err)
	}

	if _, err := lint.New(lint.Settings{Disable: c.Lint.Disable}); err != nil {
		errs = append(errs, c.errorAt("lint.disable", "%s", strings.TrimPrefix(err.Error(), "disable: ")))
	}
	for _, pattern := range c.Lint.Inject {
		errs = append(errs, c.checkPattern("lint.inject", Pattern(pattern)))
	}
	for _, pattern := range c.Lint.Composition {
		errs = append(errs, c.checkPattern("lint.composition", Pattern(pattern)))
	}
	return errors.Join(errs...)
}
