// Package redact replaces the secrets of an environment with "[secret NAME]" in
// text that detent stores or prints.
//
// Redact text before truncating it or joining its lines: a part of a secret is
// not recognized.
package redact

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Redactor replaces secrets. It is safe for concurrent use. A nil Redactor
// changes nothing.
type Redactor struct {
	mu         sync.RWMutex
	extraNames []string
	hasRules   atomic.Bool
	// rules is indexed by the first byte of rule.text, and sorted longest first.
	rules [256][]rule
}

// A rule replaces text, which has no newline.
type rule struct{ text, replacement string }

// New returns a Redactor for the secrets among vars, which are NAME=value
// pairs: the values of the variables that match extraNames (case-insensitive,
// with * as a wildcard) or whose names suggest a secret, and the passwords in
// URLs and connection strings.
func New(vars, extraNames []string) *Redactor {
	r := new(Redactor)
	r.Add(vars, extraNames)
	return r
}

// Add extends r, which must not be nil, as [New] describes. It is for variables
// that are known only later, such as those of a service. Earlier extraNames
// apply to vars too.
func (r *Redactor) Add(vars, extraNames []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.extraNames = append(r.extraNames, extraNames...)
	for _, variable := range vars {
		name, value, _ := strings.Cut(variable, "=")
		placeholder := "[secret " + name + "]"
		for _, secret := range findSecrets(name, value, matchesAny(name, r.extraNames)) {
			r.hasRules.Store(true)
			// A placeholder maps to itself, so that redacting twice changes nothing more.
			for _, text := range append(listEncodings(secret), placeholder) {
				r.rules[text[0]] = append(r.rules[text[0]], rule{text, placeholder})
			}
		}
	}
	for i, rules := range r.rules {
		slices.SortFunc(rules, func(a, b rule) int {
			return cmp.Or(len(b.text)-len(a.text), cmp.Compare(a.text, b.text), cmp.Compare(a.replacement, b.replacement))
		})
		r.rules[i] = slices.CompactFunc(rules, func(a, b rule) bool { return a.text == b.text })
	}
}

// IsSecret reports whether name matches r's extra names or suggests a secret.
// A nil Redactor applies only the second test.
func (r *Redactor) IsSecret(name string) bool {
	if r == nil {
		return suggestsSecret(name)
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return suggestsSecret(name) || matchesAny(name, r.extraNames)
}

// Redact returns text with every secret replaced. It keeps the number of lines.
func (r *Redactor) Redact(text string) string {
	redacted, _ := r.RedactChunk(text, true)
	return redacted
}

// RedactAll returns a copy of texts with every secret replaced.
func (r *Redactor) RedactAll(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = r.Redact(text)
	}
	return texts
}

// RedactChunk redacts a part of a stream. Unless atEOF is set, it stops at a
// suffix that more input could complete to a secret, and returns that as
// pending, to be prepended to the next chunk.
func (r *Redactor) RedactChunk(text string, atEOF bool) (redacted, pending string) {
	if r == nil {
		return text, ""
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		for _, rule := range r.rules[text[i]] {
			if strings.HasPrefix(text[i:], rule.text) {
				out.WriteString(text[copied:i])
				out.WriteString(rule.replacement)
				copied = i + len(rule.text)
				i = copied - 1
				break
			}
			if !atEOF && strings.HasPrefix(rule.text, text[i:]) {
				return out.String() + text[copied:i], text[i:]
			}
		}
	}
	return out.String() + text[copied:], ""
}

// A Writer redacts a stream, in which a secret may be split across writes. It
// buffers only a suffix that may be the start of a secret, and so never a
// complete line. It is safe for concurrent use.
type Writer struct {
	redactor *Redactor
	out      io.Writer
	mu       sync.Mutex
	pending  string
}

// NewWriter returns a Writer that writes to out. Call Flush at the end.
func (r *Redactor) NewWriter(out io.Writer) *Writer { return &Writer{redactor: r, out: out} }

func (w *Writer) Write(p []byte) (int, error) {
	if err := w.write(string(p), false); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush ends the stream, and writes what is buffered.
func (w *Writer) Flush() error { return w.write("", true) }

func (w *Writer) write(text string, atEOF bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	text, w.pending = w.redactor.RedactChunk(w.pending+text, atEOF)
	if text == "" {
		return nil
	}
	_, err := io.WriteString(w.out, text)
	return err
}
