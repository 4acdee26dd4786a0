package choose

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// play runs tasks that each take the given number of steps. It returns who took
// each step, and what was decided.
func play(f Forcing, tasks, steps int) (order []int, decisions []Decision) {
	return playOn(new(Scheduler), f, tasks, steps, func(*Task) bool { return false })
}

// playOn is play, but leaves out the points that skip takes care of.
func playOn(s *Scheduler, f Forcing, tasks, steps int, skip func(*Task) bool) (order []int, decisions []Decision) {
	rules := NewRules(f)
	var main Task
	s.Reset(&rules, Bubble{Name: "test"}, &main)
	all, left := make([]Task, tasks), make([]int, tasks)
	for i := range all {
		s.Spawn(&main, &all[i])
		s.Ready(&all[i], true)
		left[i] = steps
	}
	note := func() {
		if s.Took.Kind != 0 {
			decisions, s.Took = append(decisions, s.Took), Decision{}
		}
	}
	for running := s.Next(&main); running != nil; note() {
		note()
		i := 0
		for &all[i] != running {
			i++
		}
		if left[i] == 0 {
			running = s.Next(running)
			continue
		}
		left[i]--
		order = append(order, i)
		if skip(running) {
			continue
		}
		if next := s.Point(running, uint64(left[i]), uintptr(1+left[i]%2)); next != nil {
			running = next
		}
	}
	return order, decisions
}

func TestSeedZeroIsGosOrder(t *testing.T) {
	order, decisions := play(Forcing{Vary: Everything}, 3, 2)
	if expected := []int{2, 2, 0, 0, 1, 1}; !slices.Equal(order, expected) || decisions != nil {
		t.Errorf("order %v with decisions %v, expected %v with none", order, decisions, expected)
	}
}

func TestEveryRunRepeatsFromItsSeedAndFromItsScript(t *testing.T) {
	for seed := range uint64(300) {
		f := Forcing{Seed: seed, Vary: Everything, Steps: seed % 2 * 40}
		tasks := 2 + int(seed%20)
		order, decisions := play(f, tasks, 8)
		if len(order) != tasks*8 {
			t.Fatalf("seed %d: %d steps of %d were taken", seed, len(order), tasks*8)
		}
		if again, _ := play(f, tasks, 8); !slices.Equal(order, again) {
			t.Fatalf("seed %d: %v, then %v", seed, order, again)
		}
		f.Scripted, f.Script = true, decisions
		if again, _ := play(f, tasks, 8); !slices.Equal(order, again) {
			t.Fatalf("seed %d: %v, but its script gives %v", seed, order, again)
		}
		f.Script = decisions[len(decisions)/2:]
		if part, _ := play(f, tasks, 8); len(part) != len(order) {
			t.Fatalf("seed %d: half of its script takes %d steps of %d", seed, len(part), len(order))
		}
	}
}

func TestSeedsReachEveryInterleaving(t *testing.T) {
	const expected = 90 // of three tasks of two steps: 6! / 2!2!2!
	seen := map[[6]int]bool{}
	for seed := range uint64(30_000) {
		order, _ := play(Forcing{Seed: seed, Vary: Everything}, 3, 2)
		seen[[6]int(order)] = true
	}
	if len(seen) != expected {
		t.Errorf("saw %d interleavings of %d", len(seen), expected)
	}
}

func TestVaryAndSparseLimitTheDecisions(t *testing.T) {
	for seed := range uint64(200) {
		_, picks := play(Forcing{Seed: seed, Vary: Pick}, 4, 5)
		if slices.ContainsFunc(picks, func(d Decision) bool { return d.Kind != Pick }) {
			t.Fatalf("seed %d: varying only Pick decided %v", seed, picks)
		}
		if _, sparse := play(Forcing{Seed: seed, Vary: Everything, Sparse: 2, Steps: 20}, 4, 5); len(sparse) > 2 {
			t.Fatalf("seed %d: two sparse switches became %v", seed, sparse)
		}
	}
}

func TestASpinnerStarvesNobody(t *testing.T) {
	for seed := range uint64(len(portfolio) + 1) {
		order, decisions := play(Forcing{Seed: seed, Vary: Everything}, 2, 3*starvationLimit)
		unfair := slices.Contains(decisions, Decision{Kind: Pick, Choice: unfairStarvationLimit})
		if other := slices.Index(order, 1-order[0]); other > starvationLimit && !unfair {
			t.Errorf("seed %d: the second task waited %d steps", seed, other)
		}
	}
}

