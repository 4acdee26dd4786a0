package report

import (
	"html"
	"strings"
	"testing"

	"github.com/yuin/goldmark"

	"github.com/detent/detent/cmd/detent/internal/results"
)

func TestMarkdownKeepsMarkupAsText(t *testing.T) {
	const markup = "\n```\n`````\n# heading [link](x) <b>bold</b>\r~~~\n"
	failed := &results.Test{Name: markup, Status: results.Failed, Failure: &results.Failure{Output: markup, Cause: markup, Rerun: markup}}
	run := &results.Run{Problems: []string{markup}, Packages: []*results.Package{{Path: markup, Tests: []*results.Test{failed}}}}
	var source, rendered strings.Builder
	if err := writeMarkdown(&source, &page{Run: run}); err != nil {
		t.Fatal(err)
	}
	if err := goldmark.Convert([]byte(source.String()), &rendered); err != nil {
		t.Fatal(err)
	}
	literalCount := strings.Count(html.UnescapeString(rendered.String()), "# heading [link](x) <b>bold</b>")
	if literalCount != 6 || !strings.HasPrefix(rendered.String(), "<h2>Tests failed</h2>\n<p>1 failed in 0s</p>") {
		t.Errorf("the markup appears as text %d times, expected 6, in:\n%s", literalCount, rendered.String())
	}
}
