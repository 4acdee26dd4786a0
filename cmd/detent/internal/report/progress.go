package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A progress is the line at the foot of a terminal. A nil one does nothing.
type progress struct {
	terminal *os.File
	started  time.Time
	shown    string

	packages, packagesDone int
	tests, done, failed    int
	doneIn                 map[string]int // by package, until it finishes
	running                map[[2]string]time.Time
}

func newProgress(terminal *os.File) *progress {
	return &progress{terminal: terminal, started: time.Now(), doneIn: map[string]int{}, running: map[[2]string]time.Time{}}
}

func (p *progress) plan(packages, tests int) {
	if p != nil {
		p.packages, p.tests = packages, tests
	}
}

func (p *progress) event(e testproc.Event) {
	if p == nil || e.Action == testproc.Output || e.Test == "" || strings.Contains(e.Test, "/") {
		return
	}
	switch key := [2]string{e.Package, e.Test}; {
	case e.Action == testproc.Started, e.Action == testproc.Continued:
		p.running[key] = time.Now()
	case e.Action == testproc.Paused:
		delete(p.running, key)
	case e.Action.Ends():
		delete(p.running, key)
		p.done++
		p.doneIn[e.Package]++
		if e.Action == testproc.Fail {
			p.failed++
		}
	}
}

func (p *progress) finished(pkg *results.Package) {
	if p == nil {
		return
	}
	p.packagesDone++
	p.done += len(pkg.Tests) - p.doneIn[pkg.Path] // cached tests, and those that did not run, have no events
	delete(p.doneIn, pkg.Path)
	for key := range p.running {
		if key[0] == pkg.Path {
			delete(p.running, key)
		}
	}
}

// text returns the line, cut to fit a terminal of the given width.
func (p *progress) text(now time.Time, width int) string {
	line := fmt.Sprintf("%v  %d/%d tests, %d/%d packages", now.Sub(p.started).Truncate(time.Second), p.done, p.tests, p.packagesDone, p.packages)
	if p.failed > 0 {
		line += fmt.Sprintf(", %d failed", p.failed)
	}
	var oldest [2]string
	for key, since := range p.running {
		if oldest[1] == "" || since.Before(p.running[oldest]) {
			oldest = key
		}
	}
	if oldest[1] != "" {
		line += fmt.Sprintf("; running %s (%v)", Plain(oldest[1]), now.Sub(p.running[oldest]).Truncate(time.Second))
		if others := len(p.running) - 1; others > 0 {
			line += fmt.Sprintf(" and %d more", others)
		}
	} else if len(p.doneIn) == 0 && p.packagesDone < p.packages {
		line += "; building"
	}
	// No character takes more columns than bytes, so this never wraps.
	return strings.ToValidUTF8(line[:min(len(line), width-1)], "")
}

func (p *progress) draw(w io.Writer, colors palette) {
	if p == nil || p.packages == 0 {
		return
	}
	width, _, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || width < 2 {
		width = 80
	}
	if line := p.text(time.Now(), width); line != p.shown {
		p.shown = line
		fmt.Fprint(w, "\r", colors.faint(line), "\x1b[K")
	}
}

func (p *progress) erase(w io.Writer) {
	if p != nil && p.shown != "" {
		p.shown = ""
		fmt.Fprint(w, "\r\x1b[K")
	}
}
