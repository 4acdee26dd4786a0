package token

import (
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
)

// A Mode says how much of a test the engine controls. Tokens store its number.
type Mode uint8

// The modes.
const (
	Virtual Mode = iota // all of it, on virtual time
	Bubbles             // the bubbles that it opens itself
	Real                // nothing that detent varies: it runs as under go test
)

// Conditions are all that detent controls about a run. The zero value runs a
// test once, alone, on virtual time, with every choice at its default.
type Conditions struct {
	Mode Mode
	// Before and After list the other tests that start in the same process, in order.
	Before, After []string
	// Count, if above 1, repeats the test in the process, as -count does.
	Count int
	// Parallel is the most tests that run in parallel. 0 is the mode's default.
	Parallel int
	// CPU is the value of -test.cpu.
	CPU string
	// SeedAllTests gives Seed to the other tests too, as detent test does.
	SeedAllTests bool
	// Unplanned runs the process without a plan: Count applies to
	// all its tests, and the engine reports nothing.
	Unplanned bool

	Settings []Setting
	// Load, in Real mode, keeps the processors busy, and suspends the process
	// for up to Stall at random moments.
	Load bool

	choose.Forcing
	// Instant, if not 0, is the start time of the virtual clock, in Unix nanoseconds.
	Instant int64
	// Salt, with the seed, decides crypto/rand's bytes in virtual mode. If it is 0,
	// a run gets its package's, which is new in each command.
	Salt uint32
	// FreeDraws leaves random draws to Go, so that no two runs have the same.
	FreeDraws bool
	// Leaks fails a test that leaves a goroutine blocked forever.
	Leaks bool
	// StallBubbles allows stalls inside the test's own bubbles.
	StallBubbles bool
}

// SumStalls returns the total length of the stalls and delays in the script.
func (c Conditions) SumStalls() (total time.Duration) {
	for _, d := range c.Script {
		if d.Kind == choose.Stall || d.Kind == choose.Delay {
			total += time.Duration(d.Choice)
		}
	}
	return total
}

// Unforced returns c with every choice at its default, and no load.
func (c Conditions) Unforced() Conditions {
	c.Forcing, c.Load = choose.Forcing{Steps: c.Steps}, false
	return c
}
