package store_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/store"
)

type effects = map[string]store.Effect[string]

// logging returns a store whose state is the actions so far, with their times.
func logging(t *detent.T, effects effects, options store.Options) *store.Store[[]string, string] {
	return store.New(t.Context(), nil, func(log *[]string, action string) store.Effect[string] {
		*log = append(*log, fmt.Sprintf("%s@%v", action, t.Elapsed()))
		return effects[action]
	}, options)
}

func wantLog(t *detent.T, s *store.Store[[]string, string], want string) {
	t.Helper()
	s.View(func(log []string) {
		if got := strings.Join(log, " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestCombinators(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := logging(t, effects{
			"go": store.Concat(
				store.Send("now"),
				store.Merge(store.After(2*time.Second, "slow"), store.None[string](), store.After(time.Second, "fast")),
				store.Merge[string](),
				store.After(time.Second, "last"),
			),
			"last": store.After(time.Second, "child"),
		}, store.Options{})
		task := s.Send("go")
		wantLog(t, s, "go@0s now@0s")
		<-task.Done()
		wantLog(t, s, "go@0s now@0s fast@1s slow@2s last@3s child@4s")
	})
}

func TestCancelStopsEveryHolderOfTheID(t *testing.T) {
	type key int
	detent.Run(t, func(t *detent.T) {
		s := logging(t, effects{
			"a":       store.Cancellable(key(1), store.After(time.Second, "A")),
			"b":       store.Cancellable(1, store.After(time.Second, "B")),
			"cancel":  store.Cancel[string](key(1)),
			"unknown": store.Cancel[string]("nobody"),
		}, store.Options{})
		for _, action := range []string{"a", "a", "b", "cancel", "unknown"} {
			s.Send(action)
		}
		t.Advance(time.Hour)
		wantLog(t, s, "a@0s a@0s b@0s cancel@0s unknown@0s B@1s")
	})
}

func TestDebounceRestarts(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := logging(t, effects{"key": store.Debounce("id", 300*time.Millisecond, store.Send("search"))}, store.Options{})
		s.Send("key")
		t.Advance(299 * time.Millisecond)
		<-s.Send("key").Done()
		wantLog(t, s, "key@0s key@299ms search@599ms")
	})
}

func TestNoActionIsReducedAfterItsCancel(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := logging(t, effects{
			"start": store.Cancellable("id", store.Run(func(_ context.Context, send func(string)) error {
				for range 3 {
					send("data") // heedless of its context
				}
				return nil
			})),
			"stop": store.Cancel[string]("id"),
		}, store.Options{})
		task := s.Send("start")
		s.Send("stop")
		<-task.Done()
		if log := s.State(); log[len(log)-1] != "stop@0s" {
			t.Errorf("got %v", log)
		}
	})
}

func TestErrorsEndAConcatAndCancellationIsSilent(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		var reported error
		fail := func(err error) store.Effect[string] {
			return store.Run(func(context.Context, func(string)) error { return err })
		}
		s := logging(t, effects{
			"fail":   store.Concat(fail(io.EOF), store.Send("unreachable")),
			"silent": fail(context.Canceled),
			"late": store.Run(func(ctx context.Context, _ func(string)) error {
				<-ctx.Done()
				return io.ErrClosedPipe
			}),
		}, store.Options{OnError: func(err error) { reported = errors.Join(reported, err) }})
		<-s.Send("fail").Done()
		<-s.Send("silent").Done()
		s.Send("late")
		t.Settle()
		s.Close()
		<-s.Send("closed").Done()
		wantLog(t, s, "fail@0s silent@0s late@0s")
		if fmt.Sprint(reported) != "EOF" {
			t.Errorf("reported %v", reported)
		}
	})
}

func TestEveryDispatcherWorks(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		//detent:ignore realtime the code must also hold on a production dispatcher
		for _, d := range []dispatch.Dispatcher{t.Dispatcher(), t.EagerDispatcher(), dispatch.NewPool(1)} {
			s := store.New(t.Context(), 0, func(n *int, left int) store.Effect[int] {
				if *n++; left == 0 {
					return store.None[int]()
				}
				return store.Run(func(_ context.Context, send func(int)) error { send(left - 1); return nil })
			}, store.Options{Dispatcher: d})
			if <-s.Send(3).Done(); s.State() != 4 {
				t.Errorf("%T: %d actions, want 4", d, s.State())
			}
		}
	})
}

func TestSubscribersSeeEveryStateInOrder(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		s := store.New(t.Context(), 0, func(n *int, add int) store.Effect[int] {
			*n += add
			return store.None[int]()
		}, store.Options{})
		var seen []int
		unsubscribe := s.Subscribe(func(int) { seen = append(seen, s.State()) })
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { s.Send(1) })
		}
		wg.Wait()
		unsubscribe()
		if s.Send(1); fmt.Sprint(seen) != "[0 1 2 3 4]" {
			t.Errorf("got %v", seen)
		}
	})
}

func Example() {
	reduce := func(count *int, action string) store.Effect[string] {
		if action == "add later" {
			return store.After(time.Millisecond, "add")
		}
		*count++
		return store.None[string]()
	}
	s := store.New(context.Background(), 0, reduce, store.Options{})
	defer s.Close()
	s.Send("add")
	<-s.Send("add later").Done()
	fmt.Println(s.State())
	// Output: 2
}
