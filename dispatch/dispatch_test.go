package dispatch_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
)

var _ dispatch.Dispatcher = (*sync.WaitGroup)(nil)

func TestPoolIsBounded(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		//detent:ignore realtime the production one is what is under test
		pool := dispatch.NewPool(3)
		for range 7 {
			pool.Go(func() { time.Sleep(time.Second) })
		}
		pool.Wait()
		if t.Elapsed() != 3*time.Second {
			t.Errorf("7 tasks of 1s took %v on 3 workers", t.Elapsed())
		}
	})
}

func TestPoolOfOneKeepsOrderThroughGoexit(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		//detent:ignore realtime the production one is what is under test
		pool := dispatch.NewPool(1)
		var got []int
		for i := range 4 {
			pool.Go(func() {
				if got = append(got, i); i%2 == 1 {
					runtime.Goexit()
				}
			})
		}
		pool.Wait()
		if !slices.Equal(got, []int{0, 1, 2, 3}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestLoopRunsInOrderAndKeepsTheRest(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		//detent:ignore realtime the production one is what is under test
		loop := dispatch.NewLoop()
		ctx, cancel := context.WithCancel(t.Context())
		got := ""
		loop.Go(func() { got += "a" })
		time.AfterFunc(time.Second, func() {
			loop.Go(func() { got += "b"; cancel() })
			loop.Go(func() { got += "c" })
		})
		loop.Run(ctx)
		got += "|"
		t.Background(loop.Run)
		t.Settle()
		if got != "ab|c" {
			t.Errorf("got %q", got)
		}
	})
}

func TestCallCancelledInTheQueueNeverRuns(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		//detent:ignore realtime the production one is what is under test
		main := dispatch.NewSet().Main
		main.Go(func() { time.Sleep(time.Minute) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := dispatch.Call(ctx, main, func(context.Context) (int, error) { panic("ran") })
		if !errors.Is(err, context.DeadlineExceeded) || t.Elapsed() != time.Second {
			t.Errorf("got %v at %v", err, t.Elapsed())
		}
		t.Advance(time.Minute)
	})
}

func TestCallWaitsForWhatHasStarted(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		//detent:ignore realtime the production one is what is under test
		got, err := dispatch.Call(ctx, dispatch.Goroutines(), func(context.Context) (int, error) {
			time.Sleep(time.Minute)
			return 7, io.EOF
		})
		if got != 7 || !errors.Is(err, io.EOF) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestCallCarriesPanicsAndGoexit(t *testing.T) {
	_, err := dispatch.Call(t.Context(), dispatch.Goroutines(), func(context.Context) (int, error) {
		runtime.Goexit()
		return 0, nil
	})
	if !errors.Is(err, dispatch.ErrGoexit) {
		t.Errorf("got %v", err)
	}
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, io.EOF) {
			t.Errorf("recovered %v", err)
		}
	}()
	_, _ = dispatch.Call(t.Context(), dispatch.Goroutines(), func(context.Context) (int, error) { panic(io.EOF) })
}

func TestMisusePanics(t *testing.T) {
	for want, f := range map[string]func(){
		"dispatch: NewPool(0): the size must be at least 1":                                               func() { dispatch.NewPool(0) },
		"dispatch: Go of a nil task":                                                                      func() { dispatch.NewPool(1).Go(nil) },
		"dispatch: SetMain needs a dispatcher that is neither nil nor Main itself":                        func() { dispatch.SetMain(dispatch.Main()) },
		"dispatch: Main is not set; call dispatch.SetMain at start-up, or dispatchtest.SetMain in a test": func() { dispatch.Main().Go(func() {}) },
	} {
		func() {
			defer func() {
				if got := recover(); got != want {
					t.Errorf("got panic %v, want %s", got, want)
				}
			}()
			f()
		}()
	}
}
