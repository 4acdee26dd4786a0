// Package report presents a run: on the console, as go test's JSON, as JUnit
// XML, as GitHub annotations, and with its history as a page of HTML.
//
// [Console] and [JSON] follow the event stream while the run lasts. The others
// are made from its results, and so serve for merged shards as well.
package report

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/detent/detent/cmd/detent/internal/english"
	"github.com/detent/detent/cmd/detent/internal/failure"
)

var (
	colorCode        = regexp.MustCompile(`\x1b\[[0-9;:]*m`)
	leadingColorCode = regexp.MustCompile(`^` + colorCode.String())
)

// Printable returns text that a terminal will show and not obey. It keeps
// tabs, newlines and colors, and spells out other control characters and
// invalid UTF-8, as \x07.
func Printable(text string) string {
	clean := 0
	for clean < len(text) && (text[clean]-' ' < 0x5f || text[clean] == '\n' || text[clean] == '\t') {
		clean++
	}
	if clean == len(text) {
		return text
	}
	var b strings.Builder
	b.WriteString(text[:clean])
	for text = text[clean:]; text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == 0x1b && leadingColorCode.MatchString(text):
			size = strings.IndexByte(text, 'm') + 1
			b.WriteString(text[:size])
		case strings.HasPrefix(text, "\r\n"):
		case r == utf8.RuneError && size == 1, unicode.IsControl(r) && r != '\n' && r != '\t':
			for i := range size {
				fmt.Fprintf(&b, `\x%02x`, text[i])
			}
		default:
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// Plain is like Printable, but drops colors too.
func Plain(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colorCode.ReplaceAllString(text, "")
	}
	return Printable(text)
}

// Headline returns the line that best summarizes a failure's output.
func Headline(output string) string { return Plain(failure.FindHeadline(output)) }

func count(n int, noun string) string { return english.Plural(n, noun, noun+"s") }

// A palette colors words, or if false leaves them.
type palette bool

func (p palette) colorize(code, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p palette) red(text string) string    { return p.colorize("31", text) }
func (p palette) green(text string) string  { return p.colorize("32", text) }
func (p palette) yellow(text string) string { return p.colorize("33", text) }
func (p palette) faint(text string) string  { return p.colorize("2", text) }
