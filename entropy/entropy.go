// Package entropy makes randomness and identifiers dependencies.
//
// Take a *rand.Rand (from math/rand/v2) or an [IDs]. Pass [Real] or
// UUIDs(Real()) in production, and t.Rand() or t.IDs() in a test. All that this
// package returns is safe for concurrent use.
package entropy

import (
	crand "crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/detent/detent/internal/race"
)

// Real returns numbers from the system's secure generator.
func Real() *rand.Rand { return rand.New(system{}) }

type system struct{}

func (system) Uint64() uint64 {
	var b [8]byte
	_, _ = crand.Read(b[:]) // never fails
	return binary.LittleEndian.Uint64(b[:])
}

// Seeded returns numbers that depend on seed alone. They are not secret.
func Seeded(seed uint64) *rand.Rand {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return rand.New(&locked{source: rand.NewChaCha8(key)})
}

// locked does not order its callers for the race detector, as the source of Real
// does not. The detector does not instrument the state of a ChaCha8.
type locked struct {
	mu     race.Mutex
	source *rand.ChaCha8
}

func (l *locked) Uint64() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.source.Uint64()
}

// Jitter returns d changed by up to the given fraction of it, in either
// direction, uniformly. It panics unless d ≥ 0 and 0 ≤ fraction ≤ 1.
func Jitter(r *rand.Rand, d time.Duration, fraction float64) time.Duration {
	if d < 0 || !(fraction >= 0 && fraction <= 1) {
		panic(fmt.Sprintf("entropy: Jitter of %v by %v: want a duration of 0 or more, and a fraction from 0 to 1", d, fraction))
	}
	spread := min(uint64(float64(d)*fraction), uint64(d))
	return time.Duration(min(uint64(d)-spread+r.Uint64N(2*spread+1), math.MaxInt64))
}

// IDs is a source of identifiers.
type IDs interface {
	// Next returns a new identifier.
	Next() string
}

// UUIDs returns version 4 UUIDs drawn from r.
func UUIDs(r *rand.Rand) IDs { return &uuids{r: r} }

type uuids struct {
	mu sync.Mutex // keeps the two halves of an identifier together
	r  *rand.Rand
}

func (u *uuids) Next() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], u.r.Uint64()&^0xf000|0x4000) // the version
	binary.BigEndian.PutUint64(id[8:], u.r.Uint64()&^(1<<62)|1<<63) // the variant
	return id.String()
}

// Sequence returns prefix+"1", prefix+"2" and so on, for tests that spell their identifiers out.
func Sequence(prefix string) IDs { return &sequence{prefix: prefix} }

type sequence struct {
	prefix string
	last   atomic.Uint64
}

func (s *sequence) Next() string {
	race.Disable() // the counter must not order its callers
	defer race.Enable()
	return s.prefix + strconv.FormatUint(s.last.Add(1), 10)
}
