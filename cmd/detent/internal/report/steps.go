package report

import (
	"fmt"
	"io"
)

// A Step is a finished step of an event or of a matrix of environments.
type Step struct {
	Name       string
	ExitStatus int
}

// WriteSteps writes a line for each step, after a blank one.
func WriteSteps(w io.Writer, steps []Step) {
	labels := []string{"ok", "FAIL", "ERROR"}
	fmt.Fprintln(w)
	for _, s := range steps {
		fmt.Fprintf(w, "%-5s %s\n", labels[min(s.ExitStatus, len(labels)-1)], s.Name)
	}
}
