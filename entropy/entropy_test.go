package entropy_test

import (
	"fmt"
	"math"
	"regexp"
	"testing"
	"time"

	"github.com/detent/detent/entropy"
)

func TestASeedRepeats(t *testing.T) {
	first := entropy.Seeded(1).Uint64()
	if again, other := entropy.Seeded(1).Uint64(), entropy.Seeded(2).Uint64(); first != again || first == other {
		t.Errorf("seeds 1, 1 and 2 gave %d, %d and %d", first, again, other)
	}
}

func TestUUIDsAreVersion4(t *testing.T) {
	shape := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	ids, seen := entropy.UUIDs(entropy.Real()), map[string]bool{}
	for range 100 {
		id := ids.Next()
		if seen[id] || !shape.MatchString(id) {
			t.Fatalf("got %s", id)
		}
		seen[id] = true
	}
}

func TestJitterCoversItsRangeAndNoMore(t *testing.T) {
	r, seen := entropy.Seeded(1), map[time.Duration]bool{}
	for range 200 {
		seen[entropy.Jitter(r, 10, 0.2)] = true
		if d := entropy.Jitter(r, math.MaxInt64, 1); d < 0 {
			t.Fatalf("overflowed to %v", d)
		}
	}
	if len(seen) != 5 || !seen[8] || !seen[12] {
		t.Errorf("got %v, want 8ns to 12ns", seen)
	}
}

func ExampleSequence() {
	ids := entropy.Sequence("order-")
	fmt.Println(ids.Next(), ids.Next())
	// Output: order-1 order-2
}