func TestARunFarLongerThanExpectedReturnsToTheDefaultOrder(t *testing.T) {
	const expected, steps = 10, 4 * baseForcedLimit
	const most = baseForcedLimit + forcedPerStep*expected + 2 // the last one, and starvationLimit
	longest := 0
	for seed := range uint64(len(portfolio)) {
		f := Forcing{Seed: seed + 1, Vary: Everything, Steps: expected}
		order, decisions := play(f, 3, steps)
		longest = max(longest, len(decisions))
		f.Scripted, f.Script = true, decisions
		if again, _ := play(f, 3, steps); !slices.Equal(order, again) {
			t.Errorf("seed %d: its script gives another order", f.Seed)
		}
	}
	if longest < baseForcedLimit || longest > most {
		t.Errorf("the most decisions of a run are %d, expected %d to %d", longest, baseForcedLimit, most)
	}
}

func TestFastPathChangesNoRun(t *testing.T) {
	fastSteps := 0
	for seed := range uint64(40) {
		for _, vary := range []Kind{Everything, Pick, Draws} {
			f, tasks := Forcing{Seed: seed, Vary: vary}, 1+int(seed%3)
			order, decisions := play(f, tasks, starvationLimit+100)
			var s Scheduler
			quickOrder, quickDecisions := playOn(&s, f, tasks, starvationLimit+100, func(t *Task) bool {
				if !s.TryFastPath(t) {
					return false
				}
				fastSteps++
				return true
			})
			if !slices.Equal(order, quickOrder) || !slices.Equal(decisions, quickDecisions) {
				t.Fatalf("%+v, %d tasks: the fast path changed the run", f, tasks)
			}
		}
	}
	if fastSteps == 0 {
		t.Error("no point took the fast path")
	}
}

func TestOfferedHoldsTheKindsThatCameUp(t *testing.T) {
	for tasks, expected := range map[int]Kind{1: 0, 2: Switch | Pick} {
		var s Scheduler
		if playOn(&s, Forcing{}, tasks, 3, s.TryFastPath); s.Offered != expected {
			t.Errorf("%d tasks: offered %b, expected %b", tasks, s.Offered, expected)
		}
	}
}

func TestSomeSampledRunsLeaveATaskFarBehind(t *testing.T) {
	const tasks, steps, runs = 3, 50, 100
	behind := 0
	for round := range uint64(runs) {
		order, _ := play(Forcing{Seed: round*uint64(len(portfolio)) + 2, Vary: Everything}, tasks, steps)
		for task := range tasks {
			if others := order[steps/2 : (tasks-1)*steps]; !slices.Contains(others, task) {
				behind++
				break
			}
		}
	}
	if behind < runs/4 {
		t.Errorf("a task stayed behind in %d runs of %d", behind, runs)
	}
}

func TestAPairThatWakeEachOtherDelayAQueueOnce(t *testing.T) {
	var s Scheduler
	var ping, pong Task
	s.Reset(new(Rules), Bubble{}, &ping)
	queue := make([]Task, 100)
	for i := range queue {
		s.Ready(&queue[i], false)
	}
	for running, served := &ping, 0; served < len(queue); running = s.Next(running) {
		switch running {
		case &ping:
			s.Ready(&pong, true)
		case &pong:
			s.Ready(&ping, true)
		default:
			served++
		}
	}
	if s.Steps > 2*starvationLimit {
		t.Errorf("the queue was served after %d steps", s.Steps)
	}
}

func TestForceFairTurnRunsTheOldestTaskOnce(t *testing.T) {
	var s Scheduler
	var running, first, second Task
	s.Reset(new(Rules), Bubble{}, &running)
	s.Ready(&first, false)
	s.Ready(&second, true)
	s.ForceFairTurn()
	if next := s.Point(&running, 1, 0); next != &first {
		t.Error("the turn did not go to the first to be ready")
	}
	if s.Point(&first, 1, 0) != nil {
		t.Error("a second turn was given")
	}
}

func TestStallsStayWithinTheirBound(t *testing.T) {
	const bound = 1000
	stalled := 0
	for seed := range uint64(200) {
		var s Scheduler
		var task Task
		rules := NewRules(Forcing{Seed: seed, Vary: Everything, Steps: 50, Stall: bound})
		s.Reset(&rules, Bubble{}, &task)
		var total int64
		for site := range uint64(50) {
			s.Point(&task, site, 0)
			total += s.Stall(&task, site)
		}
		if total > bound || seed == 0 && total != 0 {
			t.Fatalf("seed %d stalled for %d", seed, total)
		}
		if total > 0 {
			stalled++
		}
	}
	if stalled < 150 {
		t.Errorf("only %d seeds of 200 stalled", stalled)
	}
}

