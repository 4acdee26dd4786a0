package choose

// A Table maps numbers other than 0 to values. It stands in for a Go map, which
// the runtime cannot use: the race detector would report the scheduler itself.
// The zero Table is empty.
type Table[V any] struct {
	slots []slot[V]
	used  int
}

type slot[V any] struct {
	key   uint64
	value V
}

func (t *Table[V]) home(key uint64) int {
	return int(key*0x9e3779b97f4a7c15>>32) & (len(t.slots) - 1)
}

// index returns where key is, or else the free slot where it would go.
func (t *Table[V]) index(key uint64) int {
	i := t.home(key)
	for t.slots[i].key != key && t.slots[i].key != 0 {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// Len returns the number of keys.
func (t *Table[V]) Len() int { return t.used }

// Find returns key's value, or nil. The pointer is good until the table changes.
func (t *Table[V]) Find(key uint64) *V {
	if t.used == 0 {
		return nil
	}
	if s := &t.slots[t.index(key)]; s.key != 0 {
		return &s.value
	}
	return nil
}

// Add is like Find, but adds a zero value if key has none.
func (t *Table[V]) Add(key uint64) *V {
	if 2*t.used >= len(t.slots) {
		old := t.slots
		t.slots = make([]slot[V], max(8, 2*len(old)))
		for _, s := range old {
			if s.key != 0 {
				t.slots[t.index(s.key)] = s
			}
		}
	}
	s := &t.slots[t.index(key)]
	if s.key == 0 {
		s.key = key
		t.used++
	}
	return &s.value
}

// Delete removes key, which must be there.
func (t *Table[V]) Delete(key uint64) {
	mask := len(t.slots) - 1
	hole := t.index(key)
	// Move back each later entry that could no longer be reached past the hole.
	for i := (hole + 1) & mask; t.slots[i].key != 0; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].key))&mask >= (i-hole)&mask {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = slot[V]{}
	t.used--
}
