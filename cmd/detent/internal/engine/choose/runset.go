package choose

// A Task is a goroutine as the scheduler sees it.
type Task struct {
	// ID depends on the test's name and on who started whom, but not on the
	// order in which goroutines happened to run.
	ID uint64
	// Steps counts the task's own switch points and waits.
	Steps uint64

	family uint64 // the ID of the test that it belongs to, which keys its random draws
	// Each kind of choice has its own count, so that one kind never shifts another.
	children, selects, timers uint32

	priority uint64
	object   uintptr // what its next operation touches, if it is paused before one

	older, newer *Task  // neighbors in the run set
	index        int    // in the run set's heap
	since        uint64 // the scheduler's step at which it joined the run set
}

// A runSet holds the tasks that could run, in two orders at once: Go's own,
// which is the default, and by priority.
type runSet struct {
	oldest, newest *Task
	// runNext is the task woken last. As in Go, it goes before the others.
	runNext    *Task
	len        int
	ranked     bool // whether byPriority is kept
	byPriority heap[*Task]
}

func (r *runSet) add(t *Task) {
	r.link(t)
	r.len++
	if r.ranked {
		r.byPriority.push(ranked[*Task]{t.priority, t, &t.index})
	}
}

func (r *runSet) link(t *Task) {
	t.older, t.newer = r.newest, nil
	if r.newest == nil {
		r.oldest = t
	} else {
		r.newest.newer = t
	}
	r.newest = t
}

func (r *runSet) remove(t *Task) {
	if t.older == nil {
		r.oldest = t.newer
	} else {
		t.older.newer = t.newer
	}
	if t.newer == nil {
		r.newest = t.older
	} else {
		t.newer.older = t.older
	}
	t.older, t.newer = nil, nil
	r.len--
	if r.runNext == t {
		r.runNext = nil
	}
	if r.ranked {
		r.byPriority.remove(t.index)
	}
}

// defaultNext returns the task that Go would run next on one core.
func (r *runSet) defaultNext() *Task {
	if r.runNext != nil {
		return r.runNext
	}
	return r.oldest
}

func (r *runSet) highest() *Task { return r.byPriority[0].item }

// highestAbove returns the task of highest priority, or nil if that is not above t's.
func (r *runSet) highestAbove(t *Task) *Task {
	if top := r.byPriority[0]; top.rank > t.priority {
		return top.item
	}
	return nil
}

func (r *runSet) setRanked(on bool) {
	r.ranked, r.byPriority = on, r.byPriority[:0]
	for t := r.oldest; on && t != nil; t = t.newer {
		r.byPriority.push(ranked[*Task]{t.priority, t, &t.index})
	}
}

func (r *runSet) setPriority(t *Task, priority uint64) {
	t.priority, r.byPriority[t.index].rank = priority, priority
	r.byPriority.fix(t.index)
}

// named returns the task that a decision chose, or the usual one if it is not here.
func (r *runSet) named(choice uint64) *Task {
	for t := r.oldest; t != nil; t = t.newer {
		if t.name() == choice {
			return t
		}
	}
	return r.defaultNext()
}

// name is the ID made short, to keep tokens short.
func (t *Task) name() uint64 { return TaskChoice(t.ID) }

// TaskChoice returns the [Decision.Choice] of a Switch or Pick that runs the task with the given ID.
func TaskChoice(id uint64) uint64 { return id >> 32 }
