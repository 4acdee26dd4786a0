//go:build race

package race

import (
	"runtime"
	"unsafe"
)

// Enabled reports whether the program was built with -race.
const Enabled = true

// Disable hides the calling goroutine's synchronization, go statements included,
// until the matching Enable. A goroutine started meanwhile is ordered after
// nothing, not even package initialization, so it must first acquire a Point.
func Disable() { runtime.RaceDisable() }

// Enable undoes one Disable.
func Enable() { runtime.RaceEnable() }

// Release orders all that the caller has done before every later Acquire of p.
func (p *Point) Release() { runtime.RaceReleaseMerge(unsafe.Pointer(p)) }

// Acquire orders the caller after every earlier Release of p.
func (p *Point) Acquire() { runtime.RaceAcquire(unsafe.Pointer(p)) }

// CallAfter calls f as if on a goroutine that is ordered after first and second
// only. So what f wakes or starts is not ordered after the caller. f must not block.
func CallAfter(first, second *Point, f func()) {
	Disable()
	defer Enable()
	done := make(chan struct{}, 1)
	go callAfter(first, second, f, done)
	<-done
}

func callAfter(first, second *Point, f func(), done chan<- struct{}) {
	first.Acquire()
	second.Acquire()
	defer func() { done <- struct{}{} }()
	f()
}
