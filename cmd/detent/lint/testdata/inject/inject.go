package inject

import (
	"context"
	. "math/rand/v2"
	when "time"

	"github.com/detent/detent/clock"
	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/uuid"
	"github.com/detent/detent/dispatch"
)

type Service struct {
	now     func() when.Time
	random  *Rand
	started when.Time
	clock   clock.Clock
	tasks   dispatch.Dispatcher
}

var now = when.Now // want `a test cannot replace time.Now; take a clock.Clock \(inject\)`

func NewService() *Service {
	return &Service{
		now:     when.Now,
		clock:   clock.Real(),
		tasks:   dispatch.NewPool(4),
		random:  New(NewPCG(uint64(when.Now().UnixNano()), 0)),
		started: when.Now(), // want "cannot replace time.Now"
	}
}

func (s *Service) Serve(ctx context.Context) {
	if s.now == nil {
		s.now = when.Now
	}
	go s.now()                                       // want "cannot order or wait for this goroutine"
	when.Sleep(when.Second)                          // want "cannot replace time.Sleep"
	_, stop := context.WithTimeout(ctx, when.Second) // want "cannot replace context.WithTimeout"
	stop()
	dispatch.Goroutines().Go(stop) // want "cannot replace dispatch.Goroutines; take a dispatch.Dispatcher"
	clock.Real().Now()             // want "cannot replace clock.Real"
	s.tasks.Go(func() { s.clock.Now() })
	_ = IntN(6)          // want `cannot replace rand.IntN; take a \*rand.Rand`
	_ = uuid.NewString() // want "cannot replace uuid.NewString"

	_, _, _ = s.random.IntN(6), s.now().After(when.Unix(0, 0)), uuid.NewV5("name")
}
