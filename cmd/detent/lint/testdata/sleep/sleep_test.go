package sleep

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	. "time"

	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/helpers"
	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/testify/assert"
)

var nap = Sleep

func yield() { Sleep(Millisecond) }

func TestFlagged(t *testing.T) {
	var done atomic.Bool
	go done.Store(true)
	Sleep(Second)   // want `a real sleep is too short on a loaded machine .* \(sleep\)`
	nap(Second)     // want "real sleep"
	<-After(Second) // want "real sleep"
	yield()         // want "real sleep"
	if !done.Load() {
		t.Error("not done")
	}
	for _, want := range []bool{true} {
		t.Run("case", func(t *testing.T) {
			Sleep(Second) // want "real sleep"
			assert.Equal(t, want, done.Load())
		})
	}
}

func startServer() {
	go func() {}()
	Sleep(Second) // want "real sleep"
}

func TestPolling(t *testing.T) {
	var done atomic.Bool
	for !done.Load() {
		Sleep(Millisecond)
		assert.True(t, true)
	}
	for range 100 {
		if done.Load() {
			break
		}
		Sleep(Millisecond)
		assert.True(t, true)
	}
	for range 10 {
		Sleep(Millisecond)
	}
	select {
	case <-After(Second):
		t.Fatal("timed out")
	case <-make(chan int):
	}
	assert.True(t, done.Load())
}

func TestSlowFakes(t *testing.T) {
	go func() {
		Sleep(Second)
		t.Error("late")
	}()
	handler := func() { Sleep(Second) }
	_ = handler
	Sleep(0)
	assert.True(t, true)
	Sleep(Second)
}

func TestBubbles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		Sleep(Second)
		assert.True(t, true)
		step(t)
	})
	synctest.Test(t, named)
	inBubble(t, func(t *testing.T) {
		Sleep(Second)
		assert.True(t, true)
	})
	helpers.Virtual(t, func() { other(t) })
}

func TestTableInBubble(t *testing.T) {
	for _, c := range []struct{ run func(*testing.T) }{
		{run: func(t *testing.T) {
			Sleep(Second)
			assert.True(t, true)
		}},
	} {
		synctest.Test(t, c.run)
	}
}

func inBubble(t *testing.T, body func(*testing.T)) { synctest.Test(t, body) }

func named(t *testing.T) { Sleep(Second); assert.True(t, true) }
func step(t *testing.T)  { Sleep(Second); assert.True(t, true) }
func other(t *testing.T) { Sleep(Second); assert.True(t, true) }

func BenchmarkPaced(b *testing.B) {
	go func() {}()
	Sleep(Second)
	b.Fatal()
}
