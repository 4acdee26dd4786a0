package agenda

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestAgreesWithASortedSlice(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		var a Agenda[int]
		var model []Item[int]
		for step := range 300 {
			if len(model) == 0 || r.IntN(5) < 3 {
				item := Item[int]{Key{time.Duration(r.IntN(20)), int64(step)}, &Entry[int]{Value: step}}
				a.Add(item.Entry, item.Key)
				model = append(model, item)
				slices.SortStableFunc(model, func(x, y Item[int]) int { return cmp.Compare(x.At, y.At) })
			} else {
				i := r.IntN(len(model)) * r.IntN(2) // half the time, the first
				if e := model[i].Entry; !a.Remove(e) || a.Remove(e) {
					t.Fatalf("seed %d, step %d: Remove must succeed exactly once", seed, step)
				}
				model = slices.Delete(model, i, i+1)
			}
			if first, ok := a.First(); ok != (len(model) > 0) || ok && first != model[0] {
				t.Fatalf("seed %d, step %d: First() = %v, %v", seed, step, first, ok)
			}
		}
		if !slices.Equal(a.Sorted(), model) {
			t.Fatalf("seed %d: Sorted disagrees with the model", seed)
		}
	}
}
