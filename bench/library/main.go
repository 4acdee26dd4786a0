// Library times each verb of the test kit beside what one would write without
// it, at a small size and a large one. Run it from the bench directory:
//
//	go run ./library                  every job
//	go run ./library Run timers       some of them
//
// A ratio is the row's time over that of the job's first row, which is detent's.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

var (
	rounds = flag.Int("rounds", 3, "how many times to measure each row; the median counts")
	limit  = flag.Duration("limit", 5*time.Second, "when to give up on a row")
	least  = flag.Duration("least", 50*time.Millisecond, "how long to repeat a short job for")
	one    = flag.Bool("one", false, "measure one row in this process; the arguments are JOB CONTENDER SIZE")
)

// A job is the same work, done in several ways.
type job struct {
	name       string
	sizes      []int
	contenders []contender
}

// A contender does a job of size n, and reports whether it got it right.
type contender struct {
	name string
	do   func(t *testing.T, n int) (right bool)
}

var (
	smallAndLarge = []int{10, 100_000}
	jobs          = slices.Concat(schedulerJobs, clockJobs, kitJobs)
)

func main() {
	log.SetFlags(0)
	testing.Init()
	flag.Parse()
	if *one {
		// A bubble needs a *testing.T, and only package testing can make one.
		all := func(_, _ string) (bool, error) { return true, nil }
		testing.Main(all, []testing.InternalTest{{Name: "Row", F: measureHere}}, nil, nil)
	}
	chosen := jobs
	if flag.NArg() > 0 {
		chosen = nil
		for _, name := range flag.Args() {
			chosen = append(chosen, find(name))
		}
	}
	fmt.Printf("%-12s %7s  %-28s %12s %9s %8s\n", "job", "size", "done with", "time", "ratio", "memory")
	for _, j := range chosen {
		for _, n := range j.sizes {
			j.compare(n)
		}
	}
}

func find(name string) job {
	var names []string
	for _, j := range jobs {
		if j.name == name {
			return j
		}
		names = append(names, j.name)
	}
	log.Fatalf("no job %q; there are %v", name, names)
	return job{}
}

// A row is the measurements of one contender at one size.
type row struct {
	took   []time.Duration // the limit, for one that was given up
	peakMB []uint64
	wrong  bool
}

// compare takes turns between the contenders, so that a change of load hits all alike.
func (j job) compare(n int) {
	rows := make([]row, len(j.contenders))
	for round := range *rounds {
		for i, c := range j.contenders {
			if round == 0 || rows[i].took[0] < time.Second { // for a slow one, once tells
				rows[i].measureApart(j.name, c.name, n)
			}
		}
	}
	for i, r := range rows {
		took, bound, memory, note := measure.Median(r.took), ">", "", ""
		if took < *limit {
			bound, memory = "", fmt.Sprint(measure.Median(r.peakMB), " MB")
		}
		if r.wrong {
			note = "  wrong"
		}
		ratio := fmt.Sprintf("%s%.2fx", bound, float64(took)/float64(measure.Median(rows[0].took)))
		fmt.Printf("%-12s %7d  %-28s %12s %9s %8s%s\n", j.name, n, j.contenders[i].name, bound+threeDigits(took), ratio, memory, note)
	}
}

func threeDigits(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// measureApart adds a measurement from a process of its own, which has its own
// peak of memory and can be given up.
func (r *row) measureApart(job, contender string, n int) {
	ctx, cancel := context.WithTimeout(context.Background(), *limit)
	defer cancel()
	out, err := exec.CommandContext(ctx, os.Args[0], "-one", "-least", least.String(), job, contender, strconv.Itoa(n)).CombinedOutput()
	if err != nil && ctx.Err() != nil {
		r.took = append(r.took, *limit)
		return
	}
	var (
		took   time.Duration
		peakMB uint64
		right  bool
	)
	if err == nil {
		_, err = fmt.Sscan(string(out), &took, &peakMB, &right)
	}
	if err != nil {
		log.Fatalf("%s with %s: %v\n%s", job, contender, err, out)
	}
	r.took, r.peakMB, r.wrong = append(r.took, took), append(r.peakMB, peakMB), r.wrong || !right
}

func measureHere(t *testing.T) {
	contenders := find(flag.Arg(0)).contenders
	i := slices.IndexFunc(contenders, func(c contender) bool { return c.name == flag.Arg(1) })
	n, err := strconv.Atoi(flag.Arg(2))
	if i < 0 || err != nil {
		t.Fatalf("no such row: %q", flag.Args())
	}
	right, times, start := true, 0, time.Now()
	for ; time.Since(start) < *least; times++ {
		right = contenders[i].do(t, n) && right
	}
	took := time.Since(start) / time.Duration(times)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Println(int64(took), memory.Sys>>20, right)
}
