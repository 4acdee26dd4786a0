package report

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/spool"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// ConsoleOptions say how a Console writes.
type ConsoleOptions struct {
	// Redactor is applied to all that is printed, and modifies the run in place.
	Redactor *redact.Redactor
	// Verbose shows all that tests print, as go test -v does.
	Verbose bool
	// Root is the project's directory, which the paths in results are relative to.
	Root string
	// BuildDir is where go ran, if not in the working directory.
	BuildDir string
}

// A Console shows a run to people: a line for each package as it ends, then the
// failures, then the totals. On a terminal it also keeps a line of progress, and
// under GitHub Actions it adds annotations.
type Console struct {
	output
	opts     ConsoleOptions
	trends   *trends // if not nil, they go between the packages and the failures
	colors   palette
	progress *progress // nil unless on a terminal
	// resumeToken is the word that lets GitHub obey commands again; until then
	// nothing that a test prints is taken for one.
	resumeToken string
	midLine     bool

	// Verbose output comes one package at a time: the first in the queue streams,
	// and the others are kept until it ends.
	queue     []*transcript
	byPackage map[string]*transcript
}

type transcript struct {
	buffer spool.Spool
	test   string // that printed last
	ended  bool
}

// NewConsole returns an observer that writes to out. It must be closed.
func NewConsole(out io.Writer, opts ConsoleOptions) *Console {
	c := &Console{opts: opts, byPackage: make(map[string]*transcript)}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(f) {
		c.colors = os.Getenv("NO_COLOR") == ""
		if os.Getenv("CI") == "" {
			c.progress = newProgress(f)
		}
	}
	if os.Getenv("GITHUB_ACTIONS") == "true" {
		c.resumeToken = rand.Text()
		fmt.Fprintf(out, "::stop-commands::%s\n", c.resumeToken)
	}
	c.open(out, func() {
		if !c.midLine {
			c.progress.draw(c.w, c.colors)
		}
	})
	return c
}

func (c *Console) print(text string) {
	if text != "" {
		c.progress.erase(c.w)
		_, _ = c.w.WriteString(text)
		c.midLine = !strings.HasSuffix(text, "\n")
	}
}

// Notices returns a writer to w that keeps clear of the line of progress.
func (c *Console) Notices(w io.Writer) io.Writer { return noticeWriter{c, w} }

type noticeWriter struct {
	c *Console
	w io.Writer
}

func (n noticeWriter) Write(p []byte) (int, error) {
	n.c.mu.Lock()
	defer n.c.mu.Unlock()
	n.c.progress.erase(n.c.w)
	_ = n.c.w.Flush()
	_, err := io.WriteString(n.w, n.c.opts.Redactor.Redact(string(p)))
	return len(p), err
}

// Planned implements suite.Observer.
func (c *Console) Planned(packages, tests int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.plan(packages, tests)
}

// Event implements suite.Observer.
func (c *Console) Event(e testproc.Event) {
	if c.progress == nil && !c.opts.Verbose {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e = redactEvent(e, c.opts.Redactor)
	c.progress.event(e)
	if !c.opts.Verbose || e.Action != testproc.Output {
		return
	}
	t := c.byPackage[e.Package]
	if t == nil {
		t = new(transcript)
		c.byPackage[e.Package], c.queue = t, append(c.queue, t)
	}
	text := Printable(e.Output)
	if !e.Frame && e.Test != "" && e.Test != t.test {
		text = "=== NAME  " + Printable(e.Test) + "\n" + text
	}
	t.test = e.Test
	if t == c.queue[0] {
		c.print(text)
	} else {
		_, _ = io.WriteString(&t.buffer, text)
	}
}

// Finished implements suite.Observer.
func (c *Console) Finished(p *results.Package) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.finished(p)
	t := c.byPackage[p.Path]
	if t == nil {
		line := Plain(p.Line())
		if word, rest, _ := strings.Cut(line, "\t"); p.Status == results.Failed {
			line = c.colors.red(word) + "\t" + rest
		} else if p.Status == results.Passed {
			line = c.colors.green(word) + "\t" + rest
		}
		c.print(line)
		return
	}
	t.ended = true
	delete(c.byPackage, p.Path)
	for len(c.queue) > 0 && c.queue[0].ended {
		if c.queue = slices.Delete(c.queue, 0, 1); len(c.queue) > 0 {
			c.progress.erase(c.w)
			_, _ = c.queue[0].buffer.WriteTo(c.w)
			c.queue[0].buffer.Close()
		}
	}
}

// Close prints the summary of the run, if there was one.
func (c *Console) Close(run *results.Run) error {
	c.stopFlushing()
	c.progress.erase(c.w)
	if c.trends != nil {
		_ = c.trends.write(c.w) // Flush repeats the error
	}
	if run != nil {
		run.Redact(c.opts.Redactor)
		summary{c.w, c.colors, c.opts.Root, c.opts.BuildDir}.write(run)
	}
	if c.resumeToken != "" {
		fmt.Fprintf(c.w, "::%s::\n", c.resumeToken)
		if run != nil {
			writeAnnotations(c.w, run, c.opts)
		}
	}
	return c.w.Flush()
}
