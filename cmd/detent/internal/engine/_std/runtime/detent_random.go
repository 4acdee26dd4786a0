// Random numbers and the order of maps.

package runtime

import (
	"internal/abi"
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/goarch"
	"unsafe"
)

// simDraw returns the next number of the line that asked for it, and how many that
// line has now drawn. That is 0 if the engine leaves the draw to Go.
func simDraw(kind choose.Kind, op string) (n, nth uint64) {
	if t := getg().task; t == nil {
		return simStartup.draw(kind, op)
	} else if t.pointsDisabled && kind == choose.MapOrder || t.scope.FreeDraws && kind == choose.Random {
		return 0, 0
	}
	_, site := simCaller(0)
	if site == nil { // as in iter.Pull(maps.Keys(m)), which has a stack of its own
		site = getg().task.born
	}
	if site == nil {
		getg().task.offer(kind)
		return 0, 0
	}
	line := site.hash
	if !site.user {
		// One line of the standard library draws for many of the user's.
		if site = simUserSite(); site != nil {
			line += site.hash
		}
	}
	t := simEnter()
	if t == nil {
		return 0, 0
	}
	n, nth = t.sim.sched.Draw(&t.Task, kind, line)
	if t.sim.decided(t, site) {
		t.sim.trace(t, choose.Chose, op, site, 0)
	}
	unlock(&t.sim.mu)
	return n, nth
}

//go:linkname simRandom
func simRandom() (uint64, bool) {
	n, nth := simDraw(choose.Random, "a random number")
	return n, nth > 0
}

//go:linkname simFromClock
func simFromClock(seed int64) bool {
	t := getg().task
	if t == nil {
		return simIsTime(seed, simRealDate()) || sim.Startup != 0 && simIsTime(seed, simStartup.instant) ||
			simVirtual != nil && simIsTime(seed, simVirtual.date())
	}
	if t.scope.Trace && simInVirtual() && simIsTime(seed, t.sim.date()) {
		t.sim.trace(t, choose.Did, choose.SeedingOp, simUserSite(), 0)
	}
	return false
}

// simIsTime reports whether seed is, in some unit, a moment just before date.
func simIsTime(seed, date int64) bool {
	for unit := int64(1); unit <= 1e9; unit *= 1000 {
		if age := date/1e9 - seed/unit; age >= 0 && age < 60 {
			return true
		}
	}
	return false
}

//go:linkname simPlannedRandom
func simPlannedRandom() (uint64, bool) {
	if t := getg().task; t != nil && !t.scope.Planned || t == nil && !simStartup.planned {
		return 0, false
	}
	return simRandom()
}

//go:linkname simFillCryptoRand
func simFillCryptoRand(b []byte) bool {
	if getg().task == nil {
		return false
	}
	n, nth := simDraw(choose.Random, "random bytes")
	if nth == 0 {
		return false
	}
	n += getg().task.scope.Salt
	var word uint64
	for i := range b {
		if i%8 == 0 {
			word = choose.Mix(n, uint64(i))
		}
		b[i], word = byte(word), word>>8
	}
	return true
}

//go:linkname simSteadyDraw
func simSteadyDraw() uint64 {
	t := simEnter()
	if t == nil {
		return rand()
	}
	t.scope.steadyDraws++
	n := choose.MixText(t.scope.steadyDraws, t.scope.Name)
	unlock(&t.sim.mu)
	return n
}

//go:linkname simMapDraw
func simMapDraw() (n, nth uint64) { return simDraw(choose.MapOrder, "map order") }

// simInserts notes when a key that holds an address was stored, which is the only
// thing about it that is the same in every run.
//
//go:linkname simInserts
func simInserts(typ *abi.Type, key unsafe.Pointer) {
	t := getg().task
	if t == nil || t.pointsDisabled || !typ.Pointers() || typ.Kind() == abi.String {
		return
	}
	var k simKey
	if k.add(typ, key); k.onHeap {
		lock(&t.sim.mu)
		t.sim.inserted.note(k.hash | 1)
		unlock(&t.sim.mu)
	}
}

// simInsertions knows when each map key that holds an address was last stored. Most
// such maps are never ranged over, so keys only go into a list until one is.
type simInsertions struct {
	latest []uint64
	when   choose.Table[uint64]
	count  uint64
}

func (in *simInsertions) note(key uint64) {
	const longest = 1 << 20
	if in.latest = append(in.latest, key); len(in.latest) == longest {
		in.index()
	}
}

