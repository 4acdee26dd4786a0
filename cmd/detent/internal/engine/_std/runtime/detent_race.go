// The race detector must see the happens-before edges of stock Go on several cores,
// and none that come from running one goroutine at a time.

package runtime

import (
	"internal/abi"
	"internal/detent/choose"
	"internal/runtime/sys"
	"unsafe"
)

// simAcquireTimer returns the race context in which t fires. Stock Go has one for each
// processor, which orders all that its timers have touched. Under the engine that would
// be every timer, so the edge goes from t's setter straight to whom t wakes or starts.
func simAcquireTimer(t *timer, bubble *synctestBubble, local *timers) uintptr {
	context := local.raceCtx
	switch running := getg().m.curg; {
	case bubble == nil || bubble.sim == nil:
	case running != nil:
		context = running.racectx
	case t.isChan:
		// The receiver cannot run while the clock fires timers.
		for sg := t.hchan().recvq.first; sg != nil; sg = sg.next {
			if gp := sg.g; gp != nil && gp.task != nil && gp.task.sim == bubble.sim && gp.task.isBlocked() {
				context = gp.racectx
				break
			}
		}
	default:
		// This context never acquires. The goroutine of an AfterFunc does, in simSpawned.
		if local.simRaceContext == 0 {
			local.simRaceContext = racegostart(abi.FuncPCABIInternal((*timers).run) + sys.PCQuantum)
		}
		return local.simRaceContext
	}
	raceacquirectx(context, unsafe.Pointer(t))
	return context
}

func (t *simTask) isBlocked() bool { return t.state == simDurable || t.state == simBlockedExternal }

//go:linkname simForkRaceContext
func simForkRaceContext() (original uintptr) {
	if gp := getg(); raceenabled {
		pc := sys.GetCallerPC()
		original = gp.racectx
		systemstack(func() { gp.racectx = racegostart(pc) })
	}
	return original
}

//go:linkname simRestoreRaceContext
func simRestoreRaceContext(original uintptr) {
	if gp := getg(); raceenabled && original != 0 {
		racectxend(gp.racectx)
		gp.racectx = original
		// Later frames reuse the addresses that the other context accessed.
		systemstack(func() { racemalloc(unsafe.Pointer(gp.stack.lo), gp.stack.hi-gp.stack.lo) })
	}
}

// dropsPoolItem reports whether to discard an item that t puts in a sync.Pool. Reuse
// orders the two goroutines, and on stock Go each processor has items of its own.
func (t *simTask) dropsPoolItem(byUser bool) bool {
	if !raceenabled {
		return false
	}
	seed := t.scope.Rules.Seed
	return !byUser || choose.IsDrawSeed(seed) && choose.Mix(seed, t.ID+t.Steps)&1 == 0
}
