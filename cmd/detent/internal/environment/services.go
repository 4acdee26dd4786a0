package environment

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/detent/detent/cmd/detent/internal/redact"
)

// Services are an environment's running services.
type Services struct {
	Instances []*Instance
	// Vars holds the KEY=value settings that tell the tests where they are.
	Vars []string

	fail     context.CancelCauseFunc
	watchers sync.WaitGroup
	stopping chan struct{}

	use  sync.RWMutex // written by a test that has the services to itself
	used atomic.Bool  // since the start
}

// Options say where services run.
type Options struct {
	Root     string    // where their commands run, and relative paths start
	Registry string    // where their directories are recorded, for Sweep
	Env      []string  // their variables
	Log      io.Writer // receives notices; nil drops them
	// Redactor redacts their errors. Start adds their variables to it.
	Redactor *redact.Redactor
}

// Start starts the named services in order, each with the Vars of those before it, and returns
// once all are ready. The context that it returns ends, with a *ServiceError as its cause, if
// one of them dies or cannot be reset. Unless there is an error, the caller must call Stop.
func Start(ctx context.Context, names []string, specs map[string]Service, opts Options) (context.Context, *Services, error) {
	s := &Services{stopping: make(chan struct{})}
	ctx, s.fail = context.WithCancelCause(ctx)
	for _, name := range names {
		in := &Instance{Name: name, spec: specs[name], root: opts.Root, redactor: opts.Redactor}
		s.Instances = append(s.Instances, in)
		if err := in.start(ctx, opts.Registry, slices.Concat(opts.Env, s.Vars), cmp.Or[io.Writer](opts.Log, io.Discard)); err != nil {
			s.Stop()
			return nil, nil, err
		}
		s.Vars = append(s.Vars, in.exports()...)
		s.watchers.Go(func() {
			select {
			case <-in.ended:
				s.fail(in.deathError())
			case <-s.stopping:
			}
		})
	}
	return ctx, s, nil
}

// HasReset reports whether any of the services has a reset command.
func (s *Services) HasReset() bool {
	return slices.ContainsFunc(s.Instances, func(in *Instance) bool { return in.spec.Reset != nil })
}

// Acquire waits until a test process may use the services; call release when it has ended.
// If exclusive is set, the process has sole use of them, freshly reset.
func (s *Services) Acquire(ctx context.Context, exclusive bool) (release func(), err error) {
	if !exclusive || len(s.Instances) == 0 {
		s.use.RLock()
		s.used.Store(true)
		return s.use.RUnlock, nil
	}
	s.use.Lock()
	if s.used.Swap(true) {
		for _, in := range s.Instances {
			if err := in.reset(ctx); err != nil {
				if ctx.Err() == nil && in.died() {
					err = in.deathError()
				}
				if ctx.Err() == nil { // otherwise only the caller has given up, and the next one resets again
					s.fail(err)
				}
				s.use.Unlock()
				return nil, err
			}
		}
	}
	return s.use.Unlock, nil
}

// Alive is asked when a test fails, and reports whether the services were there for it. If it is
// false, the context of Start has ended.
func (s *Services) Alive() bool {
	for _, in := range s.Instances {
		if in.died() {
			s.fail(in.deathError())
			return false
		}
	}
	return true
}

// Stop takes the services down, last first, and returns once nothing is left of them.
func (s *Services) Stop() {
	close(s.stopping)
	s.watchers.Wait()
	for _, in := range slices.Backward(s.Instances) {
		in.stop()
	}
	s.fail(nil)
}
