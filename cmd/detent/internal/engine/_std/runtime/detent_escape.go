// Escapes: where a test depends on something that no seed controls.

package runtime

import (
	"internal/detent/choose"
	"internal/detent/sim"
	_ "unsafe" // for go:linkname
)

// simEscapeLimit is how many escapes of one test are told.
const simEscapeLimit = 8

// escape records an escape of t, and returns the scope that it counts against.
func (s *simulation) escape(t *simTask, what string, site *simSite) *simScope {
	scope := t.scope
	if !scope.live {
		if t.origin != nil && t.origin != s.scope && !t.isRunning() {
			return scope // an earlier test's goroutine, minding its own business
		}
		scope = s.scope
	}
	if site == nil {
		site = t.born
	}
	for _, known := range scope.escapes {
		if known.what == what && (site == nil || known.site != nil && known.site.hash == site.hash) {
			return scope
		}
	}
	if scope.live && len(scope.escapes) < simEscapeLimit {
		scope.escapes = append(scope.escapes, simEscaped{what, site})
		scope.outcome.Offered = choose.Everything // another run may differ in any way
		text := what
		if site != nil {
			text += " at " + site.String()
		}
		scope.outcome.Escapes = append(scope.outcome.Escapes, text)
		if scope.Planned {
			simReportEscape(what, site)
		}
	}
	return scope
}

type simEscaped struct {
	what string
	site *simSite
}

func (t *simTask) isRunning() bool { return getg() == t.g }

// escapeToRealTime is escape for one that involves real time.
func (s *simulation) escapeToRealTime(t *simTask, what string, site *simSite) *simScope {
	scope := s.escape(t, what, site)
	scope.outcome.UsesRealTime = true
	return scope
}

// escapeIfFirst is escapeToRealTime for a symptom, which is told only if no cause has been.
func (s *simulation) escapeIfFirst(t *simTask, what string, site *simSite) {
	if !t.scope.outcome.UsesRealTime {
		s.escapeToRealTime(t, what, site)
	}
}

// hold keeps the clock to real time for one more reason of scope's, or one fewer.
func (s *simulation) hold(scope *simScope, delta int) {
	if scope.live && s.simVirtualState != nil {
		scope.holds += delta
		s.holds += delta
		s.follow()
		if !scope.Planned {
			s.skipToPresent()
		}
	}
}

func (s *simulation) contact(t *simTask, what string, site *simSite) {
	if scope := s.escapeToRealTime(t, what, site); !scope.contact {
		scope.contact = true
		s.hold(scope, 1)
	}
}

//go:linkname simEscape
func simEscape(what string) {
	if t := getg().task; t != nil {
		site := simUserSite()
		lock(&t.sim.mu)
		t.sim.escape(t, what, site)
		unlock(&t.sim.mu)
	}
}

//go:linkname simUserEscape
func simUserEscape(what string) { simEscapeIfUser(what, 1) }

func simEscapeIfUser(what string, skip int) (user bool) {
	if t := getg().task; t != nil {
		if _, caller := simCaller(skip); caller != nil && caller.user {
			simEscape(what)
			return true
		}
	}
	return false
}

//go:linkname simContact
func simContact(what string) {
	if t := getg().task; t != nil {
		site := simFindContactSite()
		lock(&t.sim.mu)
		t.sim.contact(t, what, site)
		unlock(&t.sim.mu)
	}
}

//go:linkname simChild
func simChild(delta int) {
	if t := getg().task; t != nil {
		site := simUserSite()
		lock(&t.sim.mu)
		scope := t.scope
		if delta > 0 {
			scope = t.sim.escapeToRealTime(t, "a child process", site)
			scope.ranChild, scope.paced = true, t.sim.pace()
		} else {
			t.sim.expectSignalFromChild(scope)
		}
		if scope.children+delta >= 0 {
			scope.children += delta
			t.sim.hold(scope, delta)
		}
		unlock(&t.sim.mu)
	} else if delta > 0 {
		simHasUnownedChild = true
	}
}

const simExternalEscape = "a goroutine outside the tests"

// wokeExternal is called when t has woken gp, which may now be working for it.
func (t *simTask) wokeExternal(gp *g) {
	switch gp.waitreason {
	case waitReasonChanReceive, waitReasonChanSend, waitReasonSelect, waitReasonSyncCondWait, waitReasonSyncWaitGroupWait:
		if !isSystemGoroutine(gp, true) && t.scope.live {
			lock(&t.sim.mu)
			t.sim.contact(t, simExternalEscape, t.site)
			unlock(&t.sim.mu)
		}
	}
}

// simSends is called before a send, which a busy external goroutine may receive later.
func simSends(c *hchan) {
	if c != nil && !c.virtual && simInVirtual() && simVirtual.hasExternal && getg().bubble != nil {
		simContact(simExternalEscape)
	}
}

// mayWakeExternally reports whether gp waits on a channel that the outside can reach.
func (s *simulation) mayWakeExternally(gp *g) bool {
	for sg := gp.waiting; sg != nil; sg = sg.waitlink {
		if c := sg.c.get(); c != nil && !c.virtual && (s.hasExternal || c.timer != nil) {
			return true
		}
	}
	return false
}

// simWatchesCollector is called for each finalizer and cleanup.
func simWatchesCollector() {
	if simEscapeIfUser("a finalizer or cleanup", 0) {
		simFinalizers = true
	}
}

// simCollects is called by runtime.GC, after which a test may wait for a finalizer.
func simCollects() {
	if simFinalizers && simInVirtual() {
		simContact("a wait for the collector")
	}
}

// simDidCollect ends runtime.GC. It is the one moment that is the same in every run at
// which to tell the peers of the sockets that the collector has closed.
func simDidCollect() {
	if sim.ReleaseAbandonedSockets == nil || !simInVirtual() {
		return
	}
	timeout := int64(1e9)
	if simFinalizers { // one may be waiting for the caller
		timeout = 50e6
	}
	blockUntilEmptyFinalizerQueue(timeout)
	sim.ReleaseAbandonedSockets()
}

//go:linkname simOutside
func simOutside(f func()) {
	simHelpers.Add(1)
	go simHelper(f)
}

// simHelper is a system goroutine, which inherits no bubble.
func simHelper(f func()) {
	f()
	simHelpers.Add(-1)
}

// releaseOuter lets virtual mode's bubble run on while this one, nested in it,
// waits for the outside.
func (s *simulation) releaseOuter() {
	if t := s.outer; t != nil {
		var next *simTask
		lock(&t.sim.mu)
		if t.state == simRunning {
			next = t.sim.revokeRunToken(t)
		}
		unlock(&t.sim.mu)
		next.startElsewhere()
	}
}

var simReportedEscapes struct {
	lock mutex
	seen choose.Table[bool]
}

// simReportEscape reports each escape once, however many runs make it.
func simReportEscape(what string, site *simSite) {
	r := site.record(choose.TagEscape, what)
	lock(&simReportedEscapes.lock)
	seen := simReportedEscapes.seen.Add(choose.MixText(choose.MixText(uint64(r.Line), r.File), what) | 1)
	first := !*seen
	*seen = true
	unlock(&simReportedEscapes.lock)
	if first {
		simReport(r)
	}
}
