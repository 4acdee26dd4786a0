// Explore times detent explore beside a -count loop and stress, and counts the
// processes that detent diagnose takes to find a polluter. Run it from the
// bench directory:
//
//	go run ./explore
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

var (
	rounds = flag.Int("rounds", 5, "how many times to run each command; the median counts")
	runs   = flag.Int("runs", 200_000, "how many runs of the test to time")
)

const account = `package m

import (
	"sync"
	"testing"
	"testing/synctest"
)

type account struct {
	mu      sync.Mutex
	balance int
}

func (a *account) get() int  { a.mu.Lock(); defer a.mu.Unlock(); return a.balance }
func (a *account) add(n int) { a.mu.Lock(); defer a.mu.Unlock(); a.balance += n }

func TestPlain(t *testing.T) {
	var a account
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() { a.add(1) })
	}
	wg.Wait()
	if got := a.get(); got != 2 {
		t.Errorf("balance = %d, want 2", got)
	}
}

func TestBubbled(t *testing.T) { synctest.Test(t, TestPlain) }
`

func main() {
	defer measure.Setup()()
	write("go.mod", "module example.com/m\n\ngo 1.27\n")
	throughput()
	polluter()
}

// throughput times whole commands, so each pays for its own check of the build.
func throughput() {
	write("m_test.go", account)
	run("go", "test", "-c", "-o", "m.test")
	if out := run("detent", "explore", "-run", "TestBubbled", "-schedules", strconv.Itoa(*runs), "-json"); !bytes.Contains(out, fmt.Appendf(nil, `"schedules":%d,`, *runs)) {
		log.Panicf("explore did not make %d runs:\n%s", *runs, out)
	}
	race := func(runs, rounds int, peer string) {
		commands := []measure.Command{measure.Words(peer, runs), measure.Words("detent explore -run TestBubbled -schedules %d", runs)}
		measure.Race{Title: fmt.Sprint(runs, " runs"), Dir: measure.Work, Commands: commands, Rounds: rounds, NoWarmUp: rounds == 1}.Run()
	}
	race(*runs, *rounds, "go test -run TestBubbled -count %d")
	race(*runs/10, 1, "stress -count %d ./m.test -test.run=TestBubbled")
}

// polluter hides one among 1,000 tests. A parallel victim cannot be run between
// the others, so its polluter has to be found by bisection.
func polluter() {
	for _, victim := range []struct{ name, prelude string }{{"serial", ""}, {"parallel", "t.Parallel();"}} {
		var source strings.Builder
		fmt.Fprintf(&source, "package m\nimport \"testing\"\nvar dirty bool\nfunc TestVictim(t *testing.T) { %s if dirty { t.Error(\"dirty\") } }\n", victim.prelude)
		for i := 1; i < 1000; i++ {
			fmt.Fprintf(&source, "func Test%03d(*testing.T) { dirty = dirty || %t }\n", i, i == 613)
		}
		write("m_test.go", source.String())
		out := run("detent", "diagnose", "-run", "TestVictim")
		if !bytes.Contains(out, []byte("Test613")) {
			log.Panicf("the polluter was not found:\n%s", out)
		}
		fmt.Printf("a %s victim's polluter among 1,000 tests: %s\n", victim.name, regexp.MustCompile(`\d+ processes.*`).Find(out))
	}
}

// run returns a command's output. Only diagnose is expected to fail.
func run(name string, args ...string) []byte {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = measure.Work, os.Stderr
	out, err := cmd.Output()
	if err != nil && args[0] != "diagnose" {
		log.Panicf("%s: %v\n%s", cmd, err, out)
	}
	return out
}

func write(name, text string) { measure.Write(filepath.Join(measure.Work, name), text) }
