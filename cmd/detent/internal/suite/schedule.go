package suite

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// How the CPU use of isolated tests is sampled.
const (
	processesPerSlot  = 16 // at most, however idle they are
	minSampleInterval = 10 * time.Millisecond
	maxSampleInterval = 200 * time.Millisecond
)

// A scheduler decides when each job starts. The longest goes first, unless one
// of its groups is full.
//
// A process takes up one of the slots, one for each core. If the scheduler is
// elastic, one that runs an isolated test takes up only the share of the time
// in which it was lately seen running or runnable.
type scheduler struct {
	slots   int
	elastic bool
	groups  *launch.Limiter
	wake    chan struct{}

	mu      sync.Mutex
	queues  map[string]*queue // jobs that are in the same groups wait in one queue
	serial  int
	running map[*runningJob]bool
	closed  bool // no more jobs will be added from outside
	stopped bool
}

type queue struct {
	key    string
	groups []config.Group
	jobs   []queuedJob // if sorted, the next to start is last
	sorted bool
}

// peek returns the job that starts next.
func (q *queue) peek() queuedJob {
	if !q.sorted {
		slices.SortFunc(q.jobs, queuedJob.compare)
		q.sorted = true
	}
	return q.jobs[len(q.jobs)-1]
}

type queuedJob struct {
	*job
	serial int
}

// compare orders the job that should start sooner last.
func (a queuedJob) compare(b queuedJob) int {
	return cmp.Or(cmp.Compare(a.expectedDuration, b.expectedDuration), b.serial-a.serial)
}

type runningJob struct {
	*job
	groups     []config.Group
	load       float64
	process    *testproc.Process // nil until it is launched
	started    time.Time
	nextSample time.Time
}

func newScheduler(slots int, elastic bool, groups *launch.Limiter) *scheduler {
	return &scheduler{
		slots: slots, elastic: elastic, groups: groups, wake: make(chan struct{}, 1),
		queues: make(map[string]*queue), running: make(map[*runningJob]bool),
	}
}

// change runs f under the lock, and has the scheduler look again.
func (s *scheduler) change(f func()) {
	s.mu.Lock()
	f()
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *scheduler) add(jobs []*job) { s.change(func() { s.addLocked(jobs) }) }

// noMore says that add will not be called again.
func (s *scheduler) noMore() { s.change(func() { s.closed = true }) }

// stop keeps the jobs that are waiting from ever starting.
func (s *scheduler) stop() { s.change(func() { s.stopped = true }) }

func (s *scheduler) addLocked(jobs []*job) {
	for _, j := range jobs {
		groups := j.groups()
		var key strings.Builder
		for _, g := range groups {
			key.WriteString(g.Name + "\x00")
		}
		q := s.queues[key.String()]
		if q == nil {
			q = &queue{key: key.String(), groups: groups}
			s.queues[key.String()] = q
		}
		if s.slots == 1 && !s.elastic {
			j.expectedDuration = 0 // the order gains nothing, so let it be the plain one
		}
		s.serial++
		q.jobs, q.sorted = append(q.jobs, queuedJob{j, s.serial}), false
	}
}

// run starts each job on a goroutine of its own, and queues the jobs that work
// returns. It returns after noMore, once no job is running or can start.
func (s *scheduler) run(ctx context.Context, work func(j *job, launched func(*testproc.Process)) []*job) {
	for {
		s.mu.Lock()
		s.stopped = s.stopped || ctx.Err() != nil
		for r := s.admit(); r != nil; r = s.admit() {
			go func() {
				next := work(r.job, func(p *testproc.Process) { s.change(func() { r.process = p }) })
				s.change(func() {
					s.retire(r)
					s.addLocked(next)
				})
			}()
		}
		done := s.closed && len(s.running) == 0
		var sampleDue <-chan time.Time
		if s.elastic && !s.stopped && len(s.queues) > 0 && s.anyIsolated() {
			sampleDue = time.After(minSampleInterval / 2)
		}
		s.mu.Unlock()
		if done {
			return
		}
		select {
		case <-s.wake:
		case <-sampleDue:
			s.sampleLoads()
		}
	}
}

// admit takes the next job that may start off its queue, or returns nil.
func (s *scheduler) admit() *runningJob {
	load := 0.0
	for r := range s.running {
		load += r.load
	}
	if s.stopped || load > float64(s.slots)-0.5 || len(s.running) >= s.slots*processesPerSlot {
		return nil
	}
	queues := slices.SortedFunc(maps.Values(s.queues), func(a, b *queue) int { return b.peek().compare(a.peek()) })
	var best *queue
	for _, q := range queues {
		if s.groups.TryAcquire(q.groups) {
			best = q
			break
		}
	}
	if best == nil {
		return nil
	}
	last := len(best.jobs) - 1
	now := time.Now()
	r := &runningJob{job: best.peek().job, groups: best.groups, load: 1, started: now, nextSample: now.Add(minSampleInterval)}
	if best.jobs = slices.Delete(best.jobs, last, last+1); last == 0 {
		delete(s.queues, best.key)
	}
	s.running[r] = true
	return r
}

func (s *scheduler) retire(r *runningJob) {
	delete(s.running, r)
	s.groups.Release(r.groups)
}

func (s *scheduler) anyIsolated() bool {
	for r := range s.running {
		if r.pkg.isolate {
			return true
		}
	}
	return false
}

// sampleLoads updates the load of the isolated tests that are due for a sample. It
// samples older ones less often, as each sample costs several system calls.
func (s *scheduler) sampleLoads() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for r := range s.running {
		if r.process == nil || !r.pkg.isolate || now.Before(r.nextSample) {
			continue
		}
		r.nextSample = now.Add(min(now.Sub(r.started)/8, maxSampleInterval))
		if r.load /= 2; r.process.Busy() {
			r.load += 0.5
		}
	}
}
