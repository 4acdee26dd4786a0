package report

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/net/html"

	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/outfile"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/results"
)

const markup = `"'></pre></title></style><script>window.hit=1</script><img src=x onerror=window.hit=1><!--`

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := outfile.Write(path, data); err != nil {
		t.Fatal(err)
	}
}

// markedUpPage has markup, after a label, wherever users' text goes.
func markedUpPage(t *testing.T) (_ *page, labels []string) {
	text := func(label string) string {
		labels = append(labels, label)
		return label + markup
	}
	root := t.TempDir()
	dir := filepath.Join(root, ".detent", "artifacts", "run", "test")
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2000, 30))); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(dir, "files", "screenshot.png"), picture.Bytes())
	writeFile(t, filepath.Join(dir, "files", "page.svg"), []byte(text("artifact")))
	list, err := quarantine.Load(root)
	if err == nil {
		_, err = list.Add(quarantine.Entry{
			Package: ".", Name: "TestA/<b>", Reason: text("reason"), Issue: "javascript:window.hit=1", Expires: quarantine.Day(time.Now()),
		}, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	test := &history.Test{Package: text("package"), Name: text("flaky"), Runs: 4, Flakes: 1, Mean: time.Second, LastFailureMessage: text("words")}
	return &page{
		Root: root, Quarantine: list,
		Run: &results.Run{Problems: []string{text("problem")}, Packages: []*results.Package{{Path: text("path"), Tests: []*results.Test{{
			Name: text("test"), Status: results.Failed,
			Failure: &results.Failure{
				Output: text("output") + "\n\x1b[31m\x00\xff" + strings.Repeat("long", 500), Rerun: text("rerun"), Artifacts: ".detent/artifacts/run/test",
			},
		}}}}},
		Trends: newTrends(&history.Summary{
			Runs:  []history.Run{{Elapsed: time.Second}, {Elapsed: 2 * time.Second, Outcome: history.Flaked}},
			Flaky: []*history.Test{test}, Slowest: []*history.Test{test},
		}, list),
		Findings: []history.Finding{{
			Test: text("found"), Token: text("token"), Failure: text("failure"), Turns: []string{text("turn")},
			Cause: text("cause"), Culprits: []string{text("culprit")}, Remedy: text("remedy"), Forcing: text("forcing"),
			Steps: []history.Step{
				{Goroutine: 7, What: text("step"), Site: text("site")}, {Goroutine: 2, Forced: true, Omitted: 3}, {Goroutine: 7},
			},
		}},
	}, labels
}

func render(t *testing.T, p *page) string {
	t.Helper()
	var data bytes.Buffer
	if err := writeHTML(&data, p); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func parsed(t *testing.T, page string) (text string, elements []*html.Node) {
	t.Helper()
	doc, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	var b strings.Builder
	for n := range doc.Descendants() {
		switch n.Type {
		case html.TextNode:
			b.WriteString(n.Data)
		case html.ElementNode:
			elements = append(elements, n)
		}
	}
	return b.String(), elements
}

func TestMarkupStaysText(t *testing.T) {
	page, labels := markedUpPage(t)
	text, elements := parsed(t, render(t, page))
	for _, label := range labels {
		expected := label + markup
		if label == "token" { // part of a command
			expected = shellescape.Quote(expected)
		}
		if !strings.Contains(text, expected) {
			t.Errorf("the page does not show the %s as text", label)
		}
	}
	for _, e := range elements {
		for _, a := range e.Attr {
			if strings.HasPrefix(a.Key, "on") || a.Key == "href" || a.Key == "src" && !strings.HasPrefix(a.Val, "data:image/png;") {
				t.Errorf("<%s> has %s=%q", e.Data, a.Key, a.Val)
			}
		}
		if e.Data == "script" || e.Data == "svg" || e.Data == "link" {
			t.Errorf("the page has a <%s>", e.Data)
		}
	}
}

func TestAnEmptyPageRenders(t *testing.T) {
	if page := render(t, &page{Root: "shop", Trends: trends{Summary: new(history.Summary)}}); !strings.Contains(page, "<title>shop: test report") {
		t.Errorf("got:\n%s", page)
	}
}

func TestOnlyArtifactsAreAttached(t *testing.T) {
	root, downloads := t.TempDir(), t.TempDir()
	writeFile(t, filepath.Join(root, "private", "notes.txt"), []byte("not an artifact"))
	writeFile(t, filepath.Join(root, ".detent", "artifacts", "a", "big.log"), []byte(strings.Repeat("x", maxTextBytes)+"the end"))
	writeFile(t, filepath.Join(downloads, "shard-2", "artifacts", "b", "db.log"), []byte("from a shard"))
	for link, target := range map[string]string{"a/file": "private/notes.txt", "directory": "private"} {
		if err := os.Symlink(filepath.Join(root, target), filepath.Join(root, ".detent", "artifacts", link)); err != nil {
			t.Skip(err)
		}
	}
	a := newArtifactReader(root, []string{downloads}, nil)
	for dir, expected := range map[string]string{
		".detent/artifacts/a": "the end", ".detent/artifacts/b": "from a shard",
		"private": "", ".detent/artifacts/../../private": "", ".detent/artifacts/directory": "",
	} {
		actual := ""
		for _, file := range a.readArtifacts(dir) {
			actual += strings.TrimLeft(file.Text, "x")
		}
		if actual != expected {
			t.Errorf("%s: got %q, expected %q", dir, actual, expected)
		}
	}
}

// measure runs in the browser, and leaves what it finds in the title.
const measure = `<script>addEventListener("load", () => {
	const all = selector => [...document.querySelectorAll(selector)], box = e => e.getBoundingClientRect();
	document.title = JSON.stringify({
		Hit: "hit" in window, Requests: performance.getEntriesByType("resource").length,
		Overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
		Pictures: all("img").map(e => e.naturalWidth),
		Lanes: all(".step").map(e => box(e).left), Rows: all(".step").map(e => box(e).top),
		Bars: all(".chart .time").map(e => box(e).height),
	});
})</script>`

func TestPageInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium in PATH, and no -short")
	}
	page, _ := markedUpPage(t)
	// The policy comes out, so that the test's script runs, as would any that had slipped in.
	policy := regexp.MustCompile(`<meta http-equiv="Content-Security-Policy"[^>]*>`)
	file := filepath.Join(page.Root, "page.html")
	writeFile(t, file, []byte(policy.ReplaceAllLiteralString(render(t, page), measure)))

	args := strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --window-size=600,800 --dump-dom`)
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(profile) // not t.TempDir, which fails if a helper process is still writing
	dom, err := exec.CommandContext(t.Context(), chromium, append(args, "--user-data-dir="+profile, file)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	_, elements := parsed(t, string(dom))
	title := elements[slices.IndexFunc(elements, func(n *html.Node) bool { return n.Data == "title" })].FirstChild.Data
	var actual struct {
		Hit                         bool
		Requests, Overflow          int
		Pictures, Lanes, Rows, Bars []float64
	}
	if err := json.Unmarshal([]byte(title), &actual); err != nil {
		t.Fatalf("%v in %q", err, title)
	}
	if actual.Hit || actual.Requests != 0 || actual.Overflow != 0 || !slices.Equal(actual.Pictures, []float64{2000}) {
		t.Errorf("expected no script run, no request, no overflow and one picture; got %+v", actual)
	}
	if len(actual.Lanes) != 3 || actual.Lanes[0] != actual.Lanes[2] || actual.Lanes[1] >= actual.Lanes[0] || !slices.IsSorted(actual.Rows) {
		t.Errorf("expected a lane for each goroutine, read downwards; got %+v", actual)
	}
	if len(actual.Bars) != 2 || actual.Bars[0] == 0 || actual.Bars[1] != 2*actual.Bars[0] {
		t.Errorf("expected bars in the ratio of 1 to 2; got %v", actual.Bars)
	}
}
