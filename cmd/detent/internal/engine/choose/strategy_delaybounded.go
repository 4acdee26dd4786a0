package choose

// delayBounded is delay-bounded scheduling (Emmi, Qadeer and Rakamarić, 2011): the default
// order, but at a few steps the task that would run is passed over for the next in line.
// Unlike fewSwitches, it also acts where a task blocks or ends.
type delayBounded struct{ delays changeSteps }

func newDelayBounded() strategy { return new(delayBounded) }

func (d *delayBounded) beginRun(s *Scheduler, round uint64) { d.delays = s.pickChangeSteps(round) }

func (d *delayBounded) selectNext(s *Scheduler, _ uint64) *Task {
	next := s.ready.defaultNext()
	if s.ready.len == 1 || !d.delays.takeDue(s.Steps) {
		return next
	}
	if next != s.ready.oldest {
		return s.ready.oldest
	}
	return next.newer
}

func (d *delayBounded) selectPreemptor(s *Scheduler, _ *Task, _, _ uint64) *Task {
	if d.delays.takeDue(s.Steps) {
		return s.ready.defaultNext()
	}
	return nil
}

func (*delayBounded) observe(*Scheduler, *Task, taskChange) {}
