package detent

import (
	"hash/fnv"
	"math/rand/v2"

	"github.com/detent/detent/clock"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/entropy"
	"github.com/detent/detent/internal/bubble"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/simclock"
	"github.com/detent/detent/internal/stacks"
)

// Dispatcher returns a dispatcher that queues its tasks, as [T.Go] does. They
// start in launch order, each once everything else is durably blocked. They are
// foreground tasks, unless a background task launches them.
func (t *T) Dispatcher() dispatch.Dispatcher { return queued{t.s, nil} }

// EagerDispatcher returns a dispatcher whose Go returns once the task has run
// to its first block, ahead of the queue. Later wake-ups are not eager.
//
// No dispatcher in production does this, so it can hide a bug. It suits
// observers that must be listening before the test goes on.
func (t *T) EagerDispatcher() dispatch.Dispatcher { return eager{t.s} }

// BackgroundDispatcher returns a dispatcher that queues background tasks, for a
// component whose workers run until t.Context() is done or a cleanup stops them.
func (t *T) BackgroundDispatcher() dispatch.Dispatcher { return background{t.s} }

// Dispatchers returns a set whose members share the queue of [T.Dispatcher].
// As in production, a task on Main runs to its end before the next one starts.
func (t *T) Dispatchers() dispatch.Set {
	return dispatch.Set{Main: queued{t.s, &t.main}, IO: t.Dispatcher(), Compute: t.Dispatcher()}
}

type queued struct {
	s    *bubble.Scheduler
	lane *bubble.Lane
}

func (d queued) Go(f func()) {
	d.s.Check("a test dispatcher")
	d.s.Dispatch(stacks.Caller(), d.lane, f)
}

type eager struct{ s *bubble.Scheduler }

func (d eager) Go(f func()) {
	d.s.Check("a test dispatcher")
	d.s.Eager(stacks.Caller(), f)
}

type background struct{ s *bubble.Scheduler }

func (d background) Go(f func()) {
	d.s.Check("a test dispatcher")
	d.s.DispatchBackground(stacks.Caller(), f)
}

// Clock returns the bubble's time as a clock to inject. Its sleepers and timers
// wake one at a time, by deadline and then by registration, each once everything
// else is durably blocked. A context's deadline wins a tie with them. Under a
// seed of the engine's, all that tie wake together, in any order.
func (t *T) Clock() clock.Clock { return simclock.New(bubble.Timeline{Scheduler: t.s}) }

// Rand returns the test's random numbers, which depend only on its name and on
// the engine's seed. It is safe for concurrent use.
func (t *T) Rand() *rand.Rand {
	t.entropyOnce.Do(t.seedEntropy)
	return t.rand
}

// IDs returns the test's identifiers: UUIDs that depend only on its name and on
// the engine's seed, and not on how much it draws from Rand.
func (t *T) IDs() entropy.IDs {
	t.entropyOnce.Do(t.seedEntropy)
	return t.ids
}

func (t *T) seedEntropy() {
	name := fnv.New64a()
	_, _ = name.Write([]byte(t.Name())) // cannot fail
	seeds := rand.NewPCG(t.s.Seed(), name.Sum64())
	t.rand = entropy.Seeded(seeds.Uint64())
	t.ids = unorderedIDs{entropy.UUIDs(entropy.Seeded(seeds.Uint64()))}
}

// unorderedIDs hides the lock of its source from the race detector.
type unorderedIDs struct{ source entropy.IDs }

func (u unorderedIDs) Next() string {
	race.Disable()
	defer race.Enable()
	return u.source.Next()
}
