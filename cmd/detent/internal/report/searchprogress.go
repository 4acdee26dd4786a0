package report

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// ShowProgress reports on the notices how the search goes, until stop is called: in
// place on a terminal, and now and then in a log.
func (v *SearchView) ShowProgress() (stop func()) {
	isTerminal, interval := term.IsTerminal(int(v.notices.Fd())) && os.Getenv("TERM") != "dumb", 10*time.Second
	if isTerminal {
		interval = 200 * time.Millisecond
	}
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			p := &v.session.Progress
			v.withProgressErased(func() {
				line := fmt.Sprintf("%s: %s, %d of %s done", v.formatElapsed(), count(int(p.Runs.Load()), "run"), p.Done.Load(), count(int(max(p.Tests.Load(), 1)), "test"))
				if current := p.Current.Load(); current != nil {
					line += "; " + v.sanitize(*current)
				}
				if width, _, err := term.GetSize(int(v.notices.Fd())); err == nil && width > 1 { // a wrapped line cannot be erased
					line = fmt.Sprintf("%.*s", width-1, line)
				}
				fmt.Fprint(v.notices, line)
				v.progressShown = isTerminal
				if !isTerminal {
					fmt.Fprintln(v.notices)
				}
			})
		}
	})
	return func() {
		close(done)
		wg.Wait()
		v.withProgressErased(func() {})
	}
}

// withProgressErased erases the line of progress, and calls write before it can return.
func (v *SearchView) withProgressErased(write func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.progressShown {
		fmt.Fprint(v.notices, "\r\x1b[K")
		v.progressShown = false
	}
	write()
}
