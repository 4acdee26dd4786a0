package choose

// decide returns what to choose at a moment: the script's choice, or the seed's,
// or else the usual one.
func (s *Scheduler) decide(kind Kind, at, defaultChoice, seeded uint64) uint64 {
	s.Offered |= kind
	choice, ok := s.scripted(kind, at)
	if !ok {
		if choice = defaultChoice; s.seeded&kind != 0 {
			choice = seeded
		}
	}
	if choice != defaultChoice {
		s.Took = Decision{kind, at, choice}
	}
	return choice
}

// Select returns which of n ready cases wins t's select. Even the default varies
// from one select to the next, because programs rely on that to be fair.
func (s *Scheduler) Select(t *Task, n int) int {
	t.selects++
	at := t.ID + uint64(t.selects)
	return int(s.decide(Select, at, Mix(at, 0)%uint64(n), Mix(s.key, at)%uint64(n)) % uint64(n))
}

// Tie returns the rank of a timer that t sets. Of timers due at one instant the
// lowest fires first, which by default is the one set first.
func (s *Scheduler) Tie(t *Task) uint32 {
	t.timers++
	s.timers++
	at := t.ID + uint64(t.timers)
	var seeded uint64
	if draw := Mix(s.key, at); draw&1 != 0 {
		seeded = draw >> 32
	}
	if rank := s.decide(Tie, at, 0, seeded); rank != 0 {
		return uint32(rank)
	}
	return 1<<31 + s.timers
}

// Draw returns the next random number of the line that site identifies, and how
// many that line has now drawn. Kind is Random or MapOrder.
//
// For MapOrder, 0 stands for the order that Go most often gives. A line gets
// that by default, but not for ever, because programs rely on the order to vary.
func (s *Scheduler) Draw(t *Task, kind Kind, site uint64) (n, nth uint64) {
	const steadyIterations = 64
	stream := Mix(t.family, site)
	count := s.draws.Add(stream | 1)
	*count++
	varies := s.decide(kind, site, 0, 1) != 0
	if *count > 1 {
		s.Took = Decision{} // one decision covers all of a line's draws
	}
	switch {
	case varies:
		return Mix(Mix(s.rules.Seed, stream), *count), *count
	case kind == MapOrder && *count <= steadyIterations:
		return 0, *count
	default:
		return Mix(stream, *count), *count
	}
}

// StartOffset returns how far into a minute the clock starts, in nanoseconds.
func (s *Scheduler) StartOffset() int64 {
	const second, defaultChoice = 1e9, 7_337_000_000 // far from the end of a minute, and of a second
	draw := Mix(s.key, saltStart)
	offset := draw % (60 * second)
	if edge := draw >> 60; edge < 4 { // bugs gather just before a second or a minute ends
		if edge < 2 {
			offset = 59 * second
		}
		offset += second - offset%second - 1<<(draw>>32%29)
	}
	offset = s.decide(Start, 0, defaultChoice, offset)
	s.Offered &^= Start // only a run that reads the clock can tell
	return int64(offset)
}

// stalls is where one seed holds tasks up, and for how long.
type stalls struct {
	stallLeft  int64  // of the run's bound
	stallFrom  uint64 // the next stall falls on the first eligible point from this step on
	stallOdds  uint64 // one line in stallOdds is eligible
	stallCount uint64
}

func (s *Scheduler) planStalls() {
	s.stallLeft = s.rules.Stall
	s.stallFrom, s.stallOdds = s.pickStep(saltStalls), 1
	if draw := Mix(s.key, saltStalls+1); draw%3 == 0 {
		s.stallFrom, s.stallOdds = 0, 2<<(draw>>8%6)
	}
}

// Stall returns how many nanoseconds to hold t up for, just after its Point at
// the line that site identifies. It is usually 0.
func (s *Scheduler) Stall(t *Task, site uint64) int64 {
	if s.rules.Stall == 0 && !s.rules.Scripted {
		return 0
	}
	at := t.ID + t.Steps
	var length int64
	if s.stallLeft > 0 && s.Steps >= s.stallFrom && Mix(s.key, ^site)%s.stallOdds == 0 {
		// Mostly one stall of the whole bound; else a shorter one, and more later.
		draw := Mix(s.key, saltStalls+2+s.stallCount)
		if length = s.stallLeft; draw%4 == 0 {
			length >>= 1 + draw>>8%4
		}
		s.stallLeft -= length
		s.stallCount++
		s.stallFrom = s.Steps + s.pickStep(draw)/2
	}
	return int64(s.decide(Stall, at, 0, uint64(length)))
}
