//go:build !wasm

// WebAssembly cannot start a browser, and chromedp does not compile for it.

package guestbook

import (
	"cmp"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/detent/detent/browsertest"
)

// To see what a failure leaves behind: GUESTBOOK_EXPECT=goodbye detent test -env local
func TestSignInBrowser(t *testing.T) {
	server := httptest.NewServer(newBook(t))
	t.Cleanup(server.Close)
	ctx := browsertest.New(t)

	err := chromedp.Do(ctx,
		chromedp.Navigate(server.URL),
		chromedp.SendKeys(chromedp.CSS("input"), "hello from the browser"),
	)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS("button"))); err != nil {
		t.Fatal(err)
	}
	want := cmp.Or(os.Getenv("GUESTBOOK_EXPECT"), "hello from the browser")
	if got, err := chromedp.Run(ctx, chromedp.Text(chromedp.CSS("ul"))); got != want {
		t.Errorf("the page lists %q, %v; want %q", got, err, want)
	}
}
