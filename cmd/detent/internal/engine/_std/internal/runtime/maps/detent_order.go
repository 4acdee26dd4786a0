// The order of map iteration in a bubble.

package maps

import (
	"internal/abi"
	"internal/detent/sim"
	"unsafe"
)

const (
	// simHashSeed replaces each map's own, so that a map's layout follows from
	// what was stored in it, whenever and wherever that was.
	simHashSeed = 0x5bd1e995
	// simSnapshotted is the dirIdx of an Iter whose tab points to a simSnapshot.
	simSnapshotted = -2
	// A snapshot costs a sort, which a loop that wants only one key cannot afford.
	// Larger maps, and those of a line that has looped very often, keep their
	// layout's order. That is fixed on one kind of processor, unless the keys hold addresses.
	simSnapshotsPerLine     = 1024
	simSnapshotLimit        = 256
	simAddressSnapshotLimit = 1 << 16
)

// A simSnapshot is the keys that a map had when an iteration began.
type simSnapshot struct {
	keys  unsafe.Pointer
	order []int
}

//go:linkname simMapDraw runtime.simMapDraw
func simMapDraw() (n, nth uint64)

//go:linkname simInserts runtime.simInserts
//go:noescape
func simInserts(typ *abi.Type, key unsafe.Pointer)

//go:linkname simAddressed runtime.simAddressed
//go:noescape
func simAddressed(typ *abi.Type, key unsafe.Pointer) bool

//go:linkname simArrange runtime.simArrange
func simArrange(typ *abi.Type, keys unsafe.Pointer, n int, draw uint64) []int

// simOrder fixes the order of an iteration that has just been set up. A map of
// one group goes in order of insertion from some offset, as it does on stock Go.
func (it *Iter) simOrder() {
	if it.m.used == 1 && it.m.dirLen == 0 {
		it.entryOffset = 0
		return
	}
	draw, nth := simMapDraw()
	if nth == 0 {
		return
	}
	it.entryOffset, it.dirOffset = draw, draw>>32
	if it.m.dirLen == 0 {
		return
	}
	typ, n := it.typ.Key, int(it.m.used)
	walk := *it
	walk.Next()
	if (n > simSnapshotLimit || nth > simSnapshotsPerLine) && !simAddressed(typ, walk.key) {
		return
	}
	if n > simAddressSnapshotLimit {
		sim.Escape("the order of a very large map with pointer keys")
		return
	}
	keys := newarray(typ, n)
	for i := 0; i < n && walk.key != nil; i++ {
		typedmemmove(typ, unsafe.Add(keys, uintptr(i)*typ.Size_), walk.key)
		walk.Next()
	}
	if order := simArrange(typ, keys, n, draw); order != nil {
		it.dirIdx, it.tab = simSnapshotted, (*table)(unsafe.Pointer(&simSnapshot{keys, order}))
	}
}

// simNext moves to the next key of the snapshot that is still in the map.
func (it *Iter) simNext() {
	s := (*simSnapshot)(unsafe.Pointer(it.tab))
	for it.entryIdx < uint64(len(s.order)) {
		key := unsafe.Add(s.keys, uintptr(s.order[it.entryIdx])*it.typ.Key.Size_)
		it.entryIdx++
		var ok bool
		if it.key, it.elem, ok = it.m.getWithKey(it.typ, key); ok {
			return
		}
	}
	it.key, it.elem = nil, nil
}
