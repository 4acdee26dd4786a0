// Package spool holds output of any size in bounded memory.
package spool

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
)

const memoryLimit = 128 << 10

// A Spool keeps what is written to it: in memory at first, then in a temporary
// file. Writing never fails; what cannot be kept is counted, and the cut is
// marked. The zero value is ready to use. A spool must be closed.
type Spool struct {
	// Limit, if not zero, is the most bytes to keep.
	Limit int64

	recent     bytes.Buffer // follows what is in file
	file       *os.File
	filed, cut int64
	broken     bool
}

// Write implements [io.Writer].
func (s *Spool) Write(p []byte) (int, error) {
	if s.broken || s.Limit > 0 && s.filed >= s.Limit {
		s.cut += int64(len(p))
		return len(p), nil
	}
	s.recent.Write(p)
	if s.recent.Len() > memoryLimit {
		s.broken = s.spill() != nil
	}
	return len(p), nil
}

func (s *Spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "detent-output"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where that works, even a kill leaves nothing behind
	}
	n, err := s.recent.WriteTo(s.file)
	s.filed += n
	return err
}

// WriteTo implements [io.WriterTo]. It may be called once.
func (s *Spool) WriteTo(w io.Writer) (int64, error) {
	var parts []io.Reader
	if s.file != nil {
		parts = append(parts, io.NewSectionReader(s.file, 0, s.filed))
	}
	parts = append(parts, &s.recent)
	if s.cut > 0 {
		parts = append(parts, strings.NewReader("\n"+cutMark(s.cut)))
	}
	return io.Copy(w, io.MultiReader(parts...))
}

// Close frees the spool's file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func cutMark(n int64) string { return fmt.Sprintf("[detent cut %d bytes of output here]\n", n) }
