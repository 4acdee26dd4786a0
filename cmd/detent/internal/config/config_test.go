package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

// project makes a module with a directory "store" and the given detent.toml the working directory.
func project(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	for name, text := range map[string]string{"go.mod": "module example.com/m\n", FileName: text, "store/sql/x": ""} {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, dir string) *Config {
	t.Helper()
	c, err := Load(filepath.Join(dir, "store", "sql"), dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestErrorsGiveLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"\nisolte = true":                                  "2: isolte: unknown key; did you mean isolate?",
		"timeout_each = '1s'":                              "1: timeout_each: unknown key; did you mean timeout-each?",
		"isolate = 'yes'":                                  "1: isolate: want true or false, without quotes",
		"\n\ntimeout-each = 30":                            `3: timeout-each: want a duration in quotes, such as "90s" or "2m"`,
		"timeout-each = 'soon'":                            `1: timeout-each: want a duration in quotes, such as "90s" or "2m", not "soon"`,
		"timeout-each = “2m”":                              "1: timeout-each: found U+201C '“', as a word processor",
		"isolate\u00a0= true":                              "1: found U+00A0, as a word processor",
		"[[group]]\ntests = \"\\d\"":                       "2: group.tests: invalid escape character U+0064 'd'; for a backslash, put the text in 'single quotes'",
		"isolate = True":                                   "1: isolate: want true or false, without quotes",
		"[[package]]\npath = ./store":                      "2: package.path: want text in quotes",
		"[package]\npath = '.'\n[package]":                 "3: package: ",
		"virtual=true\nvirtual=true":                       "2: virtual: ",
		"version = 2\nnovel = 1":                           "1: version: format 2 needs a newer detent; this one reads format 1",
		"[[package]]\npath = '.'\nvirtual = true":          "3: package.virtual: unknown key; as a setting of the whole project it belongs above the first [table]",
		"[[package]]\npath = '.'\n[[package]]\nsplit = []": `3: package.path: want a package, such as "./store" or "./..."`,
		"[[package]]\npath = './stor/...'":                 "2: package.path: there is no directory stor beside detent.toml",
		"[[package]]\npath = 'store'":                      `2: package.path: "store" would be an import path; for the directory write "./store"`,
		"[[package]]\npath = './store/*'":                  `2: package.path: in "./store/*", the only wildcard is /... at the end`,
		"[[package]]\npath = '.'\nsplit = 'TestA'":         `3: package.split: want a list, such as ["a", "b"]`,
		"[[group]]\nname = 'a'\ntests = '('":               "3: group.tests: error parsing regexp",
		"[[group]]\nname = 'a'\ntests = 'x'\nlimit = 0":    "4: group.limit: want 1 or more, not 0",
		"[[group]]\nname = 'a'":                            "1: group.tests: say which tests are in the group",
		"[[realtime]]\npackage = '.'\ntest = 'TestA'":      "1: realtime.reason: say why TestA needs real time",
		"[[realtime]]\npackage = '.'\ntest = 'TestA/b'":    `3: realtime.test: want the name of one top-level test, not "TestA/b"`,
		"a = " + strings.Repeat("[", 1<<20):                "1: ",
	} {
		t.Run(text[:min(len(text), 40)], func(t *testing.T) {
			dir := project(t, text)
			if _, err := Load(dir, dir); !strings.HasPrefix(fmt.Sprint(err), "detent.toml:"+want) {
				t.Errorf("got  %.200v\nwant detent.toml:%s", err, want)
			}
		})
	}
}

func TestSameSettingsHoweverSaved(t *testing.T) {
	const clean = "timeout-each = \"2m\"\n[[package]]\npath = \"./store/...\"\nisolate = true\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":       clean,
		"Notepad":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":  string(wide),
		"capitals":    strings.NewReplacer("isolate", "Isolate", "package", "Package").Replace(clean),
		"backslashes": strings.Replace(clean, `"./store/..."`, `'.\store\...'`, 1),
		"import path": strings.Replace(clean, "./store", "example.com/m/store", 1),
	} {
		t.Run(name, func(t *testing.T) {
			dir := project(t, text)
			c := load(t, dir)
			in, out := c.For("example.com/m/store/sql", filepath.Join(dir, "store", "sql")), c.For("example.com/m/stores", filepath.Join(dir, "stores"))
			if in.Isolate == nil || !*in.Isolate || in.TimeoutEach.Duration != 2*time.Minute || out.Isolate != nil {
				t.Errorf("under store: %+v; beside it: %+v", in, out)
			}
		})
	}
}

func TestTemplateIsValidWithItsSettingsOn(t *testing.T) {
	c := load(t, project(t, regexp.MustCompile(`(?m)^#(\S)`).ReplaceAllString(template, "$1")))
	if !c.Virtual || len(c.Packages) != 1 || len(c.Groups) != 1 || c.TimeoutEach == nil {
		t.Errorf("got %+v", c)
	}
}

func TestEnableVirtualKeepsWhatWasWritten(t *testing.T) {
	exception := RealTime{Package: "./store", Test: "TestA", Reason: "it said \"no\" and 'no'\n[[group]]"}
	for _, before := range []string{"# mine\nvirtual = false # why\n", "# mine\r\n[[package]]\r\npath = '.'", ""} {
		dir := project(t, before)
		if err := load(t, dir).EnableVirtual([]RealTime{exception}); err != nil {
			t.Fatal(err)
		}
		c := load(t, dir)
		if !c.Virtual || !slices.Equal(c.RealTime, []RealTime{exception}) || !strings.Contains(string(c.text), strings.Replace(before, "false", "true", 1)) {
			t.Errorf("%q became %q", before, c.text)
		}
	}
}
