// Virtual runs suites under go test and under detent test -virtual, one after the
// other, and compares their verdicts and run times.
//
//	go run ./virtual [-rounds N] ["DIR [FLAGS] PACKAGES"]...
//
// With no suite, it takes one that only waits, one with a little of everything, and
// one that only computes. Run time is what each tool reports for its packages, so
// it leaves out building; the median of the rounds is shown.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

var defaultSuites = []string{"../cmd/detent/internal/engine/testdata/traps ./waiting", ". database/sql", ". compress/flate"}

// A run is what came of one suite under one command.
type run struct {
	verdicts map[string]string // of top-level tests, by package and name
	seconds  float64
	peakMB   int // of a test process
}

func runSuite(dir string, command measure.Command) run {
	cmd := command.In(dir)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	r := run{verdicts: map[string]string{}, peakMB: measure.Watch(cmd).TestsMB} // a failed test is a result like any other
	for line := range bytes.Lines(stdout.Bytes()) {
		var e struct {
			Action, Package, Test string
			Elapsed               float64
		}
		measure.Check(json.Unmarshal(line, &e))
		switch {
		case e.Action != "pass" && e.Action != "fail" && e.Action != "skip":
		case e.Test == "":
			r.seconds += e.Elapsed
		case !strings.Contains(e.Test, "/"):
			r.verdicts[e.Package+"."+e.Test] = e.Action
		}
	}
	if len(r.verdicts) == 0 {
		log.Panicf("%v ran no test: %v\n%s", command, cmd.ProcessState, &stderr)
	}
	return r
}

func differences(stock, virtual run) (lines []string) {
	for _, test := range slices.Sorted(maps.Keys(stock.verdicts)) {
		if want, got := stock.verdicts[test], virtual.verdicts[test]; got != want {
			lines = append(lines, fmt.Sprintf("%s: go test says %q, -virtual %q", test, want, got))
		}
	}
	return lines
}

func main() {
	rounds := flag.Int("rounds", 3, "runs of each suite under each tool; the last one's verdicts count")
	defer measure.Setup()()
	suites := flag.Args()
	if len(suites) == 0 {
		suites = defaultSuites
	}
	fmt.Println("| Suite | Tests | Same verdict | `go test` | `-virtual` | Ratio | Peak MB of each |\n|---|--:|--:|--:|--:|--:|--:|")
	var differing []string
	for _, suite := range suites {
		dir, packages, _ := strings.Cut(suite, " ")
		const flags = "-json -count=1 -vet=off -p=1"
		var stock, virtual run
		var stockTimes, virtualTimes []float64
		for range max(*rounds, 1) {
			stock = runSuite(dir, measure.Words("go test %s %s", flags, packages))
			virtual = runSuite(dir, measure.Words("detent test -virtual %s %s", flags, packages))
			stockTimes, virtualTimes = append(stockTimes, stock.seconds), append(virtualTimes, virtual.seconds)
		}
		lines, before, after := differences(stock, virtual), measure.Median(stockTimes), measure.Median(virtualTimes)
		differing = append(differing, lines...)
		fmt.Printf("| %s | %d | %d | %.2f s | %.3f s | %.2f | %d, %d |\n",
			suite, len(stock.verdicts), len(stock.verdicts)-len(lines), before, after, before/after, stock.peakMB, virtual.peakMB)
	}
	fmt.Printf("\n%s\n", strings.Join(differing, "\n"))
}
