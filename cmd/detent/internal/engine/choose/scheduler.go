package choose

// starvationLimit is how many steps the others may take before the task that has waited
// longest gets a turn whatever the strategy, so that a spin loop ends. One seed in
// unfairOdds has unfairStarvationLimit instead, about a time slice of a real scheduler.
const (
	starvationLimit       = 4096
	unfairStarvationLimit = 1 << 20
	unfairOdds            = 8
)

// Goroutines that spin for each other can take any number of steps in a adversarial order,
// and would seem hung. So a run has unfairStarvationLimit only so many times, and returns to the
// default order once it has left that far more often than it was expected to take steps.
const (
	maxUnfairTurns  = 4
	baseForcedLimit = 50_000
	forcedPerStep   = 4
)

// Rules are a [Forcing] made ready for use. Any number of schedulers may share them.
type Rules struct {
	Forcing
	script Table[uint64]
}

// NewRules prepares f.
func NewRules(f Forcing) Rules {
	r := Rules{Forcing: f}
	for _, d := range f.Script {
		*r.script.Add(scriptKey(d.Kind, d.At)) = d.Choice
	}
	return r
}

func scriptKey(kind Kind, at uint64) uint64 { return Mix(uint64(kind), at) | 1 }

// A Scheduler makes the choices of one bubble, in which one task runs at a time.
// It is not safe for concurrent use.
type Scheduler struct {
	// Steps counts the switch points passed and the waits begun.
	Steps uint64
	// Took is the latest decision. The caller reads it and clears it.
	Took Decision
	// Overtaken is the task whose turn the latest Pick gave to another. The caller clears it.
	Overtaken *Task
	// Offered lists the kinds of choice that have come up, whatever was chosen. A
	// seed that varies none of them repeats the run.
	Offered Kind

	rules           *Rules
	seeded          Kind   // the kinds that the seed decides
	key             uint64 // the seed, mixed with the bubble's name
	length          uint64 // how many steps the run is expected to take
	ready           runSet
	fairAt          uint64 // the step of the latest turn given for fairness
	starvationLimit uint64 // 0 until it has been decided
	fairTurnForced  bool
	forced          uint64 // the switches and picks so far
	fairTurns       uint64
	fastPathUntil   uint64 // the step up to which no point can decide anything
	demotions       uint64
	strategy        strategy
	instances       []strategy // kept from run to run
	stalls
	delays
	timers uint32
	draws  Table[uint64] // how many draws each line has made
}

// A Bubble says which of a test's bubbles a scheduler is for.
type Bubble struct {
	Name string
	// Nth counts the test's earlier bubbles, so that each tries another strategy.
	Nth uint64
	// Steps is the length of the longest of those, in case the rules give none.
	Steps uint64
}

// Reset starts a run whose first task is first. Tasks that are ready stay so.
func (s *Scheduler) Reset(rules *Rules, b Bubble, first *Task) {
	name := MixText(b.Nth, b.Name)
	*s = Scheduler{rules: rules, key: Mix(rules.Seed, name), ready: s.ready, timers: s.timers, instances: s.instances}
	if s.length = rules.Steps; s.length == 0 {
		s.length = b.Steps
	}
	if s.length == 0 {
		s.length = 4 << (Mix(s.key, saltLength) % 11)
	}
	if rules.Seed != 0 && !rules.Scripted {
		s.seeded = rules.Vary
	}
	s.planDelay()
	s.beginStrategy(rules.Seed + b.Nth)
	s.planStalls()
	for t := s.ready.oldest; t != nil; t = t.newer {
		t.since = 0
	}
	s.Name(first, name)
}

// Name gives t, which is not in the run set, an identity that owes nothing to
// its past. Its draws, and those of its descendants, are then its own.
func (s *Scheduler) Name(t *Task, name uint64) {
	*t = Task{ID: name, family: name, priority: s.drawPriority(name)}
}

// Spawn makes child a new task started by parent.
func (s *Scheduler) Spawn(parent, child *Task) {
	parent.children++
	s.Name(child, Mix(parent.ID, uint64(parent.children)))
	child.family = parent.family
}

// Waiting returns how many tasks are ready to run.
func (s *Scheduler) Waiting() int { return s.ready.len }

// Ready adds t to the tasks that can run. By default the latest with runNext set runs
// first, and the rest in order of arrival.
func (s *Scheduler) Ready(t *Task, runNext bool) {
	t.object = 0
	s.strategy.observe(s, t, taskWoken)
	s.queue(t)
	if runNext {
		s.ready.runNext = t
	}
}

func (s *Scheduler) queue(t *Task) {
	t.since, s.fastPathUntil = s.Steps, 0
	s.ready.add(t)
}

// Next removes and returns the task to run now that t has blocked or ended.
// It returns nil if none is ready.
func (s *Scheduler) Next(t *Task) *Task {
	at := s.step(t)
	if s.ready.len == 0 {
		return nil
	}
	if s.ready.len > 1 {
		s.Offered |= Pick
	}
	// Two tasks that wake each other must not delay each task of a long queue by
	// starvationLimit steps. On a real machine other cores would run those.
	if s.starvationLimit != 0 && s.Steps-s.ready.oldest.since >= s.starvationLimit {
		s.ready.runNext = nil
	}
	defaultChoice := s.ready.defaultNext()
	if s.decideStarvationLimit() {
		return s.take(defaultChoice)
	}
	if starved := s.starved(t); starved != nil {
		return s.take(starved)
	}
	next := defaultChoice
	if choice, ok := s.scripted(Pick, at); ok {
		next = s.ready.named(choice)
	} else if s.seeded&Pick != 0 {
		next = s.strategy.selectNext(s, at)
	}
	if next != defaultChoice {
		s.force(Pick, at, next)
		s.Overtaken = defaultChoice
	}
	return s.take(next)
}

