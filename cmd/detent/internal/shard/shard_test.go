package shard

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAssignProperties(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		total, timings := 1+rng.IntN(8), Timings{}
		var units []Unit
		var longest time.Duration
		for i := range 1 + rng.IntN(60) {
			u := Unit{fmt.Sprint("p", rng.IntN(4)), fmt.Sprint("Test", i)}
			units, timings[u] = append(units, u), time.Duration(1+rng.IntN(1<<rng.IntN(14)))*time.Millisecond
			longest = max(longest, timings[u])
		}

		assigned := Assign(units, total, timings)
		loads := make([]time.Duration, total)
		for _, u := range units {
			loads[assigned[u]-1] += timings[u]
		}
		if spread := slices.Max(loads) - slices.Min(loads); spread > longest {
			t.Errorf("seed %d: shards differ by %v, more than the longest test's %v", seed, spread, longest)
		}
		rng.Shuffle(len(units), func(i, j int) { units[i], units[j] = units[j], units[i] })
		if !maps.Equal(assigned, Assign(units, total, timings)) {
			t.Errorf("seed %d: the order of the tests changes their shards", seed)
		}

		hashed := Assign(units, total, nil)
		for u, index := range Assign(units[1:], total, nil) {
			if index != hashed[u] || index < 1 || index > total {
				t.Errorf("seed %d: without timings, a new test moves %v from %d to %d", seed, u, index, hashed[u])
			}
		}
	}
}

func TestAuto(t *testing.T) {
	for _, tc := range []struct{ env, flag, want string }{
		{"CI_NODE_INDEX=4 CI_NODE_TOTAL=4", "auto", "4/4"},
		{"CIRCLE_NODE_INDEX=0 CIRCLE_NODE_TOTAL=4", "auto", "1/4"},
		{"CIRCLE_NODE_INDEX=4 CIRCLE_NODE_TOTAL=4", "auto", "out of range"},
		{"BUILDKITE_PARALLEL_JOB=3 BUILDKITE_PARALLEL_JOB_COUNT=4", "auto", "4/4"},
		{"SYSTEM_JOBPOSITIONINPHASE=1 SYSTEM_TOTALJOBSINPHASE=1", "auto", "1/1"},
		{"SYSTEM_JOBPOSITIONINPHASE=1 SYSTEM_TOTALJOBSINPHASE=1 TEST_SHARD_INDEX=1 TEST_TOTAL_SHARDS=3", "auto", "2/3"},
		{"JOB_COMPLETION_INDEX=0", "auto/5", "1/5"},
		{"JOB_COMPLETION_INDEX=0", "auto", "give it as -shard auto/N"},
		{"CI_NODE_INDEX=one CI_NODE_TOTAL=4", "auto", "out of range"},
	} {
		t.Run(tc.env, func(t *testing.T) {
			t.Setenv("TEST_SHARD_STATUS_FILE", "")
			for _, system := range systems {
				t.Setenv(system.index, "")
			}
			for pair := range strings.FieldsSeq(tc.env) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			var s Shard
			err := s.Set(tc.flag)
			if got := fmt.Sprint(s, err); !strings.Contains(got, tc.want) {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestTimingsAsPeopleSaveThem(t *testing.T) {
	want := Timings{{"a/b", "TestA"}: 1500 * time.Millisecond}
	for text, problem := range map[string]string{
		"version 1\na/b TestA 1.5\n":                    "",
		"\ufeffVersion 1\r\n\r\n a/b\tTestA\t1.5s \r\n": "",
		"# note\ra/b TestA 1.5":                         "",
		"version 2\n":                                   `:1: format "2" needs a newer detent`,
		"\n<<<<<<< HEAD\n":                              ":2: want a package, a test and its seconds",
		"a/b TestA 1,5":                                 `:1: want seconds, such as 1.5, not "1,5"`,
		"a/b TestA NaN":                                 ":1: want seconds",
	} {
		path := filepath.Join(t.TempDir(), TimingsFile)
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		got, err := ReadTimings(path)
		if problem == "" && !maps.Equal(got, want) || problem != "" && !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func FuzzTimings(f *testing.F) {
	f.Add("version 1\na TestA 0.123\na TestA/x 1234.5\n")
	f.Fuzz(func(t *testing.T, text string) {
		timings, err := parseTimings(text)
		if err != nil {
			return
		}
		again, err := parseTimings(string(timings.Encode()))
		if err != nil || len(again) != len(timings) {
			t.Errorf("%v was written and read as %v, %v", timings, again, err)
		}
	})
}
