package choose

// A ranked is an item of a heap. Whoever needs to find it again lends an index,
// which the heap keeps up to date.
type ranked[T any] struct {
	rank  uint64
	item  T
	index *int
}

// A heap has its highest rank first. It is four ways wide to touch few cache lines.
type heap[T any] []ranked[T]

func (h *heap[T]) push(r ranked[T]) {
	*h = append(*h, r)
	h.fix(len(*h) - 1)
}

func (h *heap[T]) remove(i int) {
	last := len(*h) - 1
	(*h)[i], (*h)[last] = (*h)[last], ranked[T]{}
	if *h = (*h)[:last]; i < last {
		h.fix(i)
	}
}

// fix moves entry i to where its rank belongs.
func (h *heap[T]) fix(i int) {
	all := *h
	moving := all[i]
	for i > 0 && all[(i-1)/4].rank < moving.rank {
		h.set(i, all[(i-1)/4])
		i = (i - 1) / 4
	}
	for {
		best, rank := i, moving.rank
		for child := 4*i + 1; child < min(4*i+5, len(all)); child++ {
			if all[child].rank > rank {
				best, rank = child, all[child].rank
			}
		}
		if best == i {
			break
		}
		h.set(i, all[best])
		i = best
	}
	h.set(i, moving)
}

func (h *heap[T]) set(i int, r ranked[T]) {
	if (*h)[i] = r; r.index != nil {
		*r.index = i
	}
}

// Arrange returns the indexes of ranks in an order that depends on how the ranks
// compare and on draw, but not on where each one stood. Draw 0 gives ascending
// ranks. If two are equal, their order is not fixed and ok is false.
func Arrange(ranks []uint64, draw uint64) (order []int, ok bool) {
	h := make(heap[int], 0, len(ranks))
	for i, rank := range ranks {
		h.push(ranked[int]{rank: ^rank, item: i})
	}
	order, ok = make([]int, len(ranks)), true
	for i := range order {
		first := h[0]
		h.remove(0)
		ok = ok && (len(h) == 0 || h[0].rank != first.rank)
		j := i
		if draw != 0 {
			j = int(Mix(draw, uint64(i)) % uint64(i+1))
		}
		order[i] = order[j]
		order[j] = first.item
	}
	return order, ok
}
