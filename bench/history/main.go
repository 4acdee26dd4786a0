// History times detent report on histories of 10 to 10,000,000 verdicts. From the bench directory:
//
//	go run ./history
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/results"
)

var keep = flag.String("keep", "", "build the projects in this `directory`, and leave them")

func main() {
	defer measure.Setup()()
	for _, s := range []size{{1, 10}, {100, 1000}, {1000, 1000}, {1000, 10_000}} {
		dir := filepath.Join(cmp.Or(*keep, measure.Work), fmt.Sprintf("%dx%d", s.runs, s.tests))
		measure.Race{
			Title: s.fill(dir), Dir: dir, Rounds: 5,
			Commands: []measure.Command{measure.Words("detent report"), measure.Words("detent report -html report.html")},
		}.Run()
	}
}

type size struct{ runs, tests int }

const testsInAPackage = 50

// fill makes a project with a history of this size, and describes it.
func (s size) fill(dir string) string {
	state := filepath.Join(dir, ".detent")
	measure.Write(filepath.Join(dir, "go.mod"), "module example.com/m\n")
	measure.Check(os.MkdirAll(state, 0o777))
	r, first := rand.New(rand.NewPCG(1, 1)), time.Now().Add(-20*24*time.Hour)
	var run *results.Run
	var adds []time.Duration
	for i := range s.runs {
		run = s.makeRun(r, i, first.Add(19*24*time.Hour/time.Duration(s.runs)*time.Duration(i)))
		start := time.Now()
		measure.Check(history.Open(state, nil).Add(run))
		adds = append(adds, time.Since(start))
	}
	measure.Check(run.Save(filepath.Join(state, results.DirName), nil))
	stored := measure.Must(os.Stat(filepath.Join(state, history.FileName))).Size()
	return fmt.Sprintf("%d runs of %d tests: %d MB on disk; adding a run takes %v",
		s.runs, s.tests, stored>>20, measure.Median(adds).Round(100*time.Microsecond))
}

// makeRun returns a run in which one test in 500 flakes 1% of the time. The code changes every fifth run.
func (s size) makeRun(r *rand.Rand, number int, started time.Time) *results.Run {
	run := &results.Run{Started: started, Elapsed: results.Seconds(60 + 10*r.Float64())}
	var p *results.Package
	for i := range s.tests {
		if i%testsInAPackage == 0 {
			p = &results.Package{Path: fmt.Sprint("example.com/m/p", len(run.Packages)), Code: fmt.Sprintf("%032x", number/5), Status: results.Passed}
			run.Packages = append(run.Packages, p)
		}
		t := &results.Test{Name: fmt.Sprint("TestSomethingOfUsualLength", i), Status: results.Passed, Wall: results.Seconds(float64(i%997) * r.Float64() / 1000)}
		if i%500 == 0 && r.IntN(100) == 0 {
			t.Status, p.Status, t.Failure = results.Failed, results.Failed, &results.Failure{Output: "    some_test.go:12: got 1, want 2\n"}
		}
		p.Tests = append(p.Tests, t)
	}
	return run
}
