// The stacks and operands of a trace's steps. An untraced run only tests scope.Trace.

package runtime

import (
	"internal/detent/choose"
	"internal/goarch"
	"internal/runtime/atomic"
	"unsafe"
)

// simReportedStacks caches the IDs of the stacks whose frames are in the report.
var simReportedStacks [1 << 14]atomic.Uint64

// simMaxStackDepth bounds the cost of a step in a deep recursion.
const simMaxStackDepth = 128

// captureStack sets t.stack to the caller's, which must be t's goroutine, if t is traced.
func (t *simTask) captureStack() {
	if t.scope.Trace && t.scope.live {
		t.stack = simReportStack()
	}
}

// simReportStack returns the ID of the caller's stack, whose frames are then in the report.
func simReportStack() uint64 {
	var pcs [simMaxStackDepth]uintptr
	depth, id := 0, uint64(1)
	for fp := unsafe.Pointer(getfp()); fp != nil && depth < len(pcs); fp = simFrame(*(*unsafe.Pointer)(fp)) {
		if pc := *(*uintptr)(add(fp, goarch.PtrSize)); simReturnAt(pc).n > 0 {
			pcs[depth], id = pc, choose.Mix(id, uint64(pc))
			depth++
		}
	}
	if slot := &simReportedStacks[id%uint64(len(simReportedStacks))]; slot.Load() != id {
		simReportFrames(id, pcs[:depth])
		slot.Store(id)
	}
	return id
}

func simReportFrames(stack uint64, pcs []uintptr) {
	var index uint64
	for _, pc := range pcs {
		for u, frame := newInlineUnwinder(findfunc(pc), pc-1); frame.valid(); frame = u.next(frame) {
			site, ok := simResolveFrame(&u, frame)
			if !ok {
				continue
			}
			r := choose.Record{Tag: choose.TagFrame, Numbers: [4]uint64{stack, index}, What: site.function, File: site.file, Line: site.line}
			if site.user {
				r.Numbers[2] = 1
			}
			simReport(r)
			index++
		}
	}
}

// simTraceOperand adds c to the objects of the caller's latest step.
func simTraceOperand(c *hchan) {
	if t := getg().task; t != nil && t.scope.Trace && t.scope.live {
		simReport(choose.Record{Tag: choose.TagOperand, Numbers: [4]uint64{t.number, uint64(uintptr(unsafe.Pointer(c)))}})
	}
}

//go:linkname simTraceFailure
func simTraceFailure() {
	if t := getg().task; t != nil && (t.scope.Trace || t.scope.tracedSteps > 0) {
		t.scope.Trace = true // even if the trace is full
		t.sim.trace(t, choose.Failed, "", simUserSite(), 0)
	}
}

// countTracedStep ends the trace of a run that is far longer than expected. A poll that
// times out can take millions of steps, and recording them all would look like a hang.
func (scope *simScope) countTracedStep() {
	const baseLimit, limitPerStep, unknownSteps = 100_000, 4, 300_000
	expected := scope.Rules.Steps
	if expected == 0 {
		expected = unknownSteps
	}
	scope.tracedSteps++
	scope.Trace = scope.tracedSteps < baseLimit+limitPerStep*expected
}

// tracePick records that next runs ahead of the task whose turn it was, if it does.
func (s *simulation) tracePick(next *choose.Task) {
	if overtaken := s.sched.Overtaken; overtaken != nil {
		s.sched.Overtaken = nil
		s.trace(simTaskOf(next), choose.Picked, "", nil, simTaskOf(overtaken).number)
	}
}
