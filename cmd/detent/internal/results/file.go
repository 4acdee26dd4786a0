package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/outfile"
	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/textfile"
)

// DirName is where runs are saved, under the project's state directory.
const DirName = "results"

const (
	maxSavedRuns = 100
	maxMiB       = 1024
	nameLayout   = "20060102T150405.000000Z"
)

// ErrNotResults is the error for a JSON file of some other kind.
var ErrNotResults = errors.New("not a results file of detent test")

// Read reads a results file of this release or an earlier one.
func Read(path string) (*Run, error) {
	text, err := textfile.Read(path, maxMiB)
	if err != nil {
		return nil, err
	}
	r, err := Decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Decode is [Read] for the contents of a file.
func Decode(text []byte) (*Run, error) {
	r := new(Run)
	err := json.Unmarshal(text, r)
	switch {
	case r.Version > Version:
		return nil, fmt.Errorf("format %d needs a newer detent; this one reads format %d", r.Version, Version)
	case r.Version < 1 && (err == nil || !bytes.Contains(text[:min(len(text), 64)], []byte("detentResults"))):
		return nil, ErrNotResults
	case err == nil:
		err = r.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the results are damaged: %w", err)
	}
	return r, nil
}

// validate makes sure of what readers rely on, since a file may come from anywhere.
func (r *Run) validate() error {
	known := func(s Status) bool { return s == Passed || s == Failed || s == Skipped || s == NotRun }
	if s := r.Shard; s.Total != 0 || s.Index != 0 {
		if err := s.Set(fmt.Sprintf("%d/%d", s.Index, s.Total)); err != nil {
			return fmt.Errorf("shard: %w", err)
		}
	}
	if c := r.Coverage; c != nil && strings.ContainsAny(c.Mode+strings.Join(slices.Collect(maps.Keys(c.Blocks)), ""), "\r\n") {
		return errors.New("a block of its coverage has a line break")
	}
	for _, p := range r.Packages {
		if p == nil || slices.Contains(p.Errors, nil) {
			return errors.New("a package, or one of its errors, is null")
		}
		if !known(p.Status) {
			return fmt.Errorf("package %q has the status %q; expected pass, fail, skip or notrun", p.Path, p.Status)
		}
		for _, top := range p.Tests {
			for t := range top.All() {
				if t == nil || t.Name == "" {
					return fmt.Errorf("a test of %q has no name", p.Path)
				}
				if !known(t.Status) {
					return fmt.Errorf("test %q of %q has the status %q; expected pass, fail, skip or notrun", t.Name, p.Path, t.Status)
				}
				if t != top && t.Subtests != nil { // nothing would count them
					return fmt.Errorf("a subtest of %q has a list of subtests", p.Path)
				}
			}
		}
		if len(p.Errors) > 0 || Count(p)[Failed] > 0 {
			p.Status = Failed
		}
	}
	return nil
}

// Write redacts the run and saves it at path, creating its directory if need be.
func (r *Run) Write(path string, redactor *redact.Redactor) error {
	r.Redact(redactor)
	saved := *r
	saved.Version = Version
	if r.Shard.Total == 0 {
		saved.Coverage = nil
	}
	return outfile.Stream(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(&saved) })
}

// Name identifies the run among a project's. Names sort by starting time.
func (r *Run) Name() string {
	name := r.Started.UTC().Format(nameLayout)
	if r.Shard.Total > 0 {
		name += fmt.Sprintf("-shard%dof%d", r.Shard.Index, r.Shard.Total)
	}
	return name
}

// Save writes the run into dir under its name, and removes all but the newest runs there.
func (r *Run) Save(dir string, redactor *redact.Redactor) error {
	if err := r.Write(filepath.Join(dir, r.Name()+".json"), redactor); err != nil {
		return err
	}
	saved := Saved(dir)
	for _, path := range saved[:max(0, len(saved)-max(maxSavedRuns, r.Shard.Total))] {
		// A file is detent's only if its name agrees with the start time in its contents.
		if started, ok := readStartTime(path); ok && strings.HasPrefix(filepath.Base(path), started.UTC().Format(nameLayout)) {
			_ = os.Remove(path)
		}
	}
	return nil
}

var savedName = regexp.MustCompile(`^\d{8}T\d{6}\.\d{6}Z(-shard\d+of\d+)?\.json$`)

// Saved lists the files in dir that are named as [Run.Save] names them, oldest first.
func Saved(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if savedName.MatchString(entry.Name()) && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

var fileHeader = regexp.MustCompile(`^\{"detentResults":\d+,"started":"([^"]+)"`)

// HasHeader reports whether the file at path starts as a results file does, in any encoding or layout.
func HasHeader(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, 128))
	return bytes.Contains(bytes.ReplaceAll(header, []byte{0}, nil), []byte(`"detentResults"`))
}

// readStartTime fails unless path is a regular file that begins as [Run.Write] begins one.
func readStartTime(path string) (started time.Time, ok bool) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return started, false
	}
	file, err := os.Open(path)
	if err != nil {
		return started, false
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, 128))
	match := fileHeader.FindSubmatch(header)
	ok = match != nil && started.UnmarshalText(match[1]) == nil
	return started, ok
}
