package dispatch

import "sync/atomic"

var installed atomic.Pointer[Dispatcher]

// Main returns the process's main dispatcher, for code that cannot have one
// injected. It hands each task to the dispatcher that [SetMain] installed last,
// and panics if there is none.
func Main() Dispatcher { return global{} }

type global struct{}

func (global) Go(task func()) {
	d := installed.Load()
	if d == nil {
		panic("dispatch: Main is not set; call dispatch.SetMain at start-up, or dispatchtest.SetMain in a test")
	}
	(*d).Go(task)
}

// SetMain installs d behind [Main], and returns a function that puts back what
// was there. It panics if d is nil or Main itself.
func SetMain(d Dispatcher) (restore func()) {
	if _, isMain := d.(global); isMain || d == nil {
		panic("dispatch: SetMain needs a dispatcher that is neither nil nor Main itself")
	}
	previous := installed.Swap(&d)
	return func() { installed.Store(previous) }
}
