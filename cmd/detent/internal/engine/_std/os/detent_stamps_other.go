//go:build !linux

package os

import "time"

// Only on Linux are the times of files on virtual mode's clock.

func (*File) simOpened(int)         {}
func (*File) simWrote()             {}
func simTimesSet(string, time.Time) {}
