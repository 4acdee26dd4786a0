package storetest_test

import (
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/store"
	"github.com/detent/detent/storetest"
)

func Example() {
	reduce := func(s *State, action Action) store.Effect[Action] {
		switch action.(type) {
		case Start:
			return store.Cancellable("timer", store.Every[Action](time.Second, Tick{}))
		case Stop:
			return store.Cancel[Action]("timer")
		case Tick:
			s.Seconds++
		}
		return store.None[Action]()
	}

	detent.Run(t, func(t *detent.T) {
		s := storetest.New(t, State{}, reduce)
		s.Send(Start{})
		s.ReceiveAfter(time.Second, Tick{}, func(s *State) { s.Seconds = 1 })
		t.Advance(time.Second)
		s.Receive(Tick{}, func(s *State) { s.Seconds = 2 })
		s.Send(Stop{})
	})
}

// t stands for the test that an example is part of.
var t *testing.T

func TestExamples(test *testing.T) {
	t = test
	defer func() { t = nil }()
	Example()
}
