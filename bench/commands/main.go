// Commands times the commands that no other benchmark covers, in a package of
// few tests and of many, one of which is flaky. Each stands beside the nearest
// thing that go itself can do. Run it from the bench directory:
//
//	go run ./commands
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

var (
	rounds = flag.Int("rounds", 3, "how many times to run each command; the median counts")
	sizes  = flag.String("tests", "10,1000,100000", "the numbers of tests, with commas")
)

// flaky loses an update unless %s makes the two steps one.
const flaky = `package p

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestFlaky(t *testing.T) {
	var n atomic.Int32
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() { %s })
	}
	if wg.Wait(); n.Load() != 2 {
		t.Error("lost an update")
	}
}
`

func main() {
	defer measure.Setup()()
	for size := range strings.SplitSeq(*sizes, ",") {
		fmt.Printf("\n## %s tests\n", size)
		timeCommands(measure.Must(strconv.Atoi(size)))
	}
}

// mostForAll is the most tests that are all explored, at a process each.
const mostForAll = 10_000

func timeCommands(tests int) {
	dir := measure.Module(fmt.Sprint("commands", tests), 1, tests, measure.Empty)
	// go test matches -run against every test at each repetition, which would take minutes.
	runs := strconv.Itoa(min(20_000, 20_000_000/tests))
	race := func(title string, before func(), lines ...string) {
		r := measure.Race{Title: title, Dir: dir, Rounds: *rounds, Before: before}
		for _, line := range lines {
			r.Commands = append(r.Commands, strings.Fields(line))
		}
		r.Run()
	}
	source := filepath.Join(dir, "p0", "flaky_test.go")

	measure.Write(source, fmt.Sprintf(flaky, "n.Store(n.Load() + 1)"))
	token := findToken(dir)
	race("run one test once", nil, "go test -run Flaky -count=1 ./p0", "detent replay "+token)
	race("look for a failure; go test seldom finds it, and never says why", nil,
		"go test -run Flaky -count="+runs+" -failfast ./p0", "detent explore -run Flaky ./p0", "detent diagnose -run Flaky ./p0")

	measure.Write(source, fmt.Sprintf(flaky, "n.Add(1)"))
	race("run a fixed test many times", nil, "go test -run Flaky -count="+runs+" ./p0", "detent verify -runs "+runs+" "+token)
	if tests <= mostForAll {
		race("try every test 1,000 times", nil, "go test -count=1000 ./p0", "detent explore ./p0")
		race("run every test 20 times", nil, "go test -count=20 ./p0", "detent explore -schedules 20 ./p0")
	}

	measure.Words("detent test ./p0").MustRun(dir)
	forget := func() {
		for _, name := range []string{"detent.toml", "detent-quarantine.toml"} {
			measure.Check(os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	race("housekeeping", forget, "go test -list Flaky ./p0", "detent quarantine add TestFlaky ./p0 -reason why",
		"detent quarantine list", "detent report", "detent init", "detent ci github -o -", "detent goflags", "detent version")
}

func findToken(dir string) string {
	out, err := measure.Words("detent explore -json -run Flaky ./p0").In(dir).Output()
	var found struct{ Replay string }
	if json.Unmarshal(out, &found) != nil || found.Replay == "" {
		log.Panicf("explore found no failure: %v\n%s", err, out)
	}
	return found.Replay
}
