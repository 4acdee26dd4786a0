package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

const dozen = `container/heap container/list container/ring encoding/base32 encoding/base64 encoding/csv
	encoding/hex errors html path unicode/utf8 unicode/utf16`

// peers returns go test, gotestsum and detent test with the same arguments.
func peers(args string) []measure.Command {
	return []measure.Command{measure.Words("go test %s", args), measure.Words("gotestsum -- %s", args), measure.Words("detent test %s", args)}
}

func standard() {
	measure.Race{Title: "a dozen small standard packages", Dir: measure.Work, Commands: peers("-count=1 " + dozen), Rounds: *rounds}.Run()
	measure.Race{Title: "one package of 10 tests", Dir: measure.Module("small", 1, 10, measure.Empty), Commands: peers("-count=1 ./..."), Rounds: *rounds}.Run()
}

func cached() {
	measure.Race{Title: "a dozen small standard packages", Dir: measure.Work, Commands: peers(dozen), Rounds: 3 * *rounds}.Run()
	measure.Race{Title: "one package of 10 tests", Dir: measure.Module("small", 1, 10, measure.Empty), Commands: peers("./..."), Rounds: 3 * *rounds}.Run()
}

func edited() {
	for _, packages := range []int{1, 20} {
		dir := measure.Module(fmt.Sprint("edited", packages), packages, 10, measure.Empty)
		edit := func() {
			text := fmt.Appendf(nil, "package p\n\nvar V = %d\n\nfunc init() { V++ }\n", time.Now().UnixNano())
			measure.Check(os.WriteFile(filepath.Join(dir, "p0", "p.go"), text, 0o666))
		}
		measure.Race{Title: fmt.Sprintf("one of %d packages edited", packages), Dir: dir, Commands: peers("./..."), Rounds: 2 * *rounds, Before: edit}.Run()
	}
}

// raceWithout runs the race with the caches that the variables name empty before each command.
func raceWithout(r measure.Race, caches ...string) {
	for _, name := range caches {
		defer os.Setenv(name, os.Getenv(name))
	}
	r.Before = func() {
		for _, name := range caches {
			measure.Check(os.Setenv(name, measure.Must(os.MkdirTemp(measure.Work, "cache"))))
		}
	}
	r.Run()
}

func first() {
	raceWithout(measure.Race{Title: "Go's cache warm, detent's empty", Dir: measure.Work, Commands: peers("-count=1 " + dozen), Rounds: *rounds}, "DETENT_CACHE")
}

func cold() {
	dir := measure.Module("cold", 4, 10, measure.Empty)
	raceWithout(measure.Race{Title: "both caches empty", Dir: dir, Commands: peers("./..."), Rounds: min(*rounds, 3), NoWarmUp: true}, "GOCACHE", "DETENT_CACHE")
}

// overhead compares -isolate with a bare loop that starts the same processes.
func overhead() {
	const tests = 500
	dir := measure.Module("overhead", 1, tests, measure.Empty)
	measure.Words("go test -c -ldflags=-s -o bare.test ./p0").MustRun(dir)
	isolated := func(run string) time.Duration {
		return measure.Words("detent test -count=1 -isolate -p 1 -run %s ./p0", run).Time(dir).Took
	}
	isolated("^Test0$")
	var bare, own []time.Duration
	for range *rounds {
		start := time.Now()
		for t := range tests {
			measure.Words("./bare.test -test.v=test2json -test.timeout=10m -test.run=^Test%d$", t).MustRun(dir)
		}
		bare = append(bare, time.Since(start)/tests)
		own = append(own, (isolated(".")-isolated("^Test0$"))/(tests-1))
	}
	b, o := measure.Median(bare), measure.Median(own)
	fmt.Printf("  a bare process %v, an isolated test %v: %v of detent's own\n", b, o, o-b)
}

// shards times a suite in which a few tests take most of the time.
func shards() {
	dir := measure.Module("uneven", 3, 20, func(test int) string {
		return fmt.Sprintf("time.Sleep(%d*time.Millisecond)", 4000/(1+test*37%60))
	})
	run := func(flags string) float64 {
		return measure.Words("detent test -count=1 -p 1 %s ./...", flags).Time(dir).Took.Seconds()
	}
	measure.Words("detent test -run ^$ ./...").MustRun(dir)
	whole := run("-update-timings")
	fmt.Printf("  the whole %.2fs; shards:", whole)
	for i := 1; i <= 4; i++ {
		fmt.Printf(" %.1f%%", 100*run(fmt.Sprintf("-shard %d/4", i))/whole)
	}
	fmt.Println()
	measure.Words("detent report").MustRun(dir)
}

func many() {
	for _, tests := range []int{1000, 10_000, 100_000} {
		dir := measure.Module(fmt.Sprint("many", tests), 1, tests, measure.Empty)
		commands := append(peers("-count=1 ./..."), measure.Words("detent test -count=1 -json -junitfile junit.xml ./..."))
		measure.Race{Title: fmt.Sprintf("%d tests in one package", tests), Dir: dir, Commands: commands, Rounds: min(*rounds, 3)}.Run()
	}
}

func subtests() {
	dir := measure.Module("subtests", 1, 1, func(int) string { return `for range 100_000 { t.Run("", func(*testing.T) {}) }` })
	// No runner that hears of each test can beat the bare binary, reporting to nobody.
	measure.Words("go test -c -ldflags=-s -o bare.test ./p0").MustRun(dir)
	commands := append(peers("-count=1 ./..."), measure.Words("./bare.test -test.v=test2json"))
	measure.Race{Title: "100000 subtests", Dir: dir, Commands: commands, Rounds: *rounds}.Run()
}

func loud() {
	dir := measure.Module("loud", 1, 1, func(int) string {
		return `b := make([]byte, 1<<20); for i := range b { b[i] = "x\n"[i%128/127] }; for range 1<<10 { os.Stdout.Write(b) }; t.Fail()`
	})
	commands := []measure.Command{measure.Words("go test ./..."), measure.Words("detent test -junitfile junit.xml ./..."), measure.Words("detent test -v ./..."), measure.Words("detent test -json ./...")}
	measure.Words("detent test -run ^$ ./...").MustRun(dir)
	measure.Race{Title: "a test that prints 1 GB and fails", Dir: dir, Commands: commands, Rounds: 1, NoWarmUp: true}.Run()
}

func repo() {
	for _, c := range peers("-run ^$ " + *pattern) {
		c.Time(*repoDir)
	}
	commands := append(peers("-count=1 "+*pattern), measure.Words("detent test -isolate -private-network -count=1 %s", *pattern))
	measure.Race{Title: *repoDir, Dir: *repoDir, Commands: commands, Rounds: *rounds, NoWarmUp: true}.Run()
}
