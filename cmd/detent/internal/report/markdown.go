package report

import (
	"fmt"
	"io"
	"strings"
)

var markdownFormat = format{flag: "markdownfile", usage: "write a Markdown summary, fit for a CI step summary, to `file`", write: writeMarkdown}

// These keep a summary below GitHub's limit of 1 MiB.
const (
	maxMarkdownFailures = 50
	maxCodeBlockBytes   = 4000
)

// writeMarkdown puts users' text only in fenced code blocks, where no markup,
// mention or link is interpreted.
func writeMarkdown(w io.Writer, page *page) error {
	run, verdict := page.Run, "passed"
	switch {
	case run.Interrupted:
		verdict = "interrupted"
	case run.Failed():
		verdict = "failed"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "## Tests %s\n\n%s in %v\n", verdict, formatCounts(run), roundDuration(run.Elapsed))
	if len(run.Problems) > 0 {
		b.WriteString("\n### Problems\n" + formatCodeBlock(strings.Join(run.Problems, "\n")))
	}
	failures := listFailures(run)
	for i, f := range failures[:min(len(failures), maxMarkdownFailures)] {
		fmt.Fprintf(&b, "\n### Failure %d of %d\n", i+1, len(failures))
		if f.Flaky {
			b.WriteString("\nThis test is flaky: it has both passed and failed on this code.\n")
		}
		b.WriteString(formatCodeBlock("=== FAIL: " + f.Package + "\n" + f.Text))
		if f.Rerun != "" {
			b.WriteString(formatCodeBlock(f.Rerun))
		}
	}
	if omitted := len(failures) - maxMarkdownFailures; omitted > 0 {
		fmt.Fprintf(&b, "\nNot shown: %s.\n", count(omitted, "more failure"))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// formatCodeBlock returns the start and the end of text, between fences that text cannot close.
func formatCodeBlock(text string) string {
	text = Plain(text)
	if half := maxCodeBlockBytes / 2; len(text) > maxCodeBlockBytes {
		text = strings.ToValidUTF8(text[:half]+"\n[cut; the rest is in the log]\n"+text[len(text)-half:], "")
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return "\n" + fence + "\n" + indent(text, "") + fence + "\n"
}
