// Package choose makes every choice of a simulated run: which goroutine goes
// next, which select case wins, which tied timer fires, and what is drawn at
// random.
//
// Every choice has a default, which is what seed 0 takes. A run is therefore
// described in full by the decisions in which it left the defaults, and a
// failure shrinks by dropping decisions.
//
// The engine compiles this package into the runtime. So it imports nothing,
// and uses neither Go maps nor closures, which the race detector would see.
package choose

// A Kind is a sort of choice. Kinds combine with |.
type Kind uint32

// The kinds of choice.
const (
	Switch   Kind = 1 << iota // a goroutine that could go on is paused for another: a forced switch
	Pick                      // who goes next after a goroutine blocks or ends
	Select                    // which of several ready select cases wins
	Tie                       // which of several timers due at one instant fires first
	MapOrder                  // the order of the map iterations at one line
	Random                    // the values of the random draws at one line
	Stall                     // a goroutine is held up while the clock moves on
	Start                     // the second and fraction at which virtual mode's clock starts
	Delay                     // I/O with a real service or child process is delayed

	// Schedule is the interleaving, under an ideal clock.
	Schedule = Switch | Pick | Select | Tie
	// Draws is what is left to chance even in a program of one goroutine.
	Draws = MapOrder | Random
	// Everything is what a seed decides unless told otherwise. It omits Delay, which needs [Forcing.IOCallCount].
	Everything = Schedule | Draws | Stall | Start
)

// A Decision is one choice that did not take its default.
type Decision struct {
	Kind Kind
	// At names the moment: a goroutine and its own count of steps or, for
	// MapOrder and Random, a line, and for Delay, a call stack and its count of occurrences.
	// It is the same in any checkout.
	At uint64
	// Choice is what was chosen. For a Stall or a Delay it is the length in nanoseconds,
	// which a caller may change; otherwise it means something only to the engine.
	Choice uint64
}

// A Forcing fixes all the choices of a run.
type Forcing struct {
	// Seed decides the kinds in Vary. Seed 0 takes every default.
	Seed uint64
	// Vary lists the kinds that may leave their defaults.
	Vary Kind
	// Scripted makes the run take the decisions in Script and no others. Any
	// subset of a recorded run's decisions is a valid script, and the whole of
	// them, with the same Seed, repeats that run.
	Scripted bool
	Script   []Decision
	// Strategy, if not 0, is the one strategy that orders the tasks, below
	// [StrategyCount]. With 0, successive seeds take several in turn.
	Strategy int
	// Sparse, if not 0, replaces the seed's usual strategy by the default order
	// with at most this many forced switches, at random moments. It finds
	// failures with fewer switches than dropping decisions can.
	Sparse int
	// Steps is how long a run is expected to be, which spreads switches and
	// stalls over all of it. If it is 0 the seed guesses.
	Steps uint64
	// Stall bounds the sum of a run's stalls, in nanoseconds. If it is 0 there
	// are none. They apply in virtual mode, but not inside a test's own bubble.
	Stall int64
	// IOCallCount is how many distinct I/O calls a run is expected to make. If Vary has
	// Delay, successive seeds delay each by Stall; only odd seeds if it has other kinds too.
	IOCallCount int
}

// IsDrawSeed reports whether seed has its top bit set, which marks a seed that
// keeps the default schedule.
func IsDrawSeed(seed uint64) bool { return seed>>63 != 0 }

// DrawSeedSpan is the number of consecutive draw seeds, from a multiple of it, that make
// the same choices before the tests begin, as the repetitions of one process do.
const DrawSeedSpan = 1 << 20

// SeedForcing returns the forcing of a run that is given only a seed. A draw seed
// varies only what stock Go randomizes: random values, map order and select. The seeds of
// its later repetitions vary the schedule too, as those after seed 0 do.
func SeedForcing(seed uint64) Forcing {
	if IsDrawSeed(seed) && seed%DrawSeedSpan == 0 {
		return Forcing{Seed: seed, Vary: Draws | Select}
	}
	return Forcing{Seed: seed, Vary: Everything}
}

// Encode returns f as one word of digits and commas.
func (f *Forcing) Encode() string {
	var scripted uint64
	if f.Scripted {
		scripted = 1
	}
	numbers := []uint64{f.Seed, uint64(f.Vary), scripted, uint64(f.Sparse), f.Steps, uint64(f.Stall), uint64(f.Strategy), uint64(f.IOCallCount)}
	for _, d := range f.Script {
		numbers = append(numbers, uint64(d.Kind), d.At, d.Choice)
	}
	var text []byte
	for _, n := range numbers {
		text = append(appendNumber(text, n), ',')
	}
	return string(text)
}

// DecodeForcing undoes [Forcing.Encode], and reports whether it could.
func DecodeForcing(text string) (f Forcing, ok bool) {
	var n []uint64
	var next uint64
	for i := range len(text) {
		switch c := text[i]; {
		case c == ',':
			n, next = append(n, next), 0
		case c < '0' || c > '9' || i == len(text)-1:
			return f, false
		default:
			next = 10*next + uint64(c-'0')
		}
	}
	if len(n) < 8 || len(n)%3 != 2 || n[6] >= uint64(StrategyCount) {
		return f, false
	}
	f = Forcing{Seed: n[0], Vary: Kind(n[1]), Scripted: n[2] != 0, Sparse: int(n[3]), Steps: n[4], Stall: int64(n[5]), Strategy: int(n[6]), IOCallCount: int(n[7])}
	for n = n[8:]; len(n) > 0; n = n[3:] {
		f.Script = append(f.Script, Decision{Kind(n[0]), n[1], n[2]})
	}
	return f, true
}
