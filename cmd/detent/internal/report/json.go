package report

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// JSON prints the event stream as go test -json does, and nothing else.
type JSON struct {
	output
	encoder  *json.Encoder
	redactor *redact.Redactor
}

// NewJSON returns an observer that writes to w. It must be closed.
func NewJSON(w io.Writer, redactor *redact.Redactor) *JSON {
	j := &JSON{redactor: redactor}
	j.open(w, func() {})
	j.encoder = json.NewEncoder(j.w)
	return j
}

// Planned implements suite.Observer.
func (*JSON) Planned(int, int) {}

// Event implements suite.Observer.
func (j *JSON) Event(e testproc.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	_ = j.encoder.Encode(redactEvent(e, j.redactor)) // Close reports a failure to write
}

// Finished implements suite.Observer.
func (*JSON) Finished(*results.Package) {}

// Close ends the stream.
func (j *JSON) Close(*results.Run) error {
	j.stopFlushing()
	return j.w.Flush()
}

func redactEvent(e testproc.Event, redactor *redact.Redactor) testproc.Event {
	e.Test, e.Output, e.Value = redactor.Redact(e.Test), redactor.Redact(e.Output), redactor.Redact(e.Value)
	return e
}

// WriteNotices writes what the JSON stream has no event for: the count of
// quarantined tests, and the problems of the run, which must be redacted.
func WriteNotices(w io.Writer, run *results.Run) {
	if n := len(run.Quarantined); n > 0 {
		fmt.Fprintf(w, "detent: %d quarantined; -quarantined runs them\n", n)
	}
	for _, problem := range run.Problems {
		fmt.Fprintf(w, "detent: %s\n", Printable(problem))
	}
}
