package choose

// fewSwitches keeps the default order but for a few switches. Its failures
// are simple, and it gets deep into tests that more random orders fail early.
type fewSwitches struct{ switches changeSteps }

func newFewSwitches() strategy { return new(fewSwitches) }

func (f *fewSwitches) beginRun(s *Scheduler, round uint64) { f.switches = s.pickChangeSteps(round) }

func (*fewSwitches) selectNext(s *Scheduler, _ uint64) *Task { return s.ready.defaultNext() }

func (f *fewSwitches) selectPreemptor(s *Scheduler, _ *Task, _, at uint64) *Task {
	if f.switches.takeDue(s.Steps) {
		return s.pickTask(at)
	}
	return nil
}

func (*fewSwitches) observe(*Scheduler, *Task, taskChange) {}
