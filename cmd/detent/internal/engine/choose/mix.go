package choose

// Mix returns a well-spread number that depends on both a and b. All that looks
// random in a run is a Mix of the seed and of the moment, rather than the next
// number of a shared stream, so one extra draw somewhere changes nothing else.
func Mix(a, b uint64) uint64 {
	z := a*0xd1342543de82ef95 + b + 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// MixText is [Mix] for a text.
func MixText(a uint64, text string) uint64 {
	for i := range len(text) {
		a = (a ^ uint64(text[i])) * 0x100000001b3
	}
	return Mix(a, uint64(len(text)))
}