// Yield is Next for a task that offers its turn to the others. If it returns
// another task, t is ready again. They may not take it: on a real machine they
// can be on other cores, and no nearer to running than before.
func (s *Scheduler) Yield(t *Task) *Task {
	if at := ^(t.ID + t.Steps); s.ready.len > 0 && s.decide(Pick, at, 0, Mix(s.key, at)&1) != 0 {
		s.step(t)
		return nil
	}
	next := s.Next(t)
	if next != nil {
		s.demote(t)
		s.queue(t)
	}
	return next
}

// Point is called before t touches object at the line that site identifies. It
// returns nil if t goes on. Otherwise t is ready again, and the result runs instead.
func (s *Scheduler) Point(t *Task, site uint64, object uintptr) *Task {
	at := s.step(t)
	if s.fastPathUntil = s.Steps + s.countFastPathSteps(); s.ready.len == 0 {
		return nil
	}
	if s.Offered |= Switch; s.decideStarvationLimit() {
		return nil
	}
	t.object = object
	next := s.starved(t)
	if next == nil {
		if choice, ok := s.scripted(Switch, at); ok {
			next = s.ready.named(choice)
		} else if s.seeded&Switch != 0 {
			next = s.strategy.selectPreemptor(s, t, site, at)
		}
		if next == nil {
			return nil
		}
		s.force(Switch, at, next)
	}
	s.take(next)
	s.queue(t)
	return next
}

// TryFastPath stands for [Scheduler.Point] and [Scheduler.Stall] at a point where they are
// sure to decide nothing, and reports whether this is one. It follows no pointers,
// so the running task need not exclude a caller of [Scheduler.Ready].
func (s *Scheduler) TryFastPath(t *Task) bool {
	if s.Steps >= s.fastPathUntil {
		return false
	}
	s.step(t)
	return true
}

// countFastPathSteps returns how many more points can decide nothing, unless another task becomes ready.
func (s *Scheduler) countFastPathSteps() uint64 {
	switch {
	case s.rules.Scripted || s.rules.Stall != 0:
		return 0
	case s.ready.len == 0:
		return unfairStarvationLimit
	case s.ready.ranked || s.fairTurnForced:
		return 0
	}
	const lastSure = starvationLimit - 2 // the step before decideStarvationLimit acts
	return lastSure - min(s.waited(), lastSure)
}

// force notes that next runs out of its turn.
func (s *Scheduler) force(kind Kind, at uint64, next *Task) {
	s.Took = Decision{kind, at, next.name()}
	if s.forced++; s.rules.Steps != 0 && s.forced > baseForcedLimit+forcedPerStep*s.rules.Steps {
		s.seeded &^= Switch | Pick
	}
}

// step counts a step of t and returns the name of the moment.
func (s *Scheduler) step(t *Task) (at uint64) {
	s.Steps++
	t.Steps++
	return t.ID + t.Steps
}

func (s *Scheduler) take(t *Task) *Task {
	s.ready.remove(t)
	s.strategy.observe(s, t, taskResumed)
	return t
}

func (s *Scheduler) waited() uint64 { return s.Steps - max(s.ready.oldest.since, s.fairAt) }

// decideStarvationLimit decides, the first time that it matters, how fair the run is. It
// reports whether it just did, since a step has room for only one decision.
func (s *Scheduler) decideStarvationLimit() bool {
	if s.starvationLimit != 0 || s.waited() < starvationLimit-1 {
		return false
	}
	seeded := uint64(starvationLimit)
	if Mix(s.key, saltFairness)%unfairOdds == 0 {
		seeded = unfairStarvationLimit
	}
	s.starvationLimit = s.decide(Pick, 0, starvationLimit, seeded)
	return true
}

// WaitingSince returns the step from which the next turn for fairness is counted,
// and false if no task is ready.
func (s *Scheduler) WaitingSince() (step uint64, ok bool) {
	if s.ready.len == 0 {
		return 0, false
	}
	return s.Steps - s.waited(), true
}

// ForceFairTurn gives the next turn to the task that has waited longest, for a caller who
// knows that steps are taking long. No script repeats that.
func (s *Scheduler) ForceFairTurn() { s.fairTurnForced, s.fastPathUntil = true, 0 }

// starved returns the task that has waited longest, if that has been too long.
func (s *Scheduler) starved(running *Task) *Task {
	if !s.fairTurnForced && (s.starvationLimit == 0 || s.waited() < s.starvationLimit) {
		return nil
	}
	s.fairAt, s.fairTurnForced = s.Steps, false
	if s.fairTurns++; s.fairTurns >= maxUnfairTurns {
		s.starvationLimit = min(s.starvationLimit, starvationLimit)
	}
	s.demote(running)
	return s.ready.oldest
}

func (s *Scheduler) scripted(kind Kind, at uint64) (choice uint64, ok bool) {
	if s.rules.Scripted {
		if found := s.rules.script.Find(scriptKey(kind, at)); found != nil {
			return *found, true
		}
	}
	return 0, false
}
