package misuse

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	d "github.com/detent/detent"
	"github.com/detent/detent/clock"
	"github.com/detent/detent/dispatch"
)

func TestWait(t *testing.T) {
	d.Run(t, func(t *d.T) {
		synctest.Wait()             // want `a bubble allows one synctest.Wait at a time .* use t.Settle \(wait\)`
		synctest.Sleep(time.Second) // want `synctest.Sleep calls synctest.Wait, .* use t.Advance \(wait\)`
		t.Settle()
		time.Sleep(time.Second)
		t.Fail()
	})
	synctest.Test(t, func(*testing.T) { synctest.Wait() })
}

func TestOuterT(outer *testing.T) {
	d.Run(outer, func(t *d.T) {
		outer.Fatal()       // want `outer is the test outside the bubble, .* \(outert\)`
		_ = outer.Context() // want "outside the bubble"
		outer.Log(outer.Name())
		func(t *testing.T) { t.Fatal() }(t.T)
	})
}

func TestRealTime(t *testing.T) {
	_ = clock.Real()
	d.Run(t, func(t *d.T) {
		_ = clock.Real()        // want `Drain does not see the timers of clock.Real, .* use t.Clock \(realtime\)`
		_ = dispatch.NewPool(2) // want "tasks of dispatch.NewPool; use t.Dispatcher"
		_, _, _ = t.Clock(), t.Dispatcher(), dispatch.Main()
	})
}

func TestRealTimeFromOutside(t *testing.T) {
	c, started, set := clock.Real(), clock.Real().Now(), struct{ tasks dispatch.Dispatcher }{dispatch.Goroutines()}
	d.Run(t, func(t *d.T) {
		c.Now() // want "timers of clock.Real"
		c.Since(started)
		set.tasks.Go(nil) // want "tasks of dispatch.Goroutines"
	})
}

var shared clock.Clock

func TestMixed(t *testing.T) {
	var tasks dispatch.Dispatcher
	var started time.Time
	d.Run(t, func(t *d.T) {
		tasks, shared, started = t.Dispatcher(), t.Clock(), t.Clock().Now()
		tasks.Go(func() {})
	})
	d.Run(t, func(t *d.T) {
		tasks.Go(func() {}) // want `tasks belongs to the detent.Run at line 57, .* \(mixed\)`
		_ = started
		shared = t.Clock()
		shared.Now()
	})
}

func arm() { time.AfterFunc(time.Second, func() {}) }

func TestDrain(t *testing.T) {
	d.Run(t, func(t *d.T) {
		time.AfterFunc(time.Second, func() {})
		t.Drain() // want `Drain does not wait for the bare timer started at line 73; .* \(drain\)`
		go func() { time.Sleep(time.Second) }()
		t.Drain() // want "bare timer"
		arm()
		t.Drain() // want "bare timer"
	})
	d.Run(t, func(t *d.T) {
		t.Go(func(context.Context) { time.Sleep(time.Second) })
		t.Drain()
		t.Clock().AfterFunc(time.Second, func() {})
		t.Drain()
		arm()
		t.Advance(time.Second)
		t.Drain()
	})
}
