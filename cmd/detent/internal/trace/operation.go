package trace

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// An Operation is a step of a goroutine, located in the user's own module.
type Operation struct {
	Goroutine *Goroutine
	Step      wire.Step
	// After is true if it stands for the code that follows Step, up to the next switch
	// point. If Step started Goroutine, that is the goroutine's first code.
	After bool
	// Site is the line that a reader knows it by: in a test's goroutine, the line of the test
	// function; in another, the innermost line in the test's package, or else in the module.
	// Callee is the function that Site calls, or Step.Op.
	Site, Callee string
	// InnermostSite is the innermost line in the module, and StartSite the one that
	// started the goroutine. Any of the sites may be empty.
	InnermostSite, StartSite string
	// TestSite, if Site is not in a test file, is the innermost line of one that leads to it.
	TestSite string
}

// IsStart reports whether o is the first code of its goroutine.
func (o *Operation) IsStart() bool { return o.After && o.Step.Goroutine != o.Goroutine.Number }

// An Index locates the steps of one trace.
type Index struct {
	Trace      Trace
	Goroutines map[int]*Goroutine
	testDir    string
}

// NewIndex returns the index of t.
func NewIndex(t Trace) *Index {
	x := &Index{Trace: t, Goroutines: t.ListGoroutines()}
	for _, step := range t {
		if i := slices.IndexFunc(step.Stack, isInTestFile); i >= 0 {
			x.testDir = path.Dir(step.Stack[i].Site)
			break
		}
	}
	return x
}

func isInModule(f wire.Frame) bool { return f.User && IsInProject(f.Site) }

func isInTestFile(f wire.Frame) bool { return isInModule(f) && isTestFile(f.Site) }

func isTestFile(site string) bool { return strings.Contains(site, "_test.go:") }

// Locate returns the operation of step.
func (x *Index) Locate(step wire.Step) *Operation {
	g := x.Goroutines[step.Goroutine]
	o := &Operation{Goroutine: g, Step: step, After: step.After, Callee: step.Op, StartSite: x.FindStartSite(g)}
	if i := slices.IndexFunc(step.Stack, isInModule); i >= 0 {
		o.InnermostSite = step.Stack[i].Site
	}
	if i := x.selectFrame(step.Stack, g.IsTest); i >= 0 {
		o.setFrame(i)
	}
	if i := slices.IndexFunc(step.Stack, isInTestFile); i >= 0 && !isTestFile(o.Site) {
		o.TestSite = step.Stack[i].Site
	}
	return o
}

func (o *Operation) setFrame(index int) {
	stack := o.Step.Stack
	o.Site, o.Callee = stack[index].Site, o.Step.Op
	if index > 0 && (stack[index-1].User || o.Step.Event == choose.Spawned || stack[index].Site != o.Step.Site) {
		o.Callee = stack[index-1].Function
	}
}

// selectFrame returns the index of the frame for [Operation.Site], or -1.
func (x *Index) selectFrame(stack []wire.Frame, isTest bool) int {
	if isTest {
		outermost := -1
		for i, frame := range stack {
			if isInTestFile(frame) {
				if outermost = i; strings.Contains(frame.Function, ".Test") {
					break
				}
			}
		}
		if outermost >= 0 {
			return outermost
		}
	}
	if i := slices.IndexFunc(stack, func(f wire.Frame) bool { return isInModule(f) && path.Dir(f.Site) == x.testDir }); i >= 0 {
		return i
	}
	return slices.IndexFunc(stack, isInModule)
}

// FindStartSite returns the line in the module that started g, or else its nearest ancestor, or "".
func (x *Index) FindStartSite(g *Goroutine) string {
	for number := g.Number + 1; g.Number < number && g.Start.Event == choose.Spawned; g = x.Goroutines[g.Start.Goroutine] {
		if i := slices.IndexFunc(g.Start.Stack, isInModule); i >= 0 {
			return g.Start.Stack[i].Site
		}
		number = g.Number
	}
	return ""
}

// locateResumption returns the code with which the given goroutine continues from the step at index.
func (x *Index) locateResumption(goroutine, index int) *Operation {
	for _, step := range slices.Backward(x.Trace[:index]) {
		if step.Goroutine == goroutine && step.Site != "" {
			o := x.Locate(step)
			o.After = o.After || step.Event != choose.Paused && step.Event != choose.Stalled
			return o
		}
	}
	g := x.Goroutines[goroutine]
	site := x.FindStartSite(g)
	return &Operation{Goroutine: g, Step: g.Start, After: true, Site: site, StartSite: site}
}

// LocateFailure returns the operation that reported the failure or else, if the
// test's goroutine never resumed, its last wait. It returns nil if there is neither.
func (x *Index) LocateFailure() *Operation {
	if i := slices.IndexFunc(x.Trace, func(step wire.Step) bool { return step.Event == choose.Failed }); i >= 0 {
		return x.Locate(x.Trace[i])
	}
	for _, step := range slices.Backward(x.Trace) {
		if x.Goroutines[step.Goroutine].IsTest {
			if step.Event == choose.Blocked {
				return x.Locate(step)
			}
			break
		}
	}
	return nil
}

// ListChoiceSites returns the lines in the module at which decisions of the given kinds
// fell. A line of a dependency is listed only if no line of the module led to it.
func (x *Index) ListChoiceSites(decisions []wire.Decision, kinds choose.Kind) (sites []string) {
	callers := make(map[string]string)
	for _, step := range x.Trace {
		if step.Event == choose.Chose {
			callers[step.Site] = x.Locate(step).InnermostSite
		}
	}
	for _, d := range decisions {
		if d.Kind&kinds != 0 {
			sites = AppendUnique(sites, cmp.Or(callers[d.Site], d.Site))
		}
	}
	return sites
}
