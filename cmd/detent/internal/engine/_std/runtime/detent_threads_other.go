//go:build !linux

package runtime

func simCountProcessThreads() int { return 0 }
