package quarantine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func project(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	files["go.mod"] = "module example.com/m\n"
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, dir string) *List {
	t.Helper()
	l, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// These are format 1, which every later release must read.
const (
	head  = "# ours\nversion = 1\n"
	first = `
# about the first
[[test]] # trailing
package = "example.com/m/cart"
name = "TestA/two words"
reason = """
[[test]]
# not a comment"""
expires = "2027-01-31" # soon
`
	note   = "\n# a section of its own\n"
	second = `
[[test]]
Package = '.\cart\'
name = "TestB"
reason = "why"
issue = "https://example.com/1"
added = 2027-01-01
expires = 2027-02-28
replay = "dt1_x"
`
)

func TestEditsKeepTheRestOfTheFile(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		saved := func(text string) string { return strings.ReplaceAll(text, "\n", newline) }
		for i, expected := range []string{head + note + second, head + first + note} {
			dir := project(t, map[string]string{FileName: "\ufeff" + saved(head+first+note+second)})
			l := load(t, dir)
			if actual := l.Entries[0].String() + l.Entries[1].String(); actual != "TestA/two_words (./cart)TestB (./cart)" {
				t.Fatalf("got %s", actual)
			}
			added, err := l.Add(Entry{Package: ".", Name: "TestC", Reason: "\"'\n[[test]]\x1b", Expires: Day(time.Now())}, nil)
			if err != nil {
				t.Fatal(err)
			}
			l = load(t, dir)
			if actual := l.Entries[2].Reason; actual != added.Reason {
				t.Errorf("the reason came back as %q", actual)
			}
			for _, e := range []Entry{l.Entries[i], added} {
				if err := l.Remove(e); err != nil {
					t.Fatal(err)
				}
			}
			if actual := string(load(t, dir).text); actual != saved(expected) {
				t.Errorf("got:\n%q\nwant:\n%q", actual, saved(expected))
			}
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for _, c := range []struct{ old, new, expected string }{
		{"reason", "reson", ":5: test.reson: unknown key; did you mean reason?"},
		{`"why"`, `" "`, ":2: TestB needs a reason"},
		{`"why"`, `why`, ":5: test.reason: want text in quotes"},
		{`"why"`, "\u201cwhy\u201d", ":5: test.reason: found U+201C"},
		{`"why"`, "\u00a0'why'", ":5: test.reason: found U+00A0"},
		{"[[test]]", "version = '1'\n[[test]]", ":2: version: want a whole number"},
		{"[[test]]", "# a note\r[[test]]", "save the file with LF or CRLF"},
		{"TestB", "", ":2: this entry needs a test"},
		{"2027-02-28", "2027-02-28T10:00:00Z", ":8: test.expires: want a day"},
		{"2027-02-28", "30", ":8: test.expires: want a day"},
		{"expires = 2027-02-28", "", ":2: TestB needs the day"},
		{"2027-02-28", "2027-02-30", ":8: "},
		{"2027-02-28", `"02/03/2027"`, ":8: test.expires: want a day, such as 2027-01-31"},
		{"TestB", "^TestB$", `:2: expected a name such as`},
		{`.\cart\`, "cart", `:2: "cart" is no import path`},
		{`.\cart\`, "./...", `:2: expected one package`},
		{"[[test]]", "[test]", "in double brackets"},
		{"[[test]]", "version = 2\n[[tests]]", "format 2 needs a newer detent"},
		{"\n[[test]]", second + "[[test]]", ":10: TestB (./cart) is listed already, on line 2"},
	} {
		_, err := Load(project(t, map[string]string{FileName: strings.Replace(second, c.old, c.new, 1)}))
		if err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("with %q: got %v, expected %s", c.new, err, c.expected)
		}
	}
}

func TestFindProblem(t *testing.T) {
	l := load(t, project(t, map[string]string{
		"a_test.go": "//go:build plan9\n\npackage m\n\nfunc TestHere() {}\n\n/*\nfunc TestGone() {}\n*/\n",
	}))
	lastMoment := time.Date(2027, 2, 1, 8, 59, 59, 0, time.FixedZone("east", 9*3600))
	e := Entry{Package: ".", Name: "TestHere/sub", Expires: Date{Year: 2027, Month: 1, Day: 31}}
	if actual := l.FindProblem(e, lastMoment); actual != "" {
		t.Errorf("on its last day: %s", actual)
	}
	if actual := l.FindProblem(e, lastMoment.Add(time.Second)); !strings.Contains(actual, "expired after 2027-01-31") {
		t.Errorf("a second later: %q", actual)
	}
	if e.Name = "TestGone"; !strings.Contains(l.FindProblem(e, lastMoment), "is stale") {
		t.Error("a test in a comment counts")
	}
}

func FuzzRemove(f *testing.F) {
	f.Add(head + first + note + second)
	f.Add(strings.ReplaceAll(head+first+note+second, "\n", "\r\n"))
	f.Add("\ufeff" + strings.TrimSpace(second) + " # last")
	f.Add(`test = [{package = ".", name = "TestA", reason = """a
[[test]]""", expires = 2027-01-01}]`)
	f.Fuzz(func(t *testing.T, text string) {
		l, err := Load(project(t, map[string]string{FileName: text}))
		if err != nil || len(l.Entries) == 0 {
			return
		}
		before := len(l.Entries)
		if err := l.Remove(l.Entries[0]); err != nil || len(l.Entries) != before-1 {
			t.Errorf("%d entries became %d: %v", before, len(l.Entries), err)
		}
	})
}
