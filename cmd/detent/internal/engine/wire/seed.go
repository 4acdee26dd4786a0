package wire

import (
	"math/rand/v2"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
)

// NewDrawSeed returns a random seed that varies random values, map order and select,
// as stock Go does, and keeps the schedule of seed 0.
func NewDrawSeed() uint64 { return 1<<63 + rand.Uint64N(1<<62)&^(choose.DrawSeedSpan-1) }
