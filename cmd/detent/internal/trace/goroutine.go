package trace

import (
	"slices"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// A Goroutine is what a trace shows of one goroutine.
type Goroutine struct {
	Number int
	// Function is its outermost function in the user's code, if any step shows one.
	Function string
	// Start is the step that started it. It is zero for a top-level test's goroutine.
	Start wire.Step
	// IsTest is true if it runs a test, a subtest or a spec.
	IsTest bool
	// IsInternal is true if it runs only the standard library or detent's own machinery.
	IsInternal bool
}

// testRunners lists the functions that call a test's body.
var testRunners = []string{"testing.tRunner", "internal.Suite.runNode.func3"}

// ListGoroutines returns the goroutines of t, by number.
func (t Trace) ListGoroutines() map[int]*Goroutine {
	goroutines := map[int]*Goroutine{0: {}, 1: {Number: 1, IsTest: true}}
	get := func(number int) *Goroutine {
		if goroutines[number] == nil {
			goroutines[number] = &Goroutine{Number: number, IsInternal: true}
		}
		return goroutines[number]
	}
	for _, step := range t {
		g := get(step.Goroutine)
		if step.Event == choose.Spawned && step.Value != 1 {
			child := get(int(step.Value))
			child.Start, child.IsInternal = step, child.IsInternal && !isUserSpawn(step)
		}
		if g.Number == 0 || g.Function != "" {
			continue
		}
		for _, frame := range step.Stack {
			g.IsTest = g.IsTest || slices.Contains(testRunners, frame.Function)
			if frame.User && (g.Function == "" || !g.IsTest || isTestFile(frame.Site)) {
				g.Function, g.IsInternal = frame.Function, false
			}
		}
	}
	return goroutines
}

// isUserSpawn reports whether the goroutine that step starts runs a function of the user's.
func isUserSpawn(step wire.Step) bool {
	return len(step.Stack) > 0 && (step.Goroutine == 0 || step.Stack[0].User || step.Stack[0].Function == "sync.WaitGroup.Go")
}

// OmitInternal returns t without the internal goroutines, except where a decision concerns one.
func (t Trace) OmitInternal() Trace {
	goroutines := t.ListGoroutines()
	return slices.DeleteFunc(slices.Clone(t), func(step wire.Step) bool {
		startsInternal := step.Event == choose.Spawned && goroutines[int(step.Value)].IsInternal
		return !IsForced(step) && (goroutines[step.Goroutine].IsInternal || startsInternal)
	})
}
