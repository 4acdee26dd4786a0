package history

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/detent/detent/cmd/detent/internal/results"
)

// A Summary is what the runs of a period show.
type Summary struct {
	Runs []Run // oldest first
	// Tests counts the top-level tests that had a verdict.
	Tests int
	// Flaky has the tests and subtests that both passed and failed on the same code, the worst
	// first. A failure that comes from a flaky subtest counts only for that subtest.
	Flaky []*Test
	// Slowest has the top-level tests that take longest to pass, of those that take a millisecond.
	Slowest []*Test
}

// A Run is one call of detent test, or one shard.
type Run struct {
	Started time.Time
	Elapsed time.Duration
	Outcome Outcome
}

// An Outcome is how a run, or a test in it, went.
type Outcome int

// The outcomes. A run has the worst of its tests'.
const (
	Passed Outcome = iota
	Flaked         // failed, on code on which it has also passed
	Failed
)

// A Test is the history of a test or subtest.
type Test struct {
	Package string `redact:"-"`
	Name    string
	// Runs counts its verdicts, but for those on code on which it never passed:
	// that code may just have been broken. Flakes counts the failures among them.
	Runs, Flakes int
	Mean         time.Duration // of a pass

	// These are kept for a test that has failed.
	LastFlake          time.Time
	LastFailureMessage string    // of that flake
	Recent             []Outcome // of its latest runs, oldest first

	passes          int
	inheritedFlakes int // failures that count for its subtests
	millis          uint64
	// passedOn has a key for each code on which it failed: whether it also passed there.
	passedOn map[string]bool
}

// Rate returns the share of the test's runs that flaked.
func (t *Test) Rate() float64 { return float64(t.Flakes) / float64(max(t.Runs, 1)) }

const (
	maxSlowest = 10
	maxRecent  = 40
)

// Summarize looks at the runs that began within window of the latest one.
func (s Store) Summarize(window time.Duration) (*Summary, error) {
	agg := aggregator{lists: make(map[string][]*Test), tests: make(map[[2]string]*Test)}
	summary := new(Summary)
	err := s.transact(false, func(tx *bolt.Tx) error {
		if err := agg.read(tx, window); err != nil {
			return s.newDamageError(err)
		}
		summary = agg.summarize() // here, where a panic over a damaged record becomes an error
		return nil
	})
	return summary, err
}

// HasRecentFailure reports whether a test failed on the code of one of run's packages
// in the last few runs. It is much quicker than Summarize.
func (s Store) HasRecentFailure(run *results.Run) (failed bool, err error) {
	const recentRunCount = 5
	codes := make(map[string]bool)
	for _, p := range run.Packages {
		codes[p.Code] = !p.Cached
	}
	err = s.transact(false, func(tx *bolt.Tx) error {
		cursor, left := tx.Bucket(bucketRuns).Cursor(), recentRunCount
		for key, data := cursor.Last(); key != nil && left > 0 && !failed; key, data = cursor.Prev() {
			r, err := decodeRecord(data)
			if err != nil {
				return s.newDamageError(err)
			}
			failed = slices.ContainsFunc(r.Packages, func(p packageRecord) bool { return len(p.Failures) > 0 && codes[p.Code] })
			left--
		}
		return nil
	})
	return failed, err
}

type aggregator struct {
	records []record
	lists   map[string][]*Test
	tests   map[[2]string]*Test
}

func (agg *aggregator) read(tx *bolt.Tx, window time.Duration) error {
	cursor := tx.Bucket(bucketRuns).Cursor()
	var since time.Time
	for key, data := cursor.Last(); key != nil && !parseStartTime(key).Before(since); key, data = cursor.Prev() {
		// A machine whose clock was wrong must not push all the other runs out.
		if start := parseStartTime(key); since.IsZero() && start.Before(time.Now()) {
			since = start.Add(-window)
		}
		r, err := decodeRecord(data)
		if err != nil {
			return err
		}
		for _, p := range r.Packages {
			if agg.lists[string(p.List)] == nil {
				agg.lists[string(p.List)] = agg.resolve(p.Path, splitNames(tx.Bucket(bucketLists).Get(p.List)))
			}
		}
		agg.records = append(agg.records, r)
	}
	slices.Reverse(agg.records)
	return nil
}

func (agg *aggregator) resolve(pkg string, names []string) []*Test {
	list := make([]*Test, len(names))
	for i, name := range names {
		if list[i] = agg.tests[[2]string{pkg, name}]; list[i] == nil {
			list[i] = &Test{Package: pkg, Name: name}
			agg.tests[[2]string{pkg, name}] = list[i]
		}
	}
	return list
}

