// What the engine tells: records for a plan's report, and lists of goroutines.

package runtime

import (
	"internal/detent/choose"
	"internal/detent/sim"
	"internal/runtime/atomic"
	"internal/strconv"
	"internal/stringslite"
	"unsafe"
)

//go:linkname simReport
func simReport(r choose.Record) {
	systemstack(func() {
		var buf [1024]byte
		line := r.Encode((*[1024]byte)(noescape(unsafe.Pointer(&buf))))
		write(sim.Plan.File, noescape(unsafe.Pointer(&line[0])), int32(len(line)))
	})
}

func (s *simSite) record(tag choose.Tag, what string) choose.Record {
	r := choose.Record{Tag: tag, What: what}
	if s != nil {
		r.File, r.Line = s.file, s.line
	}
	return r
}

// decided reports the scheduler's latest decision, and whether there was one.
func (s *simulation) decided(t *simTask, site *simSite) bool {
	d := s.sched.Took
	if d.Kind == 0 {
		return false
	}
	s.sched.Took.Kind = 0
	if s.scope.Record {
		simReportDecision(d, site)
	}
	return true
}

func simReportDecision(d choose.Decision, site *simSite) {
	if site != nil && !site.user {
		site = nil // a line of the standard library is no culprit
	}
	r := site.record(choose.TagDecision, "")
	r.Numbers = [4]uint64{uint64(d.Kind), d.At, d.Choice}
	simReport(r)
}

func (s *simulation) trace(t *simTask, event choose.Event, op string, site *simSite, value uint64) {
	s.traceAccess(t, event, op, site, value, 0)
}

// traceAccess is trace for an operation on object.
func (s *simulation) traceAccess(t *simTask, event choose.Event, op string, site *simSite, value uint64, object uintptr) {
	if t.scope.Trace && t.scope.live && t.g != s.bubble.main { // main only waits for the test
		if event == choose.Did || event == choose.Spawned {
			t.traced = op
		}
		r := site.record(choose.TagStep, funcNameForPrint(op))
		r.Numbers = [4]uint64{uint64(event), t.number, value, uint64(s.bubble.now - t.scope.began)}
		if getg() == t.g && t != &s.clock {
			t.captureStack()
		}
		r.Context = choose.StepContext{Task: t.ID, Steps: t.Steps, Object: uint64(object)}
		if site != nil {
			r.Context.Stack = t.stack
		}
		if t.afterOp && (event == choose.Paused || event == choose.Stalled) {
			r.Numbers[0] |= choose.FlagAfter
		}
		simReport(r)
		t.scope.countTracedStep()
	}
}

var simTraced atomic.Uint64

// nextNumber numbers a new goroutine. A trace covers all of a test's bubbles.
func (scope *simScope) nextNumber() uint64 {
	if scope.goroutines++; scope.Trace {
		return simTraced.Add(1)
	}
	return scope.goroutines
}

func (s *simulation) eachTask(f func(*simTask)) {
	forEachGRace(func(gp *g) {
		if t := gp.task; t != nil && t.sim == s && t != &s.clock {
			f(t)
		}
	})
}

// describe says where each of the chosen tasks started and what it waits for.
func (s *simulation) describe(chosen func(*simTask) bool) []string {
	var tasks []*simTask
	var numbers []uint64
	s.eachTask(func(t *simTask) {
		if chosen(t) {
			tasks, numbers = append(tasks, t), append(numbers, t.number)
		}
	})
	order, _ := choose.Arrange(numbers, 0)
	var lines []string
	for _, i := range order {
		t := tasks[i]
		if t.site == nil && t.born == nil {
			continue // the testing package, waiting for the others
		}
		line := "goroutine " + strconv.Itoa(int(t.number))
		if t.born != nil {
			line += ", started at " + t.born.String() + ","
		}
		line += " waits in " + stringslite.TrimSuffix(t.g.waitreason.String(), " (durable)")
		if t.site != nil {
			line += " at " + t.site.String()
		}
		lines = append(lines, line)
	}
	if lines == nil && tasks != nil {
		lines = append(lines, "a goroutine of the standard library waits in "+tasks[0].g.waitreason.String())
	}
	return lines
}

// simReportExit is called as the process ends, by any means that it knows of.
func simReportExit() {
	simReportDeath(0)
	if p := &sim.Plan; p.File != 0 {
		simReport(choose.Record{Tag: choose.TagExit, Numbers: [4]uint64{simGetExternalCallCount(), uint64(p.IOCallCount)}})
	}
}

func simReportDeath(hung uint64) {
	if p := &sim.Plan; p.Running {
		p.Running = false
		simReport(choose.Record{Tag: choose.TagStart, Numbers: [4]uint64{uint64(p.Instant)}})
		simReport(choose.Record{Tag: choose.TagCrash, Numbers: [4]uint64{p.Runs + 1, p.Failures + 1, p.Seed, hung}})
	}
}

func simHung() {
	simReportDeath(1)
	print("detent: hung: one run took more than ", sim.Plan.Timeout/1e6, " ms of real time\n\n")
	buf := make([]byte, 1<<20)
	gwrite(buf[:Stack(buf, true)])
	exit(2)
}
