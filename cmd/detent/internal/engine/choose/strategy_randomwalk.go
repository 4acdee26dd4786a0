package choose

// randomWalk switches to any other task at one point in odds.
type randomWalk struct{ odds uint64 }

func newRandomWalk() strategy { return new(randomWalk) }

func (r *randomWalk) beginRun(s *Scheduler, _ uint64) { r.odds = s.pickOdds() }

func (*randomWalk) selectNext(s *Scheduler, at uint64) *Task { return s.pickTask(at) }

func (r *randomWalk) selectPreemptor(s *Scheduler, _ *Task, _, at uint64) *Task {
	if Mix(s.key, at)%r.odds == 0 {
		return s.pickTask(at)
	}
	return nil
}

func (*randomWalk) observe(*Scheduler, *Task, taskChange) {}