func TestOneLinesDrawsDoNotShiftAnothers(t *testing.T) {
	draws := func(others int) (got []uint64) {
		var s Scheduler
		var task Task
		rules := NewRules(Forcing{Seed: 5, Vary: Everything})
		s.Reset(&rules, Bubble{}, &task)
		for range 3 {
			for range others {
				s.Draw(&task, Random, 1)
			}
			n, _ := s.Draw(&task, Random, 2)
			got = append(got, n)
		}
		return got
	}
	if alone, mixed := draws(0), draws(4); !slices.Equal(alone, mixed) || alone[0] == alone[1] {
		t.Errorf("alone %x, among others %x", alone, mixed)
	}
}

func TestTableAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var table Table[int]
	model := map[uint64]int{}
	for i := range 50_000 {
		key := 1 + r.Uint64N(200)*4096
		expected, present := model[key]
		if got := table.Find(key); (got != nil) != present || present && *got != expected {
			t.Fatalf("step %d: Find(%d) = %v, expected %d, %v", i, key, got, expected, present)
		}
		if present && r.IntN(2) == 0 {
			table.Delete(key)
			delete(model, key)
		} else {
			*table.Add(key), model[key] = i, i
		}
	}
}

func TestArrangeIgnoresWhereRanksStood(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for draw := range uint64(50) {
		ranks := make([]uint64, 1+r.IntN(60))
		for i := range ranks {
			ranks[i] = r.Uint64()
		}
		arranged := func() (got []uint64) {
			order, ok := Arrange(ranks, draw)
			if !ok {
				t.Fatal("distinct ranks were called tied")
			}
			for _, i := range order {
				got = append(got, ranks[i])
			}
			return got
		}
		first := arranged()
		r.Shuffle(len(ranks), func(i, j int) { ranks[i], ranks[j] = ranks[j], ranks[i] })
		if again := arranged(); !slices.Equal(first, again) || draw == 0 && !slices.IsSorted(first) {
			t.Fatalf("draw %d: %v, then %v", draw, first, again)
		}
		if slices.Sort(first); !slices.Equal(first, slices.Sorted(slices.Values(ranks))) {
			t.Fatalf("draw %d lost a rank", draw)
		}
	}
	if _, ok := Arrange([]uint64{7, 3, 7}, 0); ok {
		t.Error("a tie went unreported")
	}
}

func TestRecordIsOneLineWhateverItHolds(t *testing.T) {
	long := strings.Repeat("\t\n", 2000)
	r := Record{Tag: TagStep, Numbers: [4]uint64{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}, What: long, File: long, Line: 1 << 30}
	var buf [1024]byte
	line := r.Encode(&buf)
	if &line[0] != &buf[0] || strings.Count(string(line), "\t") != 10 || strings.Count(string(line), "\n") != 1 {
		t.Errorf("got %d bytes: %q", len(line), line)
	}
}

// Tokens hold seeds, so the schedule of a seed must never change.
func TestSeedsKeepTheirSchedules(t *testing.T) {
	var digest uint64
	for seed := range uint64(2000) {
		f := Forcing{Seed: seed, Vary: Everything, Steps: seed % 4 * 30, Sparse: int(seed % 23 / 20 * (seed % 5))}
		order, decisions := play(f, 2+int(seed%19), 6)
		digest = MixText(digest, fmt.Sprint(order, decisions))
	}
	if expected := uint64(0x6885465107df73a9); digest != expected {
		t.Errorf("the schedules have digest %#x, expected %#x", digest, expected)
	}
}

func TestEveryStrategyVariesTheOrderAndRepeatsFromItsScript(t *testing.T) {
	for index := range StrategyCount {
		orders := map[string]bool{}
		for seed := range uint64(200) {
			f := Forcing{Seed: seed + 1, Vary: Everything, Strategy: index, Steps: 16}
			order, decisions := play(f, 4, 3)
			orders[fmt.Sprint(order)] = true
			f.Scripted, f.Script = true, decisions
			if again, _ := play(f, 4, 3); len(order) != 12 || !slices.Equal(order, again) {
				t.Fatalf("strategy %d, seed %d: %v, but its script gives %v", index, f.Seed, order, again)
			}
		}
		if len(orders) < 20 {
			t.Errorf("strategy %d gave %d orders in 200 runs", index, len(orders))
		}
	}
}

type runCounter struct {
	randomWalk
	runs int
}

func (c *runCounter) beginRun(*Scheduler, uint64) { c.runs++ }

func TestStrategyKeepsStateBetweenRuns(t *testing.T) {
	counter := new(runCounter)
	s := Scheduler{instances: []strategy{1: counter, 2: nil}}
	for _, index := range []int{1, 2, 1} {
		s.Reset(&Rules{Forcing: Forcing{Strategy: index}}, Bubble{}, new(Task))
	}
	if counter.runs != 2 {
		t.Errorf("the strategy counted %d runs, expected 2", counter.runs)
	}
}
