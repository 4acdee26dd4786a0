//go:build !race && linux

package memnet

const raceDetector = false

func hideSync()                     {}
func showSync()                     {}
func copyBytes(to, from []byte) int { return copy(to, from) }
func markWrite([]byte)              {}
func markRead(int, []byte)          {}
