// The times of files on virtual mode's clock. Nothing on disk is changed, so other
// processes see the real times, as suits their own clocks.

package runtime

import (
	"internal/detent/choose"
	_ "unsafe" // for go:linkname
)

// A simStamp is the time to show for a file while its real time is in a range.
type simStamp struct{ from, to, shown int64 }

// simKernelTick is the most by which the clock that stamps files lags.
const simKernelTick = 10e6

func simRealDate() int64 {
	seconds, nanoseconds, _ := time_now()
	return seconds*1e9 + int64(nanoseconds)
}

func (s *simulation) date() int64 { return s.bubble.now + s.wallOffset }

//go:linkname simStampFile
func simStampFile(file uint64) {
	const longestWrite = 10e9
	if t := simEnter(); t != nil {
		s, real := t.sim, simRealDate()
		s.follow()
		*s.stamps.Add(file) = simStamp{real - longestWrite, real, s.date()}
		unlock(&s.mu)
	}
}

//go:linkname simKeepStamp
func simKeepStamp(file uint64, modified int64) {
	if t := simEnter(); t != nil {
		*t.sim.stamps.Add(file) = simStamp{modified, modified, modified}
		unlock(&t.sim.mu)
	}
}

//go:linkname simShownStamp
func simShownStamp(file uint64, modified int64) (shown int64) {
	t := simEnter()
	if t == nil {
		return modified
	}
	t.offer(choose.Start | choose.Stall)
	s, real := t.sim, simRealDate()
	start := s.scope.outcome.Instant
	switch stamp := s.stamps.Find(file); {
	case stamp != nil && stamp.from <= modified && modified <= stamp.to:
		shown = stamp.shown
	case s.realStart-simKernelTick <= modified && modified <= real:
		// Something else changed it during the test. It is taken to be as old as it really is.
		s.follow()
		shown = max(s.date()-(real-modified), start)
		*s.stamps.Add(file) = simStamp{modified, modified, shown}
	case s.realStart-simMinute <= start && start < modified && modified <= real:
		// A planned run starts up to a minute in the past, but after the file was written.
		shown = start - (s.realStart - modified)
	default:
		shown = modified
	}
	unlock(&s.mu)
	return shown
}
