package storetest_test

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/detent/detent"
	"github.com/detent/detent/clocktest"
	"github.com/detent/detent/internal/failtest"
	"github.com/detent/detent/store"
	"github.com/detent/detent/storetest"
)

type Store = storetest.Store[State, Action]

type scenario func(t *detent.T, s *Store)

func run(t *testing.T, a app, scenario scenario, opts ...storetest.Option) {
	detent.Run(t, func(t *detent.T) {
		scenario(t, storetest.New(t, State{}, a.reduce, opts...)) // @new
	})
}

func threeTicks(t *detent.T, s *Store) {
	s.Send(Start{}) // @start
	t.Advance(3 * time.Second)
	s.Receive(Tick{}, func(s *State) { s.Seconds = 1 })
	s.Receive(Tick{}, func(s *State) { s.Seconds = 2 })
	s.Receive(Tick{}, func(s *State) { s.Seconds = 3 }) // @third
	s.Send(Stop{})                                      // @stop
}

func debounce(t *detent.T, s *Store) {
	s.Send(Typed{"g"}, func(s *State) { s.Query = "g" })
	t.Advance(100 * ms)
	s.Send(Typed{"go"}, func(s *State) { s.Query = "go" })
	s.ReceiveAfter(300*ms, Response{[]string{"go!"}}, func(s *State) { s.Results = []string{"go!"} }) // @response
}

func ladder(_ *detent.T, s *Store) {
	s.Send(Load{})
	s.Receive(Failed{}, func(s *State) { s.Attempts = 1 })
	s.ReceiveAfter(1*time.Second, Failed{}, func(s *State) { s.Attempts = 2 })
	s.ReceiveAfter(2*time.Second, Failed{}, func(s *State) { s.Attempts = 3 }) // @second
	s.ReceiveAfter(4*time.Second, GaveUp{}, func(s *State) { s.GaveUp = true })
}

func TestThreeTicksInThreeSeconds(t *testing.T) { run(t, sound(), threeTicks) }
func TestDebounce(t *testing.T)                 { run(t, sound(), debounce) }
func TestLadder(t *testing.T)                   { run(t, sound(), ladder) }

func TestLadderOnAManualClock(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		ladder(t, storetest.New(t, State{}, sound().reduce, storetest.WithClock(clocktest.NewManual(t))))
		if t.Elapsed() != 0 {
			t.Errorf("the bubble's clock moved by %v", t.Elapsed())
		}
	})
}

func TestBrokenFeatures(t *testing.T) {
	for name, c := range map[string]struct {
		scenario scenario
		damage   func(*app)
	}{
		"fourth-tick":   {threeTicks, func(a *app) { a.period = 750 * ms }},
		"two-ticks":     {threeTicks, func(a *app) { a.period = 1001 * ms }},
		"timer-running": {threeTicks, func(a *app) { a.ignoreStop = true }},
		"debounce-299":  {debounce, func(a *app) { a.pause = 299 * ms }},
		"debounce-301":  {debounce, func(a *app) { a.pause = 301 * ms }},
		"flat-backoff":  {ladder, func(a *app) { a.backoff = func(int) time.Duration { return time.Second } }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := sound()
			c.damage(&a)
			failtest.Golden(t, func(t *testing.T) { run(t, a, c.scenario) })
		})
	}
}

func TestAwaitSkipAndFinish(t *testing.T) {
	run(t, sound(), func(t *detent.T, s *Store) {
		task := s.Send(Start{})
		s.Await(Tick{}, func(s *State) { s.Seconds++ })
		s.ExpectNoActions()
		t.Advance(2 * time.Second)
		s.ExpectState(func(s *State) { s.Seconds = 1 })
		s.SkipActions()
		s.ExpectState(func(s *State) { s.Seconds = 3 })
		task.Cancel()

		s.Send(Typed{"a"}, func(s *State) { s.Query = "a" })
		s.Finish()
		got := s.ReceiveMatch(storetest.Is[Response], func(s *State) { s.Results = []string{"a!"} })
		if !slices.Equal(got.(Response).Results, s.State().Results) || t.Elapsed() != 3300*ms {
			t.Errorf("got %v at %v", got, t.Elapsed())
		}

		s.Send(Start{})
		s.SkipEffects()
		t.Advance(time.Hour)
	})
}

