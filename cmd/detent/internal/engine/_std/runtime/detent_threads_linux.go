package runtime

import (
	"internal/strconv"
	"internal/stringslite"
	"unsafe"
)

var simStatusPath = []byte("/proc/self/status\x00")

// simStatus is guarded by virtual mode's lock.
var simStatus [16 << 10]byte

// simCountProcessThreads returns the number of threads in the process, or 0 if it is unknown.
func simCountProcessThreads() int {
	fd := open(&simStatusPath[0], _O_RDONLY|_O_CLOEXEC, 0)
	if fd < 0 {
		return 0
	}
	n := read(fd, unsafe.Pointer(&simStatus), int32(len(simStatus)))
	closefd(fd)
	_, rest, _ := stringslite.Cut(unsafe.String(&simStatus[0], max(n, 0)), "\nThreads:\t")
	text, _, _ := stringslite.Cut(rest, "\n")
	count, _ := strconv.Atoi(text)
	return count
}
