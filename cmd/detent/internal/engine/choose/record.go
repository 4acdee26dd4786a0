package choose

// An Event is what a goroutine did, or had done to it, in one step of a run.
type Event uint8

// The events. A step's Value is 0 unless said here.
const (
	Did     Event = iota // performed the operation
	Spawned              // started the goroutine numbered Value
	Paused               // was about to perform the operation when a switch was forced; Value went next
	Stalled              // was held up for Value nanoseconds
	Blocked              // began to wait
	Ended                // returned
	Ticked               // the clock moved forward by Value nanoseconds
	Chose                // a select, map iteration or random draw left its default
	Picked               // runs ahead of the goroutine numbered Value, whose turn it was
	Failed               // reported the run's first failure, as by t.Error
)

// Flags that a step's record combines with its [Event].
const (
	FlagAfter       = 1 << (8 + iota) // the switch point follows the operation
	FlagBeforeTests                   // the step precedes the first test
)

// SeedingOp is the operation that seeds a math/rand generator from the clock.
const SeedingOp = "seeding a generator with the time"

// A Tag starts a record and says what its numbers and texts are.
type Tag byte

// The records of a report file, one to a line.
const (
	TagBegin    Tag = 'B' // the test is about to run for the first time
	TagProgress Tag = 'P' // runs, failures, seed
	TagCrash    Tag = 'C' // runs, failures, seed, hung
	TagDone     Tag = 'D' // runs, failures, seed, skipped
	TagRun      Tag = 'R' // hash, steps, bubbles, kinds offered
	TagSkips    Tag = 'S' // tests skipped in the last run
	TagStart    Tag = 'T' // start instant
	TagExit     Tag = 'X' // external calls of the process, distinct I/O calls of the last run
	TagDecision Tag = 'd' // kind, at, choice; site
	TagStep     Tag = 's' // event and flags, goroutine, value, elapsed; operation, site
	TagFrame    Tag = 'c' // stack, index from the innermost, is the user's; function, site
	TagOperand  Tag = 'o' // goroutine, a channel that its latest step also uses
	TagEscape   Tag = 'e' // ; what, site
	TagStartup  Tag = 'i' // kind; a site that left it to chance before the tests began
	TagFail     Tag = 'f' // ; file:line
)

// A Record is one line of a report file. The runtime writes records as it goes
// and even as it crashes, so encoding one allocates nothing.
type Record struct {
	Tag     Tag
	Numbers [4]uint64
	What    string
	File    string
	Line    int
	Context StepContext
}

// A StepContext is the rest of a [TagStep] record.
type StepContext struct {
	// Task is the goroutine's [Task.ID], and Steps its count of steps so far.
	Task, Steps uint64
	// Object is the address that the operation uses, and Stack the ID of earlier [TagFrame] records.
	Object, Stack uint64
}

// Encode writes r into buf, cutting texts that do not fit, and returns the line.
func (r *Record) Encode(buf *[1024]byte) []byte {
	const textLimit = 400
	line := append(buf[:0], byte(r.Tag))
	for _, n := range r.Numbers {
		line = appendNumber(append(line, '\t'), n)
	}
	for _, n := range [...]uint64{r.Context.Task, r.Context.Steps, r.Context.Object, r.Context.Stack} {
		line = appendNumber(append(line, '\t'), n)
	}
	line = appendText(append(line, '\t'), r.What[:min(len(r.What), textLimit)])
	line = appendText(append(line, '\t'), r.File[max(0, len(r.File)-textLimit):])
	if r.File != "" {
		line = appendNumber(append(line, ':'), uint64(r.Line))
	}
	return append(line, '\n')
}

func appendNumber(line []byte, n uint64) []byte {
	if n >= 10 {
		line = appendNumber(line, n/10)
	}
	return append(line, byte('0'+n%10))
}

func appendText(line []byte, text string) []byte {
	for i := range len(text) {
		line = append(line, max(text[i], ' '))
	}
	return line
}
