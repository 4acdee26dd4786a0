package history

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/results"
)

const year = 365 * 24 * time.Hour

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// run returns the run at the given hour. A verdict is a name, with ! before it for a failure.
func run(hour int, code string, verdicts ...string) *results.Run {
	p := &results.Package{Path: "m", Code: code}
	for _, v := range verdicts {
		t := &results.Test{Name: v, Status: results.Passed, Wall: results.Seconds(len(v))}
		if name, failed := strings.CutPrefix(v, "!"); failed {
			t = &results.Test{Name: name, Status: results.Failed, Failure: &results.Failure{Output: fmt.Sprint("at ", hour)}}
			p.Status = results.Failed
		}
		p.Tests = append(p.Tests, t)
	}
	return &results.Run{Started: epoch.Add(time.Duration(hour) * time.Hour), Packages: []*results.Package{p}}
}

func add(t *testing.T, s Store, runs ...*results.Run) {
	t.Helper()
	if err := s.Add(runs...); err != nil {
		t.Fatal(err)
	}
}

func summarize(t *testing.T, s Store, window time.Duration) *Summary {
	t.Helper()
	summary, err := s.Summarize(window)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func sampleRuns() []*results.Run {
	cached, interrupted := run(6, "c", "A"), run(7, "b", "!Long")
	cached.Packages[0].Cached, interrupted.Interrupted = true, true
	return []*results.Run{
		run(1, "a", "A", "Long"), run(2, "a", "Long", "!A"), run(3, "b", "A", "!A", "A", "Long"),
		run(4, "c", "!A"), run(5, "", "Long", "!Long"), cached, interrupted,
	}
}

func checkSampleSummary(t *testing.T, s Store) {
	t.Helper()
	actual := summarize(t, s, year)
	var outcomes []Outcome
	for _, r := range actual.Runs {
		outcomes = append(outcomes, r.Outcome)
	}
	expected := []Outcome{Passed, Flaked, Flaked, Failed, Failed}
	if !slices.Equal(outcomes, expected) || actual.Tests != 2 || len(actual.Flaky) != 1 {
		t.Fatalf("got %+v", actual)
	}
	if a := actual.Flaky[0]; a.Name != "A" || a.Flakes != 2 || a.Runs != 5 || a.LastFailureMessage != "at 3" || !slices.Equal(a.Recent, expected[:4]) {
		t.Errorf("got %+v", a)
	}
	if slowest := actual.Slowest[0]; slowest.Name != "Long" || slowest.Mean != 4*time.Second {
		t.Errorf("got %+v", slowest)
	}
}

func TestOnlyMixedVerdictsOnOneCodeAreFlakes(t *testing.T) {
	s := Open(t.TempDir(), nil)
	add(t, s, sampleRuns()...)
	add(t, s, sampleRuns()[:2]...) // again
	checkSampleSummary(t, s)
	if recent := summarize(t, s, time.Hour); len(recent.Runs) != 2 || len(recent.Flaky) != 0 {
		t.Errorf("in the last hour: %+v", recent)
	}
}

// testdata/format1.db holds story(). Every later release must read it.
func TestFormat1(t *testing.T) {
	s := Store{path: "testdata/format1.db"}
	checkSampleSummary(t, s)
	if findings, err := s.Findings(); err != nil || len(findings) != 1 || findings[0].Steps[0].What != "chan send" {
		t.Errorf("got %+v, %v", findings, err)
	}
}

func TestAddRejectsNewerFormat(t *testing.T) {
	s := Open(t.TempDir(), nil)
	if err := s.transact(true, func(tx *bolt.Tx) error { return tx.Bucket(bucketMeta).Put(keyVersion, []byte("2")) }); err != nil {
		t.Fatal(err)
	}
	if err := s.Add(sampleRuns()...); err == nil || !strings.Contains(err.Error(), "format 2 needs a newer detent") {
		t.Errorf("got %v", err)
	}
}

func TestTruncatedFileIsReportedAsDamaged(t *testing.T) {
	s := Open(t.TempDir(), nil)
	add(t, s, sampleRuns()...)
	if err := os.Truncate(s.path, int64(2*os.Getpagesize())); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Summarize(year); err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("got %v", err)
	}
}

func TestAddPrunesOldestRuns(t *testing.T) {
	s := Open(t.TempDir(), nil)
	s.maxRuns = 10
	for hour := range 14 {
		add(t, s, run(hour, "a", "Always", "Only"+strconv.Itoa(hour)))
	}
	if actual := summarize(t, s, year); len(actual.Runs) != 10 || actual.Tests != 11 || !actual.Runs[0].Started.Equal(epoch.Add(4*time.Hour)) {
		t.Errorf("got %d runs of %d tests from %v", len(actual.Runs), actual.Tests, actual.Runs[0].Started)
	}
}

