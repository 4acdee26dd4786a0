package choose

// changePoints is PCT (Burckhardt and others, 2010): priorities are fixed,
// but for a few steps at which the running task drops to last.
type changePoints struct{ changes changeSteps }

func newChangePoints() strategy { return new(changePoints) }

func (c *changePoints) beginRun(s *Scheduler, round uint64) { c.changes = s.pickChangeSteps(round) }

func (*changePoints) selectNext(s *Scheduler, _ uint64) *Task { return s.ready.highest() }

func (c *changePoints) selectPreemptor(s *Scheduler, t *Task, _, _ uint64) *Task {
	if c.changes.takeDue(s.Steps) {
		s.demote(t)
	}
	return s.ready.highestAbove(t)
}

func (*changePoints) observe(*Scheduler, *Task, taskChange) {}
