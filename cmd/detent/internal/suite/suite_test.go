package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/spool"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// TestSchedulerProperties runs random jobs that only sleep, on a bubble's clock.
func TestSchedulerProperties(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			slots := 2 + rng.IntN(4)
			groups := []config.Group{{Name: "one", Limit: 1}, {Name: "two", Limit: 2}}
			var jobs []*job
			for i := range 1 + rng.IntN(40) {
				p := &pkg{target: &build.Target{}, isolate: true}
				p.groups = slices.DeleteFunc(slices.Clone(groups), func(config.Group) bool { return rng.IntN(4) > 0 })
				jobs = append(jobs, &job{pkg: p, tests: []string{fmt.Sprint("Test", i)}, expectedDuration: time.Duration(1+rng.IntN(100)) * time.Second})
			}

			var mu sync.Mutex
			started, busy := make(map[*job][]time.Time), make(map[string]int)
			occupy := func(j *job, change int) {
				mu.Lock()
				defer mu.Unlock()
				if change > 0 {
					started[j] = append(started[j], time.Now())
				}
				for _, g := range append(j.groups(), config.Group{Name: "slots", Limit: slots}) {
					if busy[g.Name] += change; busy[g.Name] > g.Limit {
						t.Errorf("seed %d: %d jobs run in %s", seed, busy[g.Name], g.Name)
					}
				}
			}
			s := newScheduler(slots, false, new(launch.Limiter))
			s.add(jobs)
			s.noMore()
			s.run(t.Context(), func(j *job, _ func(*testproc.Process)) []*job {
				occupy(j, 1)
				time.Sleep(j.expectedDuration)
				occupy(j, -1)
				return nil
			})

			for _, j := range jobs {
				if len(started[j]) != 1 {
					t.Fatalf("seed %d: %s ran %d times", seed, j.tests, len(started[j]))
				}
			}
			for _, long := range jobs {
				for _, short := range jobs {
					if len(long.groups()) == 0 && long.expectedDuration > short.expectedDuration && started[short][0].Before(started[long][0]) {
						t.Errorf("seed %d: a job of %v started before a free one of %v", seed, short.expectedDuration, long.expectedDuration)
					}
				}
			}
		})
	}
}

func TestKeptOutputIsBoundedAndEveryCutIsMarked(t *testing.T) {
	var output spool.Clip
	output.Add(strings.Repeat("line\n", 400))
	var used outputBudget
	sizes := make(map[int]bool)
	for range 100_000 {
		text := used.truncateToBudget(&output, true)
		if sizes[len(text)] = true; text != output.String() && !strings.Contains(text, "[detent cut ") {
			t.Fatalf("cut without a mark: %q", text)
		}
	}
	if used > 2*fullOutputLimit+2*truncatedOutputSize || len(sizes) != 3 {
		t.Errorf("kept %d bytes, in pieces of %v", used, sizes)
	}
}
