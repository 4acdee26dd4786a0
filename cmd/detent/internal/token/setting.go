package token

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A Setting is one change to the environment of a test process.
type Setting struct{ Name, Value string }

// Names and values that are not taken literally.
const (
	// User is the name of the setting whose value is Root or NotRoot.
	User    = "user"
	Root    = "root"
	NotRoot = "not-root"
	// Cores is the name of the setting whose value, "1", restricts the process to one processor.
	Cores = "cores"

	// Unset, as a value, removes the variable.
	Unset = "<unset>"
	// Inherited, as a value, requires the variable to be set. It replaces a secret.
	Inherited = "<set>"
	// EmptyDir, as the value of HOME, is a new directory for each process.
	EmptyDir = "<empty>"
)

// CommonValues are tried for a variable that the user names without a value.
var CommonValues = []string{"1", "true", "debug", "trace", "verbose", "warn", "error", "json", "yaml", "text", "dumb"}

// LocaleVariables are the settings whose value is a locale.
var LocaleVariables = []string{"LANG", "LC_ALL", "LANGUAGE", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"}

func (s Setting) String() string { return s.Name + "=" + s.Value }

var (
	localePattern   = lazyregexp.MustCompile(`^[A-Za-z_]{1,16}(\.[A-Za-z0-9-]{1,16})?$`)
	builtinPatterns = map[string]lazyregexp.Regexp{
		"TZ":         lazyregexp.MustCompile(`^[A-Za-z][A-Za-z0-9_+-]{0,31}(/[A-Za-z0-9_+-]{1,32}){0,2}$`),
		"GOMAXPROCS": lazyregexp.MustCompile(`^[1-9][0-9]{0,2}$`),
		"HOME":       lazyregexp.MustCompile(`^` + EmptyDir + `$`),
		Cores:        lazyregexp.MustCompile(`^1$`),
		User:         lazyregexp.MustCompile(`^(` + Root + `|` + NotRoot + `)$`),
	}
	variablePattern = lazyregexp.MustCompile(`^[A-Za-z_]\w{0,127}=[^\pC]*$`)
)

// IsBuiltin reports whether detent may apply s without the user's consent.
func (s Setting) IsBuiltin() bool {
	if slices.Contains(LocaleVariables, s.Name) {
		return localePattern.MatchString(s.Value)
	}
	pattern, ok := builtinPatterns[s.Name]
	return ok && pattern.MatchString(s.Value)
}

func (s Setting) isValid() bool {
	return !strings.Contains(s.Name, "=") && variablePattern.MatchString(s.String())
}

// ListValues returns the values that a time zone, a locale variable or
// GOMAXPROCS is tried with, and nil for any other name.
func ListValues(name string) []string {
	switch {
	case name == "TZ": // east and west of UTC, off the hour, a day apart, and with daylight saving time in either hemisphere
		return []string{
			"Asia/Tokyo", "America/Los_Angeles", "UTC", "Asia/Kolkata", "Pacific/Kiritimati",
			"Pacific/Pago_Pago", "Europe/Berlin", "Australia/Sydney",
		}
	case name == "GOMAXPROCS":
		return []string{"1", "16", "3", "64", "7"}
	case slices.Contains(LocaleVariables, name): // other languages, decimal marks, case rules and scripts
		return []string{"de_DE.UTF-8", "tr_TR.UTF-8", "C", "en_US.UTF-8", "fr_FR.UTF-8", "ja_JP.UTF-8", "es_ES.UTF-8", "zh_CN.UTF-8"}
	}
	return nil
}

// FindZone returns the name of the time zone of a process whose variables
// lookupEnv returns, or "" if it has no name.
func FindZone(lookupEnv func(string) (string, bool)) string {
	zone, set := lookupEnv("TZ")
	if !set {
		link, _ := os.Readlink("/etc/localtime")
		_, zone, _ = strings.Cut(link, "zoneinfo/")
	} else if zone == "" {
		zone = "UTC"
	}
	if zone = strings.TrimPrefix(zone, ":"); (Setting{"TZ", zone}).IsBuiltin() {
		return zone
	}
	return ""
}

// A Consent lists the variables that the user allows detent to change. An empty
// Value stands for Unset and the [CommonValues]. It is a [flag.Value].
type Consent []Setting

// Set adds "NAME=VALUE", or one or more names with commas between them.
func (c *Consent) Set(text string) error {
	names, value, _ := strings.Cut(text, "=")
	for name := range strings.SplitSeq(names, ",") {
		s := Setting{strings.TrimSpace(name), value}
		if !s.isValid() || value != "" && name != names {
			return errors.New("expected NAME=VALUE, or names with commas between them")
		}
		*c = append(*c, s)
	}
	return nil
}

func (c *Consent) String() string { return "" }

// Allows reports whether detent may apply s.
func (c Consent) Allows(s Setting) bool {
	needsOnlyName := s.Value == Unset || slices.Contains(CommonValues, s.Value)
	return s.IsBuiltin() || s.Value == Inherited || slices.Contains(c, s) || needsOnlyName && slices.Contains(c, Setting{Name: s.Name})
}

// FormatConsentFlag returns the flag that allows s.
func (s Setting) FormatConsentFlag() string {
	if s.Value == Unset {
		return "-vary=" + s.Name
	}
	return "-vary=" + s.String()
}
