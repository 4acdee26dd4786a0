package testproc

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// A tracker follows the test instances of a process that have started and not
// ended. Frames carry only names, and several open instances may share one.
//
// Package testing starts a top-level test only while all the others are paused
// or have ended. So a test that starts at another time, and is no subtest, is
// an inner test: see [Event.Inner].
type tracker struct {
	byName     map[string][]*openTest // oldest first
	active     map[*openTest]bool     // open, not paused and not inner
	activeTops []*openTest            // the top-level ones, in the order of activation
	inner      []*openTest            // started since activeTops was last empty
	lastSerial int
	suites     []string // see [Spec.Suites]
}

type openTest struct {
	Instance
	parent        *openTest
	openChildren  int
	inner, paused bool
	failed        bool // it or a subtest has reported an error
	// innerVerdict is the last verdict that was attributed to an inner test of the same name.
	innerVerdict *Event

	// For a top-level test: its running time, as of lastUpdate.
	runTime    time.Duration
	lastUpdate time.Time
}

// update applies e, an event other than output, and returns its instance.
func (t *tracker) update(e Event) *openTest {
	test := t.find(e.Test, e.Action)
	if e.Action == Started || test == nil && e.Action.Ends() {
		test = t.start(e.Test, e.Time)
	}
	switch {
	case test == nil:
	case e.Action == Paused:
		t.setActive(test, false)
	case e.Action == Continued:
		test.lastUpdate = e.Time
		t.setActive(test, true)
	case e.Action.Ends():
		t.end(test)
		if e.Action == Fail && test.parent != nil {
			test.parent.markFailed()
		}
		for _, outer := range t.byName[e.Test] {
			if test.inner && t.active[outer] {
				outer.innerVerdict = &e
			}
		}
	}
	return test
}

func (t *openTest) markFailed() {
	for ; t != nil; t = t.parent {
		t.failed = true
	}
}

// find returns the open instance that a frame with the given name and action
// refers to, or nil. Of several it takes the newest of those that fit best.
func (t *tracker) find(name string, action Action) (best *openTest) {
	bestRank := -1
	for _, test := range t.byName[name] {
		rank := 0
		for _, preferred := range []bool{
			test.paused == (action == Continued),
			test.inner,
			action.Ends() && test.failed == (action == Fail),
			action.Ends() && test.openChildren == 0,
		} {
			rank *= 2
			if preferred {
				rank++
			}
		}
		if rank >= bestRank {
			best, bestRank = test, rank
		}
	}
	return best
}

// findParent returns the open test that has name as a subtest, or nil. A
// subtest's own name may contain slashes, so the parent is not always one level up.
func (t *tracker) findParent(name string) *openTest {
	for i := strings.LastIndexByte(name, '/'); i > 0; i = strings.LastIndexByte(name[:i], '/') {
		if parent := t.find(name[:i], Started); parent != nil {
			return parent
		}
	}
	return nil
}

func (t *tracker) start(name string, now time.Time) *openTest {
	if t.byName == nil {
		t.byName, t.active = make(map[string][]*openTest), make(map[*openTest]bool)
	}
	t.lastSerial++
	test := &openTest{Instance: Instance{name, t.lastSerial, t.lastSerial}, parent: t.findParent(name), lastUpdate: now}
	switch {
	case test.parent != nil:
		test.TopSerial, test.inner = test.parent.TopSerial, test.parent.inner
		test.parent.openChildren++
		if slices.Contains(t.suites, test.parent.Name) {
			test.parent.runTime, test.parent.lastUpdate = 0, now
		}
	case len(t.activeTops) > 0:
		// Among parallel tests this is a guess, which decides only who shows the output.
		test.TopSerial, test.inner = t.activeTops[len(t.activeTops)-1].Serial, true
	}
	if test.inner {
		t.inner = append(t.inner, test)
	}
	t.byName[name] = append(t.byName[name], test)
	t.setActive(test, true)
	return test
}

func (t *tracker) end(test *openTest) {
	t.remove(test)
	t.setActive(test, false)
	if test.parent != nil {
		test.parent.openChildren--
	}
}

func (t *tracker) remove(test *openTest) {
	t.byName[test.Name] = slices.DeleteFunc(t.byName[test.Name], func(other *openTest) bool { return other == test })
	if len(t.byName[test.Name]) == 0 {
		delete(t.byName, test.Name)
	}
}

func (t *tracker) setActive(test *openTest, active bool) {
	test.paused = !active
	switch {
	case test.inner || t.active[test] == active:
	case active:
		t.active[test] = true
		if test.parent == nil {
			t.activeTops = append(t.activeTops, test)
		}
	default:
		delete(t.active, test)
		t.activeTops = slices.DeleteFunc(t.activeTops, func(other *openTest) bool { return other == test })
		if len(t.activeTops) == 0 {
			t.dropInnerTests()
		}
	}
}

// dropInnerTests forgets the inner tests that a child process left open when it exited.
func (t *tracker) dropInnerTests() {
	for _, test := range t.inner {
		t.remove(test)
	}
	t.inner = nil
}

// listRunning returns the active tests that have no active subtest, oldest
// first. One whose subtests are all paused may be in its own body or waiting
// for them; it counts as running only while nothing else does.
func (t *tracker) listRunning() []*openTest {
	var leaves, waiting []*openTest
	ancestors := make(map[*openTest]bool)
	for test := range t.active {
		for up := test.parent; up != nil && !ancestors[up]; up = up.parent {
			ancestors[up] = true
		}
	}
	for test := range t.active {
		if test.openChildren == 0 {
			leaves = append(leaves, test)
		} else if !ancestors[test] {
			waiting = append(waiting, test)
		}
	}
	if len(leaves) == 0 {
		leaves = waiting
	}
	slices.SortFunc(leaves, compareSerials)
	return leaves
}

// findSoleRunning returns the only running test, or nil if there are several
// or it would be slow to tell.
func (t *tracker) findSoleRunning() *openTest {
	if len(t.active) == 0 || len(t.active) > 8 {
		return nil
	}
	if tests := t.listRunning(); len(tests) == 1 {
		return tests[0]
	}
	return nil
}

// accumulateRunTime adds the time since the last call to each top-level test
// that is running. It returns a running test or subtest of one that has
// exceeded limit, or nil.
func (t *tracker) accumulateRunTime(now time.Time, limit time.Duration) (timedOut *openTest) {
	for _, test := range t.listRunning() {
		top := test
		for top.parent != nil {
			top = top.parent
		}
		top.runTime += now.Sub(top.lastUpdate)
		top.lastUpdate = now
		if top.runTime > limit && timedOut == nil {
			timedOut = test
		}
	}
	for _, top := range t.activeTops {
		top.lastUpdate = now
	}
	return timedOut
}

// listUnfinished returns the open tests that are not inner, oldest first.
func (t *tracker) listUnfinished() []*openTest {
	tests := slices.Concat(slices.Collect(maps.Values(t.byName))...)
	slices.SortFunc(tests, compareSerials)
	return slices.DeleteFunc(tests, func(test *openTest) bool { return test.inner })
}

func compareSerials(a, b *openTest) int { return cmp.Compare(a.Serial, b.Serial) }

func listInstances(tests []*openTest) (instances []Instance) {
	for _, test := range tests {
		instances = append(instances, test.Instance)
	}
	return instances
}
