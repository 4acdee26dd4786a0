package explore

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMinimizeStopsWhenTimeIsUp(t *testing.T) {
	tries := 0
	Minimize(make([]int, 60_000), func([]int) bool { tries++; return false }, func() bool { return tries == 3 })
	if tries != 3 {
		t.Errorf("it made %d tries, expected 3", tries)
	}
}

func TestMinimizeKeepsJustWhatIsNeeded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		items := random.Perm(1 + random.IntN(60))
		needed := slices.DeleteFunc(slices.Clone(items), func(int) bool { return random.IntN(10) > 0 })
		got := Minimize(items, func(subset []int) bool {
			return !slices.ContainsFunc(needed, func(n int) bool { return !slices.Contains(subset, n) })
		}, func() bool { return false })
		if !slices.Equal(got, needed) {
			t.Fatalf("of %v: got %v, expected %v", items, got, needed)
		}
	}
}

func TestShardsCoverEachSeedOfEachTestOnce(t *testing.T) {
	const seeds = 40
	for tests := 1; tests < 8; tests++ {
		for shards := 1; shards < 12; shards++ {
			runs := make([][seeds]int, tests)
			for i := range shards {
				own, offset, stride := selectShard(rand.New(rand.NewPCG(1, 1)).Perm(tests), i, shards)
				if len(own) == 0 {
					t.Errorf("%d tests: shard %d of %d is idle", tests, i, shards)
				}
				for _, test := range own {
					for seed := offset; seed < seeds; seed += stride {
						runs[test][seed]++
					}
				}
			}
			for test, counts := range runs {
				if slices.Min(counts[:]) != 1 || slices.Max(counts[:]) != 1 {
					t.Errorf("%d tests, %d shards: test %d runs its seeds %v times", tests, shards, test, counts)
				}
			}
		}
	}
}
