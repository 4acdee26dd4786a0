// Lint times detent lint beside go vet on all the packages of a module: with an
// empty build cache, and again with nothing changed. From the bench directory:
//
//	go run ./lint                      detent's own module
//	go run ./lint MODULE-DIRECTORY...     others, whose dependencies are downloaded
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

var tools = []measure.Command{measure.Words("go vet ./..."), measure.Words("detent lint ./...")}

func main() {
	defer measure.Setup()()
	dirs := flag.Args()
	if len(dirs) == 0 {
		dirs = []string{".."}
	}
	for _, dir := range dirs {
		caches := measure.Must(os.MkdirTemp(measure.Work, "caches"))
		race(dir, caches, "cold", 1)
		race(dir, caches, "warm", 11)
	}
}

// race takes turns between the tools, each with a cache of its own, and prints their medians.
// Nearly all the work is done by their children, whose processor time measure.Race does not see.
func race(dir, caches, title string, rounds int) {
	wall, cpu := make([][]time.Duration, len(tools)), make([][]time.Duration, len(tools))
	peakMB := make([]int, len(tools))
	for range rounds {
		for i, tool := range tools {
			cmd := tool.In(dir)
			cmd.Env = append(cmd.Environ(), "GOCACHE="+filepath.Join(caches, tool[0]))
			start := time.Now()
			if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() > 1 {
				measure.Check(fmt.Errorf("%v: %w\n%s", tool, err, out))
			}
			wall[i] = append(wall[i], time.Since(start))
			cpu[i] = append(cpu[i], cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
			peakMB[i] = max(peakMB[i], measure.LargestMB(cmd.ProcessState))
		}
	}
	compare := func(took [][]time.Duration) string {
		vet, lint := measure.Median(took[0]).Seconds(), measure.Median(took[1]).Seconds()
		return fmt.Sprintf("go vet %.2fs, detent lint %.2fs, ratio %.2f", vet, lint, lint/vet)
	}
	fmt.Printf("%s %s: %s; processor time: %s; largest process: %d MB, %d MB\n",
		filepath.Base(measure.Must(filepath.Abs(dir))), title, compare(wall), compare(cpu), peakMB[0], peakMB[1])
}
