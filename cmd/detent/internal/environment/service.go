package environment

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Service is one [service.NAME] table: a program that runs for as long as the tests do.
//
// Commands are lists of words, run without a shell. In them, and in ReadyURL, Vars and Export,
// {port} is a free port, {addr} that port on the loopback address, {data} an empty directory, and
// {root} the directory of detent.toml.
type Service struct {
	// Init prepares the data directory. Command then serves, and must stay in the foreground.
	Init    []string `toml:"init"`
	Command []string `toml:"command"`
	// Path lists directories to search for programs before PATH.
	Path []string `toml:"path"`
	// Vars are set for the service's commands, and Export for the tests.
	Vars   map[string]string `toml:"vars"`
	Export map[string]string `toml:"export"`
	// User runs Init and Command when detent is root.
	User string `toml:"user"`

	// The service is ready once Ready succeeds, ReadyURL answers with a 2xx status and the log
	// matches ReadyLog. If none of them is set, it is ready once the port takes a connection.
	Ready    []string `toml:"ready"`
	ReadyURL string   `toml:"ready-url"`
	ReadyLog string   `toml:"ready-log"`
	// Timeout limits the start, and each reset. It is a minute by default.
	Timeout string `toml:"timeout"`

	// Version must be the start of the version that VersionCommand prints: "15" accepts 15.4.
	// VersionCommand is Command's program with --version by default.
	Version        string   `toml:"version"`
	VersionCommand []string `toml:"version-command"`

	// Reset runs before each isolated test but the first.
	Reset []string `toml:"reset"`
	// StopSignal is TERM, the default, INT, QUIT or KILL.
	StopSignal string `toml:"stop-signal"`
}

// Validate reports the first setting that is wrong on any machine, as "key: why".
func (s Service) Validate() error {
	if len(s.Command) == 0 {
		return errors.New(`command: is missing; write one such as ["redis-server", "--port", "{port}"]`)
	}
	if _, err := regexp.Compile(s.ReadyLog); err != nil {
		return fmt.Errorf("ready-log: %w", err)
	}
	if d, err := time.ParseDuration(s.Timeout); s.Timeout != "" && (err != nil || d <= 0) {
		return fmt.Errorf(`timeout: %q is not a duration such as "30s"`, s.Timeout)
	}
	if _, ok := stopSignals[s.StopSignal]; !ok {
		return fmt.Errorf("stop-signal: %q is not TERM, INT, QUIT or KILL", s.StopSignal)
	}
	if s.ReadyURL != "" && !strings.HasPrefix(s.ReadyURL, "http://") && !strings.HasPrefix(s.ReadyURL, "https://") {
		return fmt.Errorf(`ready-url: %q is not a URL such as "http://{addr}/health"`, s.ReadyURL)
	}
	return errors.Join(validateNames("vars", s.Vars), validateNames("export", s.Export))
}

func (s Service) timeout() time.Duration {
	if d, err := time.ParseDuration(s.Timeout); err == nil {
		return d
	}
	return time.Minute
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+|\b\d+\b`)

// hasVersion reports whether the first version in a program's output starts with the parts of expected.
// A number with a dot is preferred to a bare one, which may be part of the program's name.
func hasVersion(output, expected string) bool {
	numbers := versionNumber.FindAllString(output, -1)
	if len(numbers) == 0 {
		return false
	}
	got := numbers[max(0, slices.IndexFunc(numbers, func(n string) bool { return strings.Contains(n, ".") }))]
	expected = strings.TrimPrefix(expected, "v")
	return got == expected || strings.HasPrefix(got, expected+".")
}
