//go:build race && linux

package memnet

import (
	"runtime"
	"syscall"
	"unsafe"
)

const raceDetector = true

// uninstrumented is true in the engine's copy of the package, whose functions are all
// go:norace. Function literals are not, so they must touch only their own socket.
var uninstrumented bool

// hideSync hides the caller's synchronization from the race detector, until showSync.
func hideSync() {
	if uninstrumented {
		runtime.RaceDisable()
	}
}

func showSync() {
	if uninstrumented {
		runtime.RaceEnable()
	}
}

// copyBytes is copy, which the race detector would see even in a go:norace function.
func copyBytes(to, from []byte) int {
	n := min(len(to), len(from))
	for i := range n {
		to[i] = from[i]
	}
	return n
}

// The race detector orders every read of a descriptor after every earlier write
// to one. A program that is clean thanks to that must stay clean, so these two
// make the same marks, with system calls that do nothing else.

func markWrite(p []byte) {
	_, _ = syscall.Write(-1, nil)
	runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(p)), len(p))
}

// markRead is called under hideSync.
func markRead(fd int, p []byte) {
	showSync()
	defer hideSync()
	runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(p)), len(p))
	_, _ = syscall.Read(fd, nil)
}
