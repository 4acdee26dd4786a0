// Package browsertest gives each test a clean headless Chromium, driven by chromedp.
//
//	func TestHome(t *testing.T) {
//		ctx := browsertest.New(t)
//		err := chromedp.Do(ctx, chromedp.Navigate(server.URL), chromedp.WaitVisible("h1"))
//		...
//	}
//
// If the test fails, a screenshot, the page's HTML and its console log are saved in
// t.ArtifactDir before the browser closes. `detent test` keeps them with the failure, and so does
// `go test -artifacts`.
//
// The browser is the program that BROWSERTEST_CHROMIUM names, and a test fails without it. If that
// variable is not set, it is a Chromium or Chrome in its usual place, and a test is skipped without one.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// An Option changes the browser that [New] starts.
type Option func(*settings)

type settings struct {
	width, height int64
	timeout       time.Duration
}

// Viewport sets the size of the page in pixels, which is 1280 by 720 by default.
func Viewport(width, height int) Option {
	return func(s *settings) { s.width, s.height = int64(width), int64(height) }
}

// Timeout sets how long the page can be used once it is open, which is a minute by default. It is
// what turns a wait for an element that never comes into a failure with a screenshot.
func Timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// New starts a browser with an empty profile, and returns the chromedp context of its blank page.
// Pages are told to prefer reduced motion, and their CSS animations and transitions take no time.
// The browser closes when the test ends.
func New(t testing.TB, opts ...Option) context.Context {
	t.Helper()
	s := settings{width: 1280, height: 720, timeout: time.Minute}
	for _, opt := range opts {
		opt(&s)
	}
	program := findBrowser(t)

	// t.Context ends before cleanups run, which is too early for a screenshot.
	allocator, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-smooth-scrolling", true),
		chromedp.DisableGPU,
	)...)
	t.Cleanup(stopBrowser)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab, chromedp.EmulateViewport(s.width, s.height), chromedp.Func(stopAnimations)); err != nil {
		t.Fatalf("browsertest: starting %s: %v", program, err)
	}
	saveOnFailure(t, tab)

	ctx, cancel := context.WithTimeout(tab, s.timeout)
	t.Cleanup(cancel)
	return ctx
}

var usualBrowsers = []string{
	"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome",
	"/Applications/Chromium.app/Contents/MacOS/Chromium",
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	`C:\Program Files\Google\Chrome\Application\chrome.exe`,
}

func findBrowser(t testing.TB) string {
	t.Helper()
	if name := os.Getenv("BROWSERTEST_CHROMIUM"); name != "" {
		program, err := exec.LookPath(name)
		if err != nil {
			t.Fatalf("browsertest: BROWSERTEST_CHROMIUM names a browser that is not installed: %v", err)
		}
		return program
	}
	for _, name := range usualBrowsers {
		if program, err := exec.LookPath(name); err == nil {
			return program
		}
	}
	t.Skip("browsertest: no browser; install Chromium, or set BROWSERTEST_CHROMIUM to its path")
	return ""
}

// stillness is adopted rather than put in a <style>, which a page's security policy may refuse.
// Animations still end, at once, so that code which waits for their events goes on.
const stillness = `{
	const sheet = new CSSStyleSheet();
	sheet.replaceSync("*, ::before, ::after {" +
		"animation-duration: 0s !important; animation-delay: 0s !important; animation-iteration-count: 1 !important;" +
		"transition-duration: 0s !important; transition-delay: 0s !important;" +
		"scroll-behavior: auto !important; caret-color: transparent !important }");
	document.adoptedStyleSheets.push(sheet);
}`

func stopAnimations(ctx context.Context, _ *chromedp.Target) error {
	_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-reduced-motion", Value: "reduce"}},
	})
	if err == nil {
		_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: stillness})
	}
	return err
}
