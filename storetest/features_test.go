package storetest_test

import (
	"context"
	"time"

	"github.com/detent/detent/store"
)

const ms = time.Millisecond

type Action interface{ isAction() }

type (
	Start    struct{}
	Stop     struct{}
	Tick     struct{}
	Typed    struct{ Text string }
	Response struct{ Results []string }
	Load     struct{}
	Failed   struct{}
	GaveUp   struct{}
)

func (Start) isAction()    {}
func (Stop) isAction()     {}
func (Tick) isAction()     {}
func (Typed) isAction()    {}
func (Response) isAction() {}
func (Load) isAction()     {}
func (Failed) isAction()   {}
func (GaveUp) isAction()   {}

type State struct {
	Seconds  int
	Query    string
	Results  []string
	Attempts int
	GaveUp   bool
}

// An app is a stopwatch, a search box and a loader, with knobs to break them.
type app struct {
	period, pause time.Duration
	backoff       func(attempts int) time.Duration
	ignoreStop    bool
}

func sound() app {
	return app{period: time.Second, pause: 300 * ms, backoff: func(n int) time.Duration { return time.Second << (n - 1) }}
}

func (a app) reduce(s *State, action Action) store.Effect[Action] {
	switch action := action.(type) {
	case Start:
		return store.CancelInFlight("timer", store.Every[Action](a.period, Tick{}))
	case Stop:
		if !a.ignoreStop {
			return store.Cancel[Action]("timer")
		}
	case Tick:
		s.Seconds++
	case Typed:
		s.Query = action.Text
		return store.Debounce("search", a.pause, store.Run(func(_ context.Context, send func(Action)) error {
			send(Response{[]string{action.Text + "!"}})
			return nil
		}))
	case Response:
		s.Results = action.Results
	case Load:
		return store.Send[Action](Failed{})
	case Failed:
		if s.Attempts++; s.Attempts == 3 {
			return store.After[Action](a.backoff(s.Attempts), GaveUp{})
		}
		return store.After[Action](a.backoff(s.Attempts), Failed{})
	case GaveUp:
		s.GaveUp = true
	}
	return store.None[Action]()
}
