package measure

import (
	"os"
	"syscall"
)

// LargestMB returns the peak memory of an ended process or of one of its
// descendants, whichever was more. It is 0 if the system does not say.
func LargestMB(state *os.ProcessState) int {
	return int(state.SysUsage().(*syscall.Rusage).Maxrss >> 10)
}
