package store_test

import (
	"context"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/store"
)

func waitForCancel(ctx context.Context, _ func(string)) error {
	<-ctx.Done()
	return nil
}

func TestCloseEndsEffectsOnAStoppedLoop(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		ctx, stopLoop := context.WithCancel(t.Context())
		loop := dispatch.NewLoop() //detent:ignore realtime only a production loop can stop
		s := logging(t, effects{"timer": store.After(time.Second, "late"), "run": store.Run(waitForCancel)}, store.Options{Dispatcher: loop})
		timer := s.Send("timer")
		loop.Go(stopLoop)
		loop.Run(ctx)
		run := s.Send("run")
		t.Advance(time.Second)
		s.Close()
		<-timer.Done()
		<-run.Done()
		wantLog(t, s, "timer@0s run@0s")
	})
}

func TestCloseOnTheStoresOwnDispatcher(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		pool := dispatch.NewPool(1) //detent:ignore realtime the code must also hold on a production dispatcher
		s := logging(t, effects{"run": store.Run(waitForCancel)}, store.Options{Dispatcher: pool})
		pool.Go(func() {
			task := s.Send("run")
			s.Close()
			<-task.Done()
		})
		pool.Wait()
	})
}

func TestCloseAfterAPanic(t *testing.T) {
	for name, effect := range map[string]store.Effect[string]{
		"reducer": store.Merge(store.Send("panic"), store.Send("queued"), store.Run(waitForCancel)),
		"start":   store.Merge(store.Run(waitForCancel), store.Cancellable[string, any]([]int{}, store.None[string]())),
	} {
		t.Run(name, func(t *testing.T) {
			detent.Run(t, func(t *detent.T) {
				s := store.New(t.Context(), 0, func(_ *int, action string) store.Effect[string] {
					if action == "panic" {
						panic("reducer failure")
					}
					return effect
				}, store.Options{})
				func() {
					defer func() {
						if recover() == nil {
							t.Error("Send did not panic")
						}
					}()
					s.Send("first")
				}()
				s.Close()
			})
		})
	}
}

func TestCloseFromTheStoresOwnCode(t *testing.T) {
	type logStore = store.Store[[]string, string]
	for _, caller := range []string{"effect", "call", "subscriber", "view"} {
		t.Run(caller, func(t *testing.T) {
			detent.Run(t, func(t *detent.T) {
				var s *logStore
				closeStore := func(context.Context) (int, error) {
					s.Close()
					return 0, nil
				}
				s = logging(t, effects{
					"wait": store.Run(waitForCancel),
					"effect": store.Run(func(ctx context.Context, _ func(string)) error {
						_, err := closeStore(ctx)
						return err
					}),
					"call": store.Run(func(ctx context.Context, _ func(string)) error {
						_, err := dispatch.Call(ctx, t.Dispatcher(), closeStore)
						return err
					}),
				}, store.Options{})
				task := s.Send("wait")
				t.Settle()
				switch caller {
				case "subscriber":
					s.Subscribe(func([]string) { s.Close() })
				case "view":
					s.View(func([]string) { s.Close() })
				default:
					s.Send(caller)
				}
				<-task.Done()
			})
		})
	}
}

func TestCloseFromAnotherStoresSubscriberWaits(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		slow := logging(t, effects{"run": store.Run(func(context.Context, func(string)) error {
			time.Sleep(time.Second)
			return nil
		})}, store.Options{})
		slow.Send("run")
		t.Settle()
		logging(t, nil, store.Options{}).Subscribe(func([]string) { slow.Close() })
		if t.Elapsed() != time.Second {
			t.Errorf("Close returned at %v, expected 1s", t.Elapsed())
		}
	})
}

func TestUnsubscribeWaitsForTheRunningCallbackOnly(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := logging(t, nil, store.Options{})
		unsubscribeSlow := s.Subscribe(func(log []string) { time.Sleep(time.Duration(len(log)) * time.Second) })
		unsubscribeNext := s.Subscribe(func(log []string) {
			if len(log) > 0 {
				t.Error("a callback ran after unsubscribe had returned")
			}
		})
		t.Go(func(context.Context) { s.Send("action") })
		t.Settle()
		unsubscribeNext()
		if t.Elapsed() != 0 {
			t.Errorf("unsubscribe waited %v for another subscriber", t.Elapsed())
		}
		unsubscribeSlow()
		if t.Elapsed() != time.Second {
			t.Errorf("unsubscribe returned at %v, expected 1s", t.Elapsed())
		}
	})
}

func callAtDepth(depth int, f func()) {
	if depth == 0 {
		f()
		return
	}
	callAtDepth(depth-1, f)
}

func TestUnsubscribeFromTheCallback(t *testing.T) {
	for _, depth := range []int{0, 200} { // a stack dump omits the middle of a deep stack
		detent.Run(t, func(t *detent.T) {
			s := logging(t, nil, store.Options{})
			callCount := 0
			unsubscribe := func() {}
			unsubscribe = s.Subscribe(func([]string) {
				callCount++
				callAtDepth(depth, unsubscribe)
			})
			callAtDepth(depth, func() { s.Send("first") })
			s.Send("second")
			if callCount != 2 {
				t.Errorf("depth %d: %d calls, expected 2", depth, callCount)
			}
		})
	}
}

func TestTimersDoNotOccupyTheDispatcher(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		pool := dispatch.NewPool(1) //detent:ignore realtime the code must also hold on a production dispatcher
		s := logging(t, effects{"start": store.Merge(
			store.Every(2*time.Second, "tick"),
			store.Debounce("id", 3*time.Second, store.Send("debounced")),
			store.After(time.Second, "after"),
			store.Run(func(_ context.Context, send func(string)) error {
				send("run")
				return nil
			}),
		)}, store.Options{Dispatcher: pool})
		defer s.Close()
		s.Send("start")
		t.Advance(4 * time.Second)
		wantLog(t, s, "start@0s run@0s after@1s tick@2s debounced@3s tick@4s")
	})
}

func TestEveryKeepsItsPhaseOnABusyDispatcher(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		main := t.Dispatchers().Main
		s := logging(t, effects{"start": store.Every(time.Second, "tick")}, store.Options{Dispatcher: main, Clock: t.Clock()})
		defer s.Close()
		s.Send("start")
		main.Go(func() { time.Sleep(2500 * time.Millisecond) })
		t.Advance(3 * time.Second)
		wantLog(t, s, "start@0s tick@2.5s tick@3s")
	})
}
