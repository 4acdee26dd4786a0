// Runner times detent test beside go test and gotestsum, and checks that they
// agree. Run it from the bench directory:
//
//	go run ./runner                      the built-in suites
//	go run ./runner edited cached        some of them
//	go run ./runner -dir ../x repo       a checked-out module, with and without -isolate
//	go run ./runner -dir ../x parity     its verdicts and coverage against go test's
//	go run ./runner parity               the same for thirty standard packages
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

var (
	rounds  = flag.Int("rounds", 7, "how many times to run each command; the median counts")
	repoDir = flag.String("dir", "", "the module for repo and parity")
	pattern = flag.String("packages", "./...", "the packages of that module, and any flags")
)

var suites = map[string]func(){
	"standard": standard, "cached": cached, "edited": edited, "first": first, "cold": cold, "overhead": overhead,
	"shards": shards, "many": many, "subtests": subtests, "loud": loud, "repo": repo, "parity": parity,
}

func main() {
	defer measure.Setup()()
	names := flag.Args()
	if len(names) == 0 {
		names = strings.Fields("standard cached edited first cold overhead shards many subtests loud")
	}
	measure.Check(os.Setenv("DETENT_CACHE", filepath.Join(measure.Work, "cache")))
	for _, name := range names {
		if suites[name] == nil {
			log.Panicf("no suite %q; there are %v", name, slices.Sorted(maps.Keys(suites)))
		}
		fmt.Printf("\n## %s\n", name)
		suites[name]()
	}
}
