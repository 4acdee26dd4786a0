package choose

import (
	"slices"
	"testing"
)

// playCalls returns the indexes in calls that f delays, and its decisions.
func playCalls(f Forcing, calls ...uint64) (delayed []int, decisions []Decision) {
	var s Scheduler
	rules := NewRules(f)
	s.Reset(&rules, Bubble{Name: "test"}, new(Task))
	for index, call := range calls {
		if s.Delay(Mix(call, 0)) > 0 {
			delayed, decisions = append(delayed, index), append(decisions, s.Took)
		}
	}
	return delayed, decisions
}

func TestSeedsDelayEachCallFromLastToFirst(t *testing.T) {
	for _, test := range []struct {
		vary     Kind
		expected [][]int // by seed, from 1
	}{
		{Delay, [][]int{{3}, {1}, {0}, nil, nil, {2}}},
		{Delay | Everything, [][]int{{3}, nil, {1}, nil, {0}, nil}},
		{Everything, [][]int{nil, nil, nil}},
	} {
		for index, expected := range test.expected {
			f := Forcing{Seed: uint64(index + 1), Vary: test.vary, Stall: 100, IOCallCount: 3}
			if delayed, _ := playCalls(f, 7, 8, 7, 9); !slices.Equal(delayed, expected) {
				t.Errorf("Vary %b, seed %d: delayed %v, expected %v", f.Vary, f.Seed, delayed, expected)
			}
		}
	}
}

func TestScriptedDelayFollowsItsCallWhenOthersChange(t *testing.T) {
	_, decisions := playCalls(Forcing{Seed: 2, Vary: Delay, Stall: 100, IOCallCount: 3}, 7, 8, 9)
	if delayed, _ := playCalls(Forcing{Scripted: true, Script: decisions}, 9, 7, 7, 6, 8, 8); !slices.Equal(delayed, []int{4}) {
		t.Errorf("delayed %v, expected only the first occurrence of call 8, at index 4", delayed)
	}
}
