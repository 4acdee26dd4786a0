package browsertest_test

import (
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/detent/detent/browsertest"
)

func serve(t *testing.T, html string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html>"+html)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPagesAreStillSizedAndClean(t *testing.T) {
	url := serve(t, `<style>@keyframes in { from { opacity: 0 } } p { animation: in 1000s }</style><p>hello</p>`)
	const describe = `[getComputedStyle(document.querySelector("p")).opacity, innerWidth, innerHeight,
		matchMedia("(prefers-reduced-motion)").matches, localStorage.length, localStorage.seen = "yes"].join(" ")`
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			ctx := browsertest.New(t, browsertest.Viewport(640, 480))
			if err := chromedp.Do(ctx, chromedp.Navigate(url)); err != nil {
				t.Fatal(err)
			}
			const want = "1 640 480 true 0 yes"
			if got, err := chromedp.Run(ctx, chromedp.Evaluate[string](describe)); got != want {
				t.Errorf("the page says %q, %v; want %q", got, err, want)
			}
		})
	}
}

// failing is a test that has failed, with its artifacts where another can see them.
type failing struct {
	*testing.T
	dir string
}

func (failing) Failed() bool          { return true }
func (f failing) ArtifactDir() string { return f.dir }

func TestFailureLeavesThePage(t *testing.T) {
	url := serve(t, `<body style="background: red"><script>console.log("before"); missing()</script>`)
	dir, ran := t.TempDir(), false
	t.Run("failing", func(t *testing.T) {
		ran = chromedp.Do(browsertest.New(failing{t, dir}), chromedp.Navigate(url)) == nil
		if !ran {
			t.Error("the page did not load")
		}
	})
	if !ran {
		t.Skip("there was no page")
	}

	for name, want := range map[string]string{"console.log": "before", "./console.log": "missing is not defined", "page.html": "background: red"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(got), want) {
			t.Errorf("%s has %q, %v; want %q in it", name, got, err, want)
		}
	}
	file, err := os.Open(filepath.Join(dir, "screenshot.png"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	image, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	if r, g, _, _ := image.At(600, 400).RGBA(); r != 0xffff || g != 0 || image.Bounds().Dx() != 1280 {
		t.Errorf("the screenshot is %v with %v in the middle, want a red page 1280 wide", image.Bounds(), image.At(600, 400))
	}
}
