package gallery

// CollectBuggy may drop lines: when a line is queued and stop is closed,
// select takes either.
func CollectBuggy(lines <-chan string, stop <-chan struct{}) (got []string) {
	for {
		select {
		case line := <-lines:
			got = append(got, line)
		case <-stop:
			return got
		}
	}
}

// Collect takes what is still queued before it returns.
func Collect(lines <-chan string, stop <-chan struct{}) []string {
	got := CollectBuggy(lines, stop)
	for range len(lines) {
		got = append(got, <-lines)
	}
	return got
}
