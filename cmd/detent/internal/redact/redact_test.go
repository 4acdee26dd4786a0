package redact

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

func TestRedactFindsEncodedSecrets(t *testing.T) {
	const secret = `it's a/"b"+<c>&d`
	r := New([]string{"API_TOKEN=" + secret}, nil)
	jsonForm, _ := json.Marshal(secret)
	var subtestName, tempDir string
	t.Run(secret, func(t *testing.T) { subtestName, tempDir = t.Name(), t.TempDir() })
	if actual := r.Redact(tempDir); !strings.Contains(actual, t.Name()+"[secret API_TOKEN]") {
		t.Errorf("the subtest's temporary directory became %q", actual)
	}
	for input, expected := range map[string]string{
		secret:                    "X",
		fmt.Sprintf("%q", secret): `"X"`,
		string(jsonForm):          `"X"`,
		url.QueryEscape(secret):   "X",
		url.PathEscape(secret):    "X",
		escapeXML(secret):         "X",
		shellescape.Quote(secret): "'X'",
		subtestName:               t.Name() + "/X",
		shellescape.Quote(`^TestA$/^it's_a$/^"b"\+<c>&d$`): "'^TestA$/^X$'",
	} {
		expected = strings.ReplaceAll(expected, "X", "[secret API_TOKEN]")
		if actual := r.Redact(input); actual != expected {
			t.Errorf("Redact(%q) = %q, expected %q", input, actual, expected)
		}
	}
}

func TestRedactClassifiesVariables(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ variable, input, expected string }{
		{"PIN=1234", "pin 1234", "pin [secret PIN]"},
		{"PIN=secret", "a secret", "a [secret PIN]"},
		{"DEPLOY_KEY=first-line\r\nsecond/line\r\n", "first-line\n    second/line", "[secret DEPLOY_KEY]\n    [secret DEPLOY_KEY]"},
		{"DEPLOY_KEY=first-line\nab", `"first-line\nab"`, `"[secret DEPLOY_KEY]"`},
		{"DB=host=db password='open sesame'", "open sesame", "[secret DB]"},
		{"DB=postgres://u:p%40ssword@db/x", "p@ssword", "[secret DB]"},
		{"DB=root:hunter22@tcp(db:3306)/x", "hunter22", "[secret DB]"},
		{"DB=redis://:pw@cache", "pw redis://:pw@cache", "pw redis:[secret DB]cache"},
		{"HEADER=Bearer abcdef123456", "abcdef123456", "[secret HEADER]"},
		{"USE_TOKEN=true", "true", "true"},
		{"KEYBOARD=qwerty", "qwerty", "qwerty"},
		{"GIT_AUTHOR_NAME=somebody", "somebody", "somebody"},
		{"MAX_TOKENS=100000", "100000", "100000"},
		{"POSTGRES_PASSWORD=postgres", "example.com/postgres", "example.com/postgres"},
		{"APP_CREDENTIALS=" + dir, dir, dir},
		{"PWD=/home/someone", "/home/someone", "/home/someone"},
	} {
		r := New([]string{c.variable}, []string{"p?n"})
		if actual := r.Redact(c.input); actual != c.expected || r.Redact(actual) != actual {
			t.Errorf("with %q, Redact(%q) = %q and then %q, expected %q", c.variable, c.input, actual, r.Redact(actual), c.expected)
		}
	}
}

func TestNilRedactorChangesNothing(t *testing.T) {
	var r *Redactor
	if actual := r.Redact("text"); actual != "text" || !r.IsSecret("API_TOKEN") || r.IsSecret("HOME") {
		t.Errorf("Redact = %q, IsSecret(API_TOKEN) = %t, IsSecret(HOME) = %t", actual, r.IsSecret("API_TOKEN"), r.IsSecret("HOME"))
	}
}

func TestWriterIsIndependentOfWriteBoundaries(t *testing.T) {
	r := New([]string{"A_TOKEN=ababab", "B_TOKEN=abababcc"}, nil)
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"ab", "abab", "c", "cc", "\n", "[secret ", "A_TOKEN]"}
	for range 2000 {
		var input, output strings.Builder
		for range random.IntN(20) {
			input.WriteString(pieces[random.IntN(len(pieces))])
		}
		w := r.NewWriter(&output)
		for rest := input.String(); rest != ""; {
			size := 1 + random.IntN(min(len(rest), 5))
			fmt.Fprint(w, rest[:size])
			rest = rest[size:]
		}
		err := w.Flush()
		if expected := r.Redact(input.String()); err != nil || output.String() != expected || strings.Contains(expected, "ababab") {
			t.Fatalf("input %q: wrote %q (error %v), expected %q", input.String(), output.String(), err, expected)
		}
	}
}

func TestRedactFields(t *testing.T) {
	type node struct {
		ID       string `redact:"-"`
		Texts    []string
		Children []*node
	}
	root := node{ID: "hunter22", Children: []*node{nil, {Texts: []string{"is hunter22"}}}}
	New([]string{"PASSWORD=hunter22"}, nil).RedactFields(&root)
	if text := root.Children[1].Texts[0]; root.ID != "hunter22" || text != "is [secret PASSWORD]" {
		t.Errorf("ID = %q, nested text = %q", root.ID, text)
	}
}
