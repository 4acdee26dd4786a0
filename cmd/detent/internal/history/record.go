package history

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// A record is one run, or one shard of it, as it is stored. Fields may be added
// to these types, but never renamed: gob goes by their names.
type record struct {
	Started  time.Time
	Elapsed  time.Duration
	Failed   bool
	Packages []packageRecord
}

// A packageRecord holds the verdicts of a package's tests and subtests.
type packageRecord struct {
	Path string
	// Code is results.Package.Code. Verdicts can be compared only if it is the same.
	Code string
	// List is the key of the tests' sorted names, which many runs share.
	List []byte
	// Passes has two uvarints for each name: its passes, and their mean milliseconds.
	Passes   []byte
	Failures []failureRecord
}

type failureRecord struct {
	Index int // in the list
	Count int
	// Inherited is how many of those runs had a failed subtest.
	Inherited int
	Words     string // the first failure's message
}

// runKey sorts by time, and is the same whenever one run is taken in again.
func runKey(run *results.Run) []byte {
	key := binary.BigEndian.AppendUint64(nil, uint64(max(run.Started.UnixMicro(), 0)))
	return append(key, strings.Join([]string{run.Name(), run.Part, run.Platform}, " ")...)
}

func parseStartTime(key []byte) time.Time { return time.UnixMicro(int64(binary.BigEndian.Uint64(key))) }

// newRecord returns what is kept of a run, with the lists of names that it refers to.
func newRecord(run *results.Run) (r record, lists map[string][]byte) {
	r = record{Started: run.Started, Elapsed: run.Elapsed.Duration(), Failed: run.Failed()}
	lists = make(map[string][]byte)
	for _, p := range run.Packages {
		byName := groupVerdicts(p)
		if len(byName) == 0 {
			continue
		}
		names := slices.Sorted(maps.Keys(byName))
		list := joinNames(names)
		key := sha256.Sum256(append([]byte(p.ImportPath()+"\x00"), list...))
		stored := packageRecord{Path: p.ImportPath(), Code: p.Code, List: key[:16]}
		lists[string(stored.List)] = list
		for i, name := range names {
			stored.add(i, byName[name])
		}
		r.Packages = append(r.Packages, stored)
	}
	return r, lists
}

// A verdict is one run of a test or subtest that passed or failed.
type verdict struct {
	*results.Test
	failedSubtests []*results.Test // its descendants
}

// maxPassedSubtests is how many passes of one test's subtests a record holds, which bounds
// its size. The flake of a later subtest counts as its parent's.
const maxPassedSubtests = 1000

func groupVerdicts(p *results.Package) map[string][]verdict {
	if p.Cached {
		return nil
	}
	byName := make(map[string][]verdict, len(p.Tests))
	for _, top := range p.Tests {
		failed := slices.DeleteFunc(slices.Clone(top.Subtests), func(t *results.Test) bool { return t.Status != results.Failed })
		count := 0
		for t := range top.All() {
			count++
			switch {
			case t.Status == results.Failed:
				descendants := slices.DeleteFunc(slices.Clone(failed[:min(len(failed), maxPassedSubtests)]),
					func(sub *results.Test) bool { return !strings.HasPrefix(sub.Name, t.Name+"/") })
				byName[t.Name] = append(byName[t.Name], verdict{t, descendants})
			case t == top && p.IsDivided(t.Name): // it may have failed in another shard, without being flaky
			case t.Status == results.Passed && count <= maxPassedSubtests:
				byName[t.Name] = append(byName[t.Name], verdict{Test: t})
			}
		}
	}
	return byName
}

func (p *packageRecord) add(index int, runs []verdict) {
	var elapsed time.Duration
	failed := failureRecord{Index: index}
	for _, t := range runs {
		if t.Status == results.Passed {
			elapsed += max(t.Wall, t.Elapsed, 0).Duration()
			continue
		}
		failed.Count++
		if failed.Count == 1 {
			failed.Words = findFailureMessage(t)
		}
		if len(t.failedSubtests) > 0 {
			failed.Inherited++
		}
	}
	passes := len(runs) - failed.Count
	p.Passes = binary.AppendUvarint(p.Passes, uint64(passes))
	p.Passes = binary.AppendUvarint(p.Passes, uint64(max(elapsed, 0).Milliseconds())/uint64(max(passes, 1)))
	if failed.Count > 0 {
		p.Failures = append(p.Failures, failed)
	}
}

// findFailureMessage returns the headline of a failed test's first failed subtest that has one, or else its own.
func findFailureMessage(parent verdict) string {
	for _, t := range append(slices.Clone(parent.failedSubtests), parent.Test) {
		f := t.Details()
		if message := failure.FindHeadline(f.Output + "\n" + f.Cause); message != "" {
			if t != parent.Test {
				return t.Name + ": " + message
			}
			return message
		}
	}
	return ""
}

// A results file may come from anywhere, so a name may hold any byte.
func joinNames(names []string) (list []byte) {
	for _, name := range names {
		list = append(binary.AppendUvarint(list, uint64(len(name))), name...)
	}
	return list
}

func splitNames(list []byte) (names []string) {
	for len(list) > 0 {
		length, n := binary.Uvarint(list)
		end := max(n, 1) + int(length)
		names, list = append(names, string(list[n:end])), list[end:]
	}
	return names
}

func (r *record) encode() ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(r)
	return b.Bytes(), err
}

func decodeRecord(data []byte) (r record, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&r)
	return r, err
}
