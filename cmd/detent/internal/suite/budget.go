package suite

import "github.com/detent/detent/cmd/detent/internal/spool"

// Bounds on the output that is kept. The stream itself is never cut.
const (
	fullOutputLimit     = 4 << 20 // of all failures in full; then as much again of truncatedOutputSize each
	truncatedOutputSize = 512
	rawLogLimit         = 64 << 20 // of one process
)

// An outputBudget counts the bytes of output that a run has kept.
type outputBudget int

const omittedOutputMarker = "[detent cut all the output here, having kept too much from other tests]\n"

// truncateToBudget returns as much of output as can still be kept.
func (used *outputBudget) truncateToBudget(output *spool.Clip, inFull bool) string {
	text := output.Shorten(truncatedOutputSize)
	switch {
	case inFull && *used < fullOutputLimit:
		text = output.String()
	case *used > 2*fullOutputLimit && len(text) > len(omittedOutputMarker):
		return omittedOutputMarker
	}
	*used += outputBudget(len(text))
	return text
}

// truncateToBudget returns as much of a failure's output as the run can still keep.
func (r *run) truncateToBudget(output *spool.Clip) string {
	return r.failureBudget.truncateToBudget(output, true)
}

// reservePaused counts the output of a test that waits in t.Parallel, as any number may,
// and shortens it if those that already wait have too much.
func (used *outputBudget) reservePaused(output *spool.Clip) outputBudget {
	if *used >= fullOutputLimit {
		output.Shrink(truncatedOutputSize)
	}
	size := outputBudget(output.Len())
	*used += size
	return size
}
