package trial

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// CanLimitCores reports whether the [token.Cores] setting works on this system.
const CanLimitCores = true

// startOnOneCore calls start on a thread that may use one processor, as may the
// processes that it starts.
func startOnOneCore(start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &all); err != nil {
		return err
	}
	for cpu := 0; one.Count() == 0; cpu++ {
		if all.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		return err
	}
	defer func() { _ = unix.SchedSetaffinity(0, &all) }()
	return start()
}
