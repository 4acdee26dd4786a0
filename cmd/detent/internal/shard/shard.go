// Package shard divides tests among machines.
package shard

import (
	"cmp"
	"container/heap"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxShards = 100_000

// A Shard is one part of a run. The zero value is the whole. It is a [flag.Value].
type Shard struct {
	Index int `json:"index"` // from 1
	Total int `json:"total"`
	// Source names the variables that "auto" read.
	Source string `json:"-"`
}

func (s Shard) String() string {
	if s.Total == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Total)
}

// Set reads "I/N", "auto" for a CI system's variables, or "auto/N" where the
// system gives no total.
func (s *Shard) Set(text string) error {
	index, total, _ := strings.Cut(text, "/")
	if index == "auto" {
		return s.detect(total)
	}
	i, errIndex := strconv.Atoi(index)
	n, errTotal := strconv.Atoi(total)
	switch {
	case errIndex != nil || errTotal != nil:
		return errors.New("want I/N, such as 1/4, or auto")
	case n < 1 || n > maxShards:
		return fmt.Errorf("the number of shards must be from 1 to %d", maxShards)
	case i < 1 || i > n:
		return fmt.Errorf("out of range: shards count from 1, so want 1/%d to %[1]d/%[1]d", n)
	}
	*s = Shard{Index: i, Total: n}
	return nil
}

// systems lists how CI systems number their parallel jobs. Azure and Kubernetes
// come last, since the others may run inside them.
var systems = []struct {
	name, index, total string
	first              int
}{
	{"Bazel", "TEST_SHARD_INDEX", "TEST_TOTAL_SHARDS", 0},
	{"GitLab", "CI_NODE_INDEX", "CI_NODE_TOTAL", 1},
	{"CircleCI", "CIRCLE_NODE_INDEX", "CIRCLE_NODE_TOTAL", 0},
	{"Buildkite", "BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT", 0},
	{"Azure Pipelines", "SYSTEM_JOBPOSITIONINPHASE", "SYSTEM_TOTALJOBSINPHASE", 1},
	{"Kubernetes", "JOB_COMPLETION_INDEX", "", 0},
}

func (s *Shard) detect(givenTotal string) error {
	var looked []string
	for _, system := range systems {
		index, total := os.Getenv(system.index), cmp.Or(givenTotal, os.Getenv(system.total))
		if index == "" {
			looked = append(looked, system.index)
			continue
		}
		source := fmt.Sprintf("%s: %s=%s", system.name, system.index, index)
		if total == "" {
			return fmt.Errorf("%s, but no total is set; give it as -shard auto/N", source)
		}
		if givenTotal == "" {
			source += fmt.Sprintf(", %s=%s", system.total, total)
		}
		i, err := strconv.Atoi(index)
		if err != nil || s.Set(fmt.Sprintf("%d/%s", i+1-system.first, total)) != nil {
			return fmt.Errorf("%s is out of range for %s shards, which %s counts from %d", source, total, system.name, system.first)
		}
		s.Source = source
		if file := os.Getenv("TEST_SHARD_STATUS_FILE"); file != "" {
			return os.WriteFile(file, nil, 0o666) // tells Bazel that sharding is understood
		}
		return nil
	}
	return fmt.Errorf("none of %s is set; give the shard as I/N", strings.Join(looked, ", "))
}

// A Unit is what a shard gets or does not: a top-level test, a subtest, or with an
// empty Test a package that has none.
type Unit struct{ Package, Test string }

func (u Unit) compare(v Unit) int {
	return cmp.Or(strings.Compare(u.Package, v.Package), strings.Compare(u.Test, v.Test))
}

// Hash mixes a unit with a salt. It is the same on every machine and in every release.
func (u Unit) Hash(salt int64) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %s", salt, u.Package, u.Test))
	return binary.BigEndian.Uint64(sum[:])
}

// Assign gives each unit a shard from 1 to total. The result does not depend on
// the order of units. With timings for any of them, the longest go first, each
// to the shard with the least so far. Without, a unit's shard is a hash of its
// name, so that adding a test moves no other; a test's subtests go to the shards in turn.
func Assign(units []Unit, total int, timings Timings) map[Unit]int {
	assigned := make(map[Unit]int, len(units))
	var known []time.Duration
	for _, u := range units {
		if d, ok := timings[u]; ok {
			known = append(known, d)
		}
	}
	if len(known) == 0 {
		siblingCounts := make(map[Unit]int)
		for _, u := range slices.SortedFunc(slices.Values(units), Unit.compare) {
			top := u
			top.Test, _, _ = strings.Cut(u.Test, "/")
			assigned[u] = 1 + (int(top.Hash(0)%uint64(total))+siblingCounts[top])%total
			siblingCounts[top]++
		}
		return assigned
	}

	slices.Sort(known)
	type weighed struct {
		Unit
		cost time.Duration
	}
	queue := make([]weighed, len(units))
	for i, u := range units {
		d, ok := timings[u]
		if !ok && u.Test != "" {
			d = known[len(known)/2]
		}
		queue[i] = weighed{u, max(d, 100*time.Microsecond)}
	}
	slices.SortFunc(queue, func(a, b weighed) int { return cmp.Or(cmp.Compare(b.cost, a.cost), a.compare(b.Unit)) })
	lightest := make(loads, total)
	for i := range lightest {
		lightest[i].index = i + 1
	}
	for _, u := range queue {
		assigned[u.Unit] = lightest[0].index
		lightest[0].total += u.cost
		heap.Fix(lightest, 0)
	}
	return assigned
}

// loads is a heap of shards, lightest first. It never grows or shrinks.
type loads []struct {
	total time.Duration
	index int
}

func (l loads) Len() int      { return len(l) }
func (l loads) Swap(i, j int) { l[i], l[j] = l[j], l[i] }
func (l loads) Push(any)      {}
func (l loads) Pop() any      { return nil }
func (l loads) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(l[i].total, l[j].total), l[i].index-l[j].index) < 0
}
