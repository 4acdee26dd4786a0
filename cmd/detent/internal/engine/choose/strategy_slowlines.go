package choose

// slowLines drops a task to last at one line in odds. A line run once is as likely
// to be picked as one in a hot loop.
type slowLines struct{ odds uint64 }

func newSlowLines() strategy { return new(slowLines) }

func (l *slowLines) beginRun(s *Scheduler, _ uint64) { l.odds = s.pickOdds() }

func (*slowLines) selectNext(s *Scheduler, _ uint64) *Task { return s.ready.highest() }

func (l *slowLines) selectPreemptor(s *Scheduler, t *Task, site, at uint64) *Task {
	if Mix(s.key, site)%l.odds == 0 && Mix(s.key, at)%4 != 0 {
		s.demote(t)
	}
	return s.ready.highestAbove(t)
}

func (*slowLines) observe(*Scheduler, *Task, taskChange) {}
