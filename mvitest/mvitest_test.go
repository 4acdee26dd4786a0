package mvitest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/internal/failtest"
	"github.com/detent/detent/mvi"
	"github.com/detent/detent/mvitest"
)

const ms = time.Millisecond

type State struct {
	Query string
	Busy  bool
}

type Toast string

type screen struct {
	*mvi.Container[State, Toast]
	clock  clock.Clock
	pause  time.Duration
	search *mvi.Job
}

func (s *screen) setBusy(ctx context.Context, busy bool) {
	s.Reduce(ctx, func(state State) State { state.Busy = busy; return state })
}

func (s *screen) sync() *mvi.Job {
	return s.Intent(func(ctx context.Context) error { // @sync
		s.setBusy(ctx, true)
		s.setBusy(ctx, true)
		if err := s.clock.Sleep(ctx, 3*time.Second); err != nil {
			return err
		}
		s.Post(ctx, "synced")
		s.setBusy(ctx, false)
		return nil
	})
}

func (s *screen) typed(text string) {
	s.search.Cancel()
	s.Reduce(context.Background(), func(state State) State { state.Query = text; return state })
	s.search = s.Intent(func(ctx context.Context) error {
		err := s.clock.Sleep(ctx, s.pause) // @pause
		s.setBusy(ctx, true)
		return err
	})
}

type Tester = mvitest.Tester[State, Toast]

type scenario func(t *detent.T, s *screen, m *Tester)

func run(t *testing.T, pause time.Duration, scenario scenario) {
	detent.Run(t, func(t *detent.T) {
		s := &screen{Container: mvi.New[State, Toast](t.Context(), State{}, t.Dispatcher()), clock: t.Clock(), pause: pause}
		scenario(t, s, mvitest.New(t, s.Container)) // @new
	})
}

func busy(s *State) { s.Busy = true }
func idle(s *State) { s.Busy = false }

func TestStatesAndEffectsShareOneOrder(t *testing.T) {
	run(t, 0, func(t *detent.T, s *screen, m *Tester) {
		m.ExpectInitialState(State{})
		s.sync()
		m.ExpectState(busy)
		m.AwaitEffect("synced")
		m.ExpectState(idle)
		if t.Elapsed() != 3*time.Second {
			t.Errorf("synced at %v", t.Elapsed())
		}
	})
}

func TestSkipDrainAndCancel(t *testing.T) {
	run(t, 0, func(t *detent.T, s *screen, m *Tester) {
		s.sync()
		t.Drain()
		m.Skip(2)
		if !m.State().Busy {
			t.Error("Skip did not move the state")
		}
		m.AwaitState(idle)

		job := s.sync()
		m.ExpectState(busy)
		job.Cancel()
		t.Advance(time.Hour)
		m.ExpectNoItems()

		s.sync()
		m.CancelAndIgnore()
	})
}

func debounce(t *detent.T, s *screen, m *Tester) {
	for _, text := range []string{"g", "go", "gopher"} {
		s.typed(text)
	}
	m.ExpectState(func(s *State) { s.Query = "g" })
	m.ExpectState(func(s *State) { s.Query = "go" })
	m.ExpectState(func(s *State) { s.Query = "gopher" })
	t.AdvanceBefore(300 * ms)
	m.ExpectNoItems() // @before
	t.Advance(1)
	m.ExpectState(busy) // @at
}

func TestDebounce(t *testing.T) { run(t, 300*ms, debounce) }

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		pause    time.Duration
		scenario scenario
	}{
		"debounce-299": {299 * ms, debounce},
		"debounce-301": {301 * ms, debounce},
		"leftovers":    {0, func(_ *detent.T, s *screen, _ *Tester) { s.sync() }},
		"wrong": {0, func(_ *detent.T, s *screen, m *Tester) {
			m.ExpectInitialState(State{Busy: true}) // @initial
			s.sync()
			m.ExpectState(idle)     // @state
			m.AwaitEffect("failed") // @effect
			m.ExpectEffect("again") // @kind
		}},
		"error": {0, func(_ *detent.T, s *screen, _ *Tester) {
			s.Intent(func(context.Context) error { return errors.New("offline") })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failtest.Golden(t, func(t *testing.T) { run(t, c.pause, c.scenario) })
		})
	}
}
