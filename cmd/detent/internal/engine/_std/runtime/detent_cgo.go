// Threads that C code has started, which may call back into Go at any time.

package runtime

import (
	"internal/runtime/atomic"
	"unsafe"
)

// simThreads is a snapshot of the runtime's own threads.
type simThreads struct {
	count    int
	cgoCalls uint64
	starting bool // one may or may not exist yet
	inCgo    bool
}

func simCountGoThreads() simThreads {
	threads := simThreads{cgoCalls: atomic.Load64(&ncgocall)}
	for mp := (*m)(atomic.Loadp(unsafe.Pointer(&allm))); mp != nil; mp = mp.alllink {
		threads.cgoCalls += mp.ncgocall
		if !mp.isextra {
			threads.count++
			threads.starting = threads.starting || mp.procid == 0
			threads.inCgo = threads.inCgo || mp.incgo
		}
	}
	return threads
}

// waitsForCThread reports whether the clock must not jump, because the process has
// a thread that is not Go's or it cannot tell yet. Only a cgo call can have started one.
func (s *simulation) waitsForCThread() bool {
	before := simCountGoThreads()
	const runtimeCalls = 1 // at start-up; an emulator's own threads must not count in every program
	if before.cgoCalls <= max(s.checkedCgoCalls, runtimeCalls) {
		return false
	}
	all := simCountProcessThreads()
	switch {
	case all == 0:
	case before.starting || simCountGoThreads().count != before.count:
		return true
	case all > before.count && !s.scope.live:
	case all > before.count:
		s.hasExternal = true
		s.contact(&s.clock, "a thread that C code started", nil)
		return true
	case !before.inCgo:
		s.checkedCgoCalls = before.cgoCalls
	}
	return false
}
