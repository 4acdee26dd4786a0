package choose

// The operations that a [Delay] applies to, and the one that a trace has for a
// timer that fires during a delay.
const (
	DialOp   = "dialing"
	ReadOp   = "reading from a socket or pipe"
	WriteOp  = "writing to a socket or pipe"
	WaitOp   = "waiting for a child process"
	ExpiryOp = "firing the timer set"
)

// delays is which I/O one seed delays.
type delays struct {
	ioCalls         Table[ioCall]
	delayIndex      int
	delayOccurrence uint64 // 0 if the seed delays nothing
}

// An ioCall is one operation at one call stack.
type ioCall struct {
	index       int // in order of first occurrence
	occurrences uint64
}

// planDelay decides whether the seed delays I/O. Such a seed varies nothing else, because
// the other decisions are named by step counts, which real I/O changes from run to run.
func (s *Scheduler) planDelay() {
	seed, callCount := s.rules.Seed, uint64(s.rules.IOCallCount)
	if s.seeded&Delay == 0 || s.rules.Stall == 0 || callCount == 0 {
		return
	}
	turn := seed - 1
	if s.seeded != Delay {
		if turn%2 == 1 {
			return
		}
		turn /= 2
	}
	// Successive seeds take every call in turn: in even rounds its first occurrence. They go
	// from last to first, so that a search finds a transaction's commit before its start.
	s.seeded, s.delayIndex, s.delayOccurrence = Delay, int(callCount-1-turn%callCount), 1
	if round := turn / callCount; round%2 == 1 {
		s.delayOccurrence = 2 + Mix(s.key, round)%(1<<(round/2%6))
	}
}

// Delay returns how many nanoseconds to delay the I/O that call identifies. It is
// usually 0. A decision is named by call and its count of occurrences in the run.
func (s *Scheduler) Delay(call uint64) int64 {
	c := s.ioCalls.Add(call | 1)
	if c.occurrences++; c.occurrences == 1 {
		c.index = s.ioCalls.Len() - 1
	}
	var length int64
	if c.index == s.delayIndex && c.occurrences == s.delayOccurrence {
		length = s.rules.Stall
	}
	return int64(s.decide(Delay, Mix(call, c.occurrences), 0, uint64(length)))
}

// CountIOCalls returns how many distinct calls [Scheduler.Delay] has seen in this run.
func (s *Scheduler) CountIOCalls() int { return s.ioCalls.Len() }
