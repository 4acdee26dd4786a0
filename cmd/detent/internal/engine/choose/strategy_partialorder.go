package choose

// partialOrder is partial-order sampling (Yuan, Yang and Gu, 2018): each operation
// draws a priority, and draws again when another task touches its object.
type partialOrder struct {
	// delaysTasks keeps one task in delayedTaskOdds below all others throughout. Left to
	// chance, a task seldom stays behind for more than a few steps.
	delaysTasks bool
}

func newPartialOrder() strategy { return new(partialOrder) }

func (p *partialOrder) beginRun(s *Scheduler, round uint64) { p.delaysTasks = round%3 != 0 }

func (*partialOrder) selectNext(s *Scheduler, _ uint64) *Task { return s.ready.highest() }

func (p *partialOrder) selectPreemptor(s *Scheduler, t *Task, _, at uint64) *Task {
	t.priority = p.samplePriority(s, t, at)
	next := s.ready.highestAbove(t)
	if next == nil {
		p.resampleConflicts(s, t)
	}
	return next
}

func (p *partialOrder) observe(s *Scheduler, t *Task, change taskChange) {
	switch change {
	case taskWoken:
		t.priority = p.samplePriority(s, t, t.ID+t.Steps)
	case taskResumed:
		p.resampleConflicts(s, t)
	}
}

func (p *partialOrder) samplePriority(s *Scheduler, t *Task, at uint64) uint64 {
	const delayedTaskOdds = 3
	if p.delaysTasks && Mix(^s.key, t.ID)%delayedTaskOdds == 0 {
		return Mix(s.key, at)>>2 | 1<<62
	}
	return s.drawPriority(at)
}

// resampleConflicts is called as t performs its operation.
func (p *partialOrder) resampleConflicts(s *Scheduler, t *Task) {
	const searchLimit = 16 // keeps a step's cost flat; among more tasks, two rarely conflict
	if !s.ready.ranked || t.object == 0 || s.ready.len > searchLimit {
		return
	}
	for conflictingTask := s.ready.oldest; conflictingTask != nil; conflictingTask = conflictingTask.newer {
		if conflictingTask.object == t.object {
			s.ready.setPriority(conflictingTask, p.samplePriority(s, conflictingTask, Mix(conflictingTask.ID, t.ID+t.Steps)))
		}
	}
}