func (agg *aggregator) summarize() *Summary {
	s := new(Summary)
	for _, r := range agg.records {
		s.Runs = append(s.Runs, Run{Started: r.Started, Elapsed: r.Elapsed})
		for _, p := range r.Packages {
			for _, f := range p.Failures {
				t := agg.lists[string(p.List)][f.Index]
				if t.passedOn == nil {
					t.passedOn = make(map[string]bool)
				}
				t.passedOn[p.Code] = false
			}
		}
	}
	agg.countPasses()
	agg.classifyFailures(s.Runs)

	topLevel := make(map[[2]string]bool)
	for _, t := range agg.tests {
		t.Runs = t.passes + t.Flakes + t.inheritedFlakes
		t.Mean = time.Duration(float64(t.millis) / float64(max(t.passes, 1)) * float64(time.Millisecond))
		if t.Flakes > 0 {
			s.Flaky = append(s.Flaky, t)
		}
		top, _, isSubtest := strings.Cut(t.Name, "/")
		topLevel[[2]string{t.Package, top}] = true
		if t.Mean >= time.Millisecond && !isSubtest {
			s.Slowest = append(s.Slowest, t)
		}
	}
	s.Tests = len(topLevel)
	byName := func(a, b *Test) int { return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(s.Flaky, func(a, b *Test) int { return cmp.Or(cmp.Compare(b.Rate(), a.Rate()), byName(a, b)) })
	slices.SortFunc(s.Slowest, func(a, b *Test) int { return cmp.Or(cmp.Compare(b.Mean, a.Mean), byName(a, b)) })
	s.Slowest = s.Slowest[:min(len(s.Slowest), maxSlowest)]
	return s
}

// countPasses is the loop over every verdict there is.
func (agg *aggregator) countPasses() {
	for _, r := range agg.records {
		for _, p := range r.Packages {
			data := p.Passes
			for _, t := range agg.lists[string(p.List)] {
				passes, n := binary.Uvarint(data)
				millis, m := binary.Uvarint(data[n:])
				data = data[n+m:]
				t.passes += int(passes)
				t.millis += passes * millis
				// Results of a release that did not record the code cannot show a flake.
				if t.passedOn != nil && passes > 0 && p.Code != "" {
					if _, failedToo := t.passedOn[p.Code]; failedToo {
						t.passedOn[p.Code] = true
					}
				}
			}
		}
	}
}

// classifyFailures tells flakes from other failures, newest run first.
func (agg *aggregator) classifyFailures(runs []Run) {
	for i, r := range slices.Backward(agg.records) {
		for _, p := range r.Packages {
			failures, list := p.Failures, agg.lists[string(p.List)]
			// These are the tests that have a subtest which flaked in this run.
			ancestors := make(map[string]bool)
			for _, f := range failures {
				for name, ok := list[f.Index].Name, list[f.Index].passedOn[p.Code]; ok; {
					if name, _, ok = strings.CutLast(name, "/"); ok {
						ancestors[name] = true
					}
				}
			}
			for index, t := range list {
				if t.passedOn == nil {
					continue
				}
				outcome := Passed
				if len(failures) > 0 && failures[0].Index == index {
					outcome = t.classifyFailure(r.Started, p.Code, failures[0], ancestors[t.Name])
					failures = failures[1:]
				}
				runs[i].Outcome = max(runs[i].Outcome, outcome)
				if len(t.Recent) < maxRecent {
					t.Recent = slices.Insert(t.Recent, 0, outcome)
				}
			}
		}
		if r.Failed && runs[i].Outcome == Passed { // a build, say
			runs[i].Outcome = Failed
		}
	}
}

func (t *Test) classifyFailure(when time.Time, code string, f failureRecord, hasFlakySubtest bool) Outcome {
	if hasFlakySubtest {
		t.inheritedFlakes += f.Inherited
		f.Count -= f.Inherited
	}
	switch {
	case f.Count == 0:
		return Flaked
	case !t.passedOn[code]:
		return Failed
	}
	if t.Flakes == 0 {
		t.LastFlake, t.LastFailureMessage = when, f.Words
	}
	t.Flakes += f.Count
	return Flaked
}

// FindFlakes returns the tests of run that have both passed and failed on its code.
func (s *Summary) FindFlakes(run *results.Run) (flakes []results.Flake) {
	for _, flaky := range s.Flaky {
		for _, p := range run.Packages {
			if p.ImportPath() == flaky.Package && flaky.passedOn[p.Code] &&
				slices.ContainsFunc(p.Tests, func(t *results.Test) bool { return strings.HasPrefix(flaky.Name+"/", t.Name+"/") }) {
				flakes = append(flakes, results.Flake{Package: flaky.Package, Test: flaky.Name, Flakes: flaky.Flakes, Runs: flaky.Runs})
			}
		}
	}
	return flakes
}
