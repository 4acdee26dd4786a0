package browsertest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// captureTimeout bounds the wait for a page that is stuck in a script or behind a dialog.
const captureTimeout = 20 * time.Second

// lastMessage is logged after the test, so that all before it is known to have arrived.
const lastMessage = "browsertest: the test has ended"

// saveOnFailure must be called after the cleanups that close the tab have been registered.
func saveOnFailure(t testing.TB, tab context.Context) {
	ctx, stop := context.WithCancel(tab)
	messages := chromedp.Console(ctx)
	t.Cleanup(func() {
		defer stop()
		if !t.Failed() {
			return
		}
		defer time.AfterFunc(captureTimeout, stop).Stop()
		dir := findUnusedDirectory(t.ArtifactDir())
		save := func(name string, data []byte, err error) {
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, name), data, 0o666)
			}
			if err != nil {
				t.Logf("browsertest: no %s: %v", name, err)
			}
		}

		var capture sync.WaitGroup
		defer capture.Wait()
		capture.Go(func() {
			image, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
			save("screenshot.png", image, err)
			html, err := chromedp.Run(ctx, chromedp.Evaluate[string](`console.debug("`+lastMessage+`"); document.documentElement.outerHTML`))
			save("page.html", []byte(html), err)
		})
		var console bytes.Buffer
		for m, err := range messages {
			if err != nil || m.Text == lastMessage {
				break
			}
			fmt.Fprintln(&console, m)
		}
		save("console.log", console.Bytes(), nil)
	})
}

// findUnusedDirectory returns dir for a test's first browser, and a new directory in it for each further one.
func findUnusedDirectory(dir string) string {
	if _, err := os.Stat(filepath.Join(dir, "console.log")); err != nil {
		return dir
	}
	if further, err := os.MkdirTemp(dir, "browser"); err == nil {
		return further
	}
	return dir
}
