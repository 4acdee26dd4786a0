package choose

// A strategy orders the tasks of a run. Each has a file of its own and an entry in
// [strategies].
//
// A [Scheduler] keeps one value of each strategy for life, which in virtual mode is that
// of the process, so fields that beginRun leaves alone last from run to run. A strategy
// that learns in this way gives a run that only its script repeats, not its seed.
//
// Methods need pointer receivers, and none may be promoted from an embedded field: the
// compiler's wrappers would call the race detector from inside the runtime.
type strategy interface {
	// beginRun prepares a run. Round counts the strategy's earlier turns in a search.
	beginRun(s *Scheduler, round uint64)
	// selectNext returns the ready task to run when the running one has blocked or ended.
	// There is at least one. At identifies the step.
	selectNext(s *Scheduler, at uint64) *Task
	// selectPreemptor returns the ready task to run in place of t, which is at a switch
	// point on the line that site identifies, or nil to let t go on.
	selectPreemptor(s *Scheduler, t *Task, site, at uint64) *Task
	// observe reports a change in t's state.
	observe(s *Scheduler, t *Task, change taskChange)
}

type taskChange uint8

const (
	taskWoken   taskChange = iota // it is about to join the run set
	taskResumed                   // it has left the run set, to perform its operation
)

// strategies is indexed by [Forcing.Strategy]. Tokens store the index, so only append.
var strategies = [...]func() strategy{
	nil, // the portfolio
	newFewSwitches,
	newPartialOrder,
	newChangePoints,
	newRandomWalk,
	newSlowLines,
	newDelayBounded,
}

// StrategyCount is one more than the highest [Forcing.Strategy].
const StrategyCount = len(strategies)

// portfolio is strategy 0: successive seeds take these in turn. Index is into
// [strategies], and the entry is the nth of that strategy's turns. It must never change.
var portfolio = [...]struct {
	index      int
	nth, turns uint64
}{{1, 0, 2}, {2, 0, 3}, {2, 1, 3}, {3, 0, 2}, {4, 0, 1}, {2, 2, 3}, {1, 1, 2}, {5, 0, 1}, {3, 1, 2}}

// Salts keep apart the numbers that are drawn once for a whole run.
const (
	saltLength = 1<<63 + iota<<32
	saltChanges
	saltOdds
	saltStalls
	saltStart
	saltFairness
)

func (s *Scheduler) beginStrategy(round uint64) {
	index := s.rules.Strategy
	switch {
	case s.rules.Sparse > 0:
		index = portfolio[0].index
	case index == 0:
		turn := portfolio[round%uint64(len(portfolio))]
		index, round = turn.index, round/uint64(len(portfolio))*turn.turns+turn.nth
	}
	s.ready.setRanked(s.seeded&(Switch|Pick) != 0)
	if s.instances == nil {
		s.instances = make([]strategy, StrategyCount)
	}
	if s.instances[index] == nil {
		s.instances[index] = strategies[index]()
	}
	s.strategy = s.instances[index]
	s.strategy.beginRun(s, round)
}

// pickStep picks one of the steps that the run is expected to take.
func (s *Scheduler) pickStep(salt uint64) uint64 { return 1 + Mix(s.key, salt)%s.length }

// pickOdds picks the n of the run's "one in n", from 2 to 64.
func (s *Scheduler) pickOdds() uint64 { return 2 << (Mix(s.key, saltOdds) % 6) }

// pickTask picks one of the ready tasks.
func (s *Scheduler) pickTask(at uint64) *Task {
	return s.ready.byPriority[Mix(s.key, ^at)%uint64(s.ready.len)].item
}

func (s *Scheduler) drawPriority(id uint64) uint64 { return Mix(s.key, id) | 1<<63 }

// demote gives t, which is not in the run set, the lowest priority so far.
func (s *Scheduler) demote(t *Task) {
	s.demotions++
	t.priority = 1<<62 - s.demotions
}

// changeSteps are the few steps at which a strategy acts. 0 is none.
type changeSteps [8]uint64

// pickChangeSteps picks one to three steps, or as many as [Forcing.Sparse] says.
func (s *Scheduler) pickChangeSteps(round uint64) (steps changeSteps) {
	count := 1 + int(Mix(s.key, saltChanges)%3)
	if s.rules.Sparse > 0 {
		count = min(s.rules.Sparse, len(steps))
	}
	// Successive rounds sweep the first change over every step, in a scattered order,
	// so that a window one step wide is sure to be hit.
	const prime = 2654435761
	steps[0] = 1 + round%s.length*prime%s.length
	for i := 1; i < count; i++ {
		steps[i] = steps[0] + 1 + Mix(s.key, saltChanges+uint64(i))%(s.length-steps[0]+1)
	}
	return steps
}

// takeDue reports, once for each of the steps, that it is no later than now.
func (c *changeSteps) takeDue(now uint64) bool {
	for i, step := range c {
		if step != 0 && step <= now {
			c[i] = 0
			return true
		}
	}
	return false
}