func (in *simInsertions) index() *choose.Table[uint64] {
	for _, key := range in.latest {
		in.count++
		*in.when.Add(key) = in.count
	}
	in.latest = in.latest[:0]
	return &in.when
}

//go:linkname simInsertsAny
func simInsertsAny(key any) { simInserts(abi.TypeFor[any](), noescape(unsafe.Pointer(&key))) }

// simAddressed reports whether the hash of key holds an address on the heap.
//
//go:linkname simAddressed
func simAddressed(typ *abi.Type, key unsafe.Pointer) bool {
	var k simKey
	k.add(typ, key)
	return k.onHeap
}

// simArrange returns the order in which to visit an array of n keys: one that
// depends on draw and on the keys, but not on addresses or on the processor's
// hash function. It returns nil if it cannot, or if a key cannot be looked up again.
//
//go:linkname simArrange
func simArrange(typ *abi.Type, keys unsafe.Pointer, n int, draw uint64) []int {
	t := getg().task
	ranks := make([]uint64, n)
	unknownKeys := 0
	for i := range ranks {
		var k simKey
		if k.add(typ, add(keys, uintptr(i)*typ.Size_)); k.nan {
			simEscape("the order of a map with a NaN key")
			return nil
		}
		if ranks[i] = k.hash | 1<<63; k.onHeap {
			if t == nil {
				return nil // before the tests, insertions are not noted
			}
			lock(&t.sim.mu)
			if when := t.sim.inserted.index().Find(k.hash | 1); when != nil {
				ranks[i] = *when
			} else {
				unknownKeys++
			}
			unlock(&t.sim.mu)
		}
	}
	order, ok := choose.Arrange(ranks, draw)
	if !ok || unknownKeys > 1 {
		simEscape("the order of a map whose pointer keys were stored outside the test")
	}
	return order
}

//go:linkname simArrangeAny
func simArrangeAny(keys []any) []int {
	draw, nth := simMapDraw()
	if nth == 0 {
		return nil
	}
	return simArrange(abi.TypeFor[any](), unsafe.Pointer(unsafe.SliceData(keys)), len(keys), draw)
}

// A simKey is a hash of a map key that is the same on every machine, unless onHeap.
type simKey struct {
	hash        uint64
	onHeap, nan bool
}

func (k *simKey) mix(n uint64) { k.hash = choose.Mix(k.hash, n) }

func (k *simKey) addFloat(f float64) {
	k.nan = k.nan || f != f
	k.mix(float64bits(f + 0)) // -0 is the same key as 0
}

func (k *simKey) add(typ *abi.Type, p unsafe.Pointer) {
	switch typ.Kind() {
	case abi.String:
		k.hash = choose.MixText(k.hash, *(*string)(p))
	case abi.Float32, abi.Complex64:
		for at := uintptr(0); at < typ.Size_; at += 4 {
			k.addFloat(float64(*(*float32)(add(p, at))))
		}
	case abi.Float64, abi.Complex128:
		for at := uintptr(0); at < typ.Size_; at += 8 {
			k.addFloat(*(*float64)(add(p, at)))
		}
	case abi.Pointer, abi.Chan, abi.UnsafePointer:
		address := *(*uintptr)(p)
		if module := &firstmoduledata; address >= module.text && address < module.end {
			address -= module.text // a type or a global, wherever the program was loaded
		} else if address != 0 {
			k.onHeap = true
		}
		k.mix(uint64(address))
	case abi.Interface:
		dynamic := (*eface)(p)._type
		if dynamic != nil && len((*interfacetype)(unsafe.Pointer(typ)).Methods) > 0 {
			dynamic = (*iface)(p).tab.Type
		}
		if dynamic == nil || dynamic.Equal == nil { // if it is not comparable, the map is about to panic
			return
		}
		k.mix(uint64(dynamic.Hash))
		data := add(p, goarch.PtrSize)
		if !dynamic.IsDirectIface() {
			data = *(*unsafe.Pointer)(data)
		}
		k.add(dynamic, data)
	case abi.Array:
		array := (*arraytype)(unsafe.Pointer(typ))
		for i := range array.Len {
			k.add(array.Elem, add(p, i*array.Elem.Size_))
		}
	case abi.Struct:
		for _, field := range (*structtype)(unsafe.Pointer(typ)).Fields {
			if !field.Name.IsBlank() {
				k.add(field.Typ, add(p, field.Offset))
			}
		}
	default:
		var n uint64
		memmove(unsafe.Pointer(&n), p, typ.Size_)
		k.mix(n)
	}
}