func TestFindingsKeepTheirDiagnosisUntilDropped(t *testing.T) {
	s := Open(t.TempDir(), nil)
	for _, f := range []Finding{{Test: "A", Token: "a", Cause: "race"}, {Test: "A", Token: "a"}, {Test: "B", Token: "b"}} {
		if err := s.AddFinding(f); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.DropFinding("b"); err != nil {
		t.Fatal(err)
	}
	if actual, err := s.Findings(); err != nil || len(actual) != 1 || actual[0].Cause != "race" {
		t.Errorf("got %+v, %v", actual, err)
	}
}

// Writers in several processes are killed at any moment. All that they saw saved must be there.
func TestParallelWritersSurviveBeingKilled(t *testing.T) {
	if dir, first, ok := strings.Cut(os.Getenv("HISTORY_WRITER"), "\n"); ok {
		for hour, _ := strconv.Atoi(first); ; hour++ {
			add(t, Open(dir, nil), run(hour, "a", "A"))
			fmt.Println(hour)
			time.Sleep(time.Duration(hour%3) * time.Millisecond) // leaves the lock to the others now and then
		}
	}
	dir := t.TempDir()
	saved := make(chan []string)
	const writers = 6
	for i := range writers {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), fmt.Sprintf("HISTORY_WRITER=%s\n%d", dir, i*1000))
		out, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		go func() {
			var hours []string
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if hours = append(hours, lines.Text()); len(hours) == 1+i {
					_ = cmd.Process.Kill()
				}
			}
			_ = cmd.Wait()
			saved <- hours
		}()
	}
	var hours []string
	for range writers {
		hours = append(hours, <-saved...)
	}
	runs := summarize(t, Open(dir, nil), 100*year).Runs
	for _, hour := range hours {
		if !slices.ContainsFunc(runs, func(r Run) bool { return fmt.Sprint(r.Started.Sub(epoch).Hours()) == hour }) {
			t.Errorf("the run at hour %s is lost", hour)
		}
	}
}

func TestSummarizeMatchesNaiveCount(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	type key struct{ test, code string }
	passes, failures := map[key]int{}, map[key]int{}
	var runs []*results.Run
	for hour := range 200 {
		code, verdicts := strconv.Itoa(r.IntN(60)), []string{}
		for range r.IntN(12) {
			name := strconv.Itoa(r.IntN(8))
			if r.IntN(6) == 0 {
				failures[key{name, code}]++
				name = "!" + name
			} else {
				passes[key{name, code}]++
			}
			verdicts = append(verdicts, name)
		}
		runs = append(runs, run(hour, code, verdicts...))
	}
	s := Open(t.TempDir(), nil)
	add(t, s, runs...)
	flaky := summarize(t, s, year).Flaky
	if len(flaky) != 8 {
		t.Fatalf("%d flaky tests, expected 8", len(flaky))
	}
	for _, actual := range flaky {
		flakes, total := 0, 0
		for k, n := range passes {
			if k.test == actual.Name {
				flakes, total = flakes+failures[k], total+n+failures[k]
			}
		}
		if actual.Flakes != flakes || actual.Runs != total {
			t.Errorf("%s: %d of %d, expected %d of %d", actual.Name, actual.Flakes, actual.Runs, flakes, total)
		}
	}
}

func TestOddsAndIntervals(t *testing.T) {
	low, high := Interval(1, 10)
	_, noneSeen := Interval(0, 100)
	for _, c := range [][2]float64{
		{Odds(slices.Repeat([]float64{0.001}, 500)), 0.606}, {Odds(slices.Repeat([]float64{0.001}, 2000)), 0.135},
		{low, 0.018}, {high, 0.404}, {noneSeen, 0.037},
	} {
		if math.Abs(c[0]-c[1]) > 0.0005 {
			t.Errorf("got %.4f, expected %.3f", c[0], c[1])
		}
	}
}

func TestOnlyRejectedContentsCountAsDamage(t *testing.T) {
	s := Open(t.TempDir(), nil)
	for _, cause := range []error{syscall.ENOLCK, syscall.ENOMEM, errors.New("mmap error: no such device")} {
		if err := s.explainOpenError(cause); !errors.Is(err, cause) || strings.Contains(err.Error(), "remove") {
			t.Errorf("for %q, the error is %q", cause, err)
		}
	}
	for _, size := range []int{10, 1 << 16} {
		if err := os.WriteFile(s.path, bytes.Repeat([]byte("x"), size), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Findings(); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("for %d bytes of garbage, the error is %v", size, err)
		}
	}
}

func TestAddFindingRedactsSecrets(t *testing.T) {
	s := Open(t.TempDir(), redact.New([]string{"API_TOKEN=hunter22"}, nil))
	const secret = "hunter22"
	err := s.AddFinding(Finding{Test: "A/" + secret, Failure: secret, Turns: []string{secret}, Steps: []Step{{What: secret}}, Culprits: []string{secret}})
	data, _ := os.ReadFile(s.path)
	if err != nil || bytes.Contains(data, []byte(secret)) || !bytes.Contains(data, []byte("[secret API_TOKEN]")) {
		t.Errorf("the store has the secret or lacks its placeholder (error %v)", err)
	}
}
