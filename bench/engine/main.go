// Engine measures what the engine costs inside and outside bubbles, and whether
// one seed gives one schedule. Run it from the bench directory:
//
//	go run ./engine
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/build/buildtest"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

var (
	rounds = flag.Int("rounds", 7, "how many times to take each timing; the least counts")
	runs   = flag.Int("runs", 1000, "how many processes to compare the schedule of, for each test")
	tests  = flag.String("tests", "Base,Timers,ContextChildren,MapPtr9,Errgroup,HTTP20", "the TestDet traps to compare")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	stock, engine := binary("engine/testdata", build.EngineOff), binary("engine/testdata", build.EngineRequired)

	fmt.Println("| Outside a bubble | Stock (ns) | Engine (ns) | Ratio |\n|---|---|---|---|")
	for _, name := range []string{"JSON", "HTTP", "Pipeline", "LockedMap", "BareMutex", "BareAtomic"} {
		ns := least(func() float64 { return timing(stock, name) }, func() float64 { return timing(engine, name) })
		fmt.Printf("| %s | %.1f | %.1f | %.2f |\n", name, ns[0], ns[1], ns[1]/ns[0])
	}

	fmt.Println("\n| A switch, in ns, among | 10 goroutines | 10,000 | 100,000 | 10,000 over 10 | Peak memory (MB) |\n|---|---|---|---|---|---|")
	for _, row := range []struct {
		name string
		b    *build.Binary
		seed string
	}{{"Stock bubble", stock, "0"}, {"Seed 0", engine, "0"}, {"Seed 1 (POS)", engine, "1"}, {"Seed 3 (PCT)", engine, "3"}} {
		among := func(goroutines string) func() float64 {
			return func() float64 { return timing(row.b, "Switch", "G="+goroutines, wire.SeedVar+"="+row.seed) }
		}
		ns := least(among("10"), among("10000"), among("100000"))
		_, peakMB := run(row.b, "TestSwitch", "GOMAXPROCS=1", "G=100000", wire.SeedVar+"="+row.seed)
		fmt.Printf("| %s | %.0f | %.0f | %.0f | %.2f | %d |\n", row.name, ns[0], ns[1], ns[2], ns[1]/ns[0], peakMB)
	}

	fmt.Println("\n| One seed | Processes | With the first one's hash | Escaped |\n|---|---|---|---|")
	traps := binary("../cmd/detent/internal/engine/testdata/traps", build.EngineRequired)
	for name := range strings.SplitSeq(*tests, ",") {
		same, escaped := repeat(traps, "TestDet"+name)
		fmt.Printf("| %s | %d | %d | %d |\n", name, *runs, same, escaped)
	}
}

func binary(dir string, mode build.EngineMode) *build.Binary {
	return measure.Must(buildtest.Binary(build.Options{Dir: dir, Engine: mode, Flags: []string{"-vet=off"}}))
}

func run(b *build.Binary, test string, env ...string) (output string, peakMB int) {
	cmd := exec.Command(b.Path, "-test.run=^"+test+"$")
	cmd.Env = append(os.Environ(), env...)
	output = string(measure.Must(cmd.Output()))
	return output, measure.LargestMB(cmd.ProcessState)
}

func timing(b *build.Binary, name string, env ...string) float64 {
	output, _ := run(b, "Test"+name, append(env, "GOMAXPROCS=1")...)
	return measure.Must(strconv.ParseFloat(strings.Fields(output)[0], 64))
}

// least takes the timings in turn, round after round, and returns the least of each.
func least(timings ...func() float64) []float64 {
	best := slices.Repeat([]float64{1e18}, len(timings))
	for range *rounds {
		for i, take := range timings {
			best[i] = min(best[i], take())
		}
	}
	return best
}

// repeat runs one seed in many processes, which differ in cores, in collections,
// and in how many other seeds they run first.
func repeat(b *build.Binary, test string) (same, escaped int) {
	const seed = 11
	dir := measure.Must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	var first uint64
	for i := range *runs {
		earlier := i % 5
		plan := wire.Plan{
			Test: test, Forcing: choose.Forcing{Seed: uint64(seed - earlier), Vary: choose.Everything},
			Stride: 1, Runs: 1 + earlier, ReportFile: filepath.Join(dir, "report"),
		}
		path := filepath.Join(dir, "plan")
		measure.Check(os.WriteFile(path, plan.Encode(), 0o600))
		run(b, test, wire.PlanVar+"="+path, "GOMAXPROCS="+[]string{"1", "2", "8"}[i%3], "GOGC="+[]string{"100", "5"}[i%2])
		report := measure.Must(wire.DecodeReport(measure.Must(os.ReadFile(plan.ReportFile))))
		if i == 0 {
			first = report.Hash
		}
		if len(report.Escapes) > 0 {
			escaped++
		}
		if report.Seed == seed && report.Hash == first {
			same++
		}
	}
	return same, escaped
}
