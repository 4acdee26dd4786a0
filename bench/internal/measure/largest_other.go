//go:build !linux

package measure

import "os"

// LargestMB is 0, since only Linux is asked.
func LargestMB(*os.ProcessState) int { return 0 }