func TestFinishWaitsForEverySend(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := storetest.New(t, 0, func(_ *int, d time.Duration) store.Effect[time.Duration] { return store.Sleep[time.Duration](d) })
		s.Send(time.Hour)
		for i := range 20 {
			s.Send(time.Duration(i%2) * time.Second)
		}
		if s.Finish(); t.Elapsed() != time.Hour {
			t.Errorf("Finish returned at %v", t.Elapsed())
		}
	})
}

func partial(t *detent.T, s *Store) {
	s.Send(Typed{"a"})                                   // @typed
	s.Send(Load{})                                       // @load
	s.Await(GaveUp{}, func(s *State) { s.Attempts = 3 }) // @gaveup
	s.Send(Start{})                                      // @timer
	t.Advance(time.Second)
}

func TestPartial(t *testing.T) { run(t, sound(), partial, storetest.WithMode(storetest.Partial)) }

func TestWithCmp(t *testing.T) {
	run(t, sound(), func(_ *detent.T, s *Store) {
		s.Send(Typed{"a"})
		s.SkipEffects()
	}, storetest.WithCmp(cmpopts.IgnoreFields(State{}, "Query")))
}

func TestWrongTests(t *testing.T) {
	for name, scenario := range map[string]scenario{
		"edits": func(_ *detent.T, s *Store) {
			s.Send(Tick{})                                   // @missing
			s.Send(Tick{}, func(s *State) { s.Seconds = 7 }) // @wrong
			s.Send(Stop{}, func(*State) {})                  // @needless
			s.ExpectState(func(s *State) { s.Seconds = 0 })  // @state
		},
		"action": func(_ *detent.T, s *Store) {
			s.Send(Typed{"a"}, func(s *State) { s.Query = "a" })
			s.Await(Response{[]string{"b!"}}, func(*State) { panic("evaluated") }) // @await
			s.Await(Tick{})                                                        // @nothing
		},
		"leftovers": func(t *detent.T, s *Store) {
			s.Send(Load{})
			t.Drain()
		},
		"skips": func(_ *detent.T, s *Store) {
			s.SkipActions() // @actions
			s.SkipEffects() // @effects
		},
		"partial": func(_ *detent.T, s *Store) {
			restore := s.SetMode(storetest.Partial)
			s.Send(Tick{}, func(s *State) { s.Seconds++ }) // @increment
			restore()
			s.Send(Tick{}) // @restored
		},
		"no-match": func(_ *detent.T, s *Store) {
			s.SetMode(storetest.Partial)
			s.Send(Load{})
			s.AwaitMatch(storetest.Is[Tick]) // @never
		},
		"closed": func(t *detent.T, s *Store) {
			t.Cleanup(func() { s.Send(Tick{}) }) // @closed
		},
		"notes": func(t *detent.T, s *Store) {
			s.SetMode(storetest.PartialWithNotes)
			partial(t, s)
			t.Cleanup(t.Fail)
		},
		"in-place": func(t *detent.T, _ *Store) {
			type tally struct{ counts map[string]int }
			s := storetest.New(t, tally{map[string]int{}}, func(s *tally, words []string) store.Effect[[]string] {
				slices.Sort(words)
				s.counts[words[0]]++
				return store.None[[]string]()
			})
			words := []string{"b", "a"}
			s.Send(words, func(s *tally) { s.counts[words[0]] = 1 }) // @aliased
			s.Send(words)                                            // @unchanged
		},
		"error-in-place": func(t *detent.T, _ *Store) {
			failure := &fs.PathError{Op: "open", Err: fs.ErrNotExist}
			s := storetest.New[error](t, failure, func(_ *error, op string) store.Effect[string] { // @watched
				failure.Op = op
				return store.None[string]()
			})
			s.Send("open")
			s.Send("read")
		},
		"error": func(t *detent.T, _ *Store) {
			storetest.New(t, 0, func(*int, int) store.Effect[int] { // @failing
				return store.Run(func(context.Context, func(int)) error { return errors.New("offline") })
			}).Send(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failtest.Golden(t, func(t *testing.T) { run(t, sound(), scenario) })
		})
	}
}
