package gallery

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestLostUpdateFixed(t *testing.T)     { depositTwice(t, (*Account).Deposit) }
func TestLockOrderFixed(t *testing.T)      { transferBothWays(t, Transfer) }
func TestDoubleCloseFixed(t *testing.T)    { stopTwice(t, (*Server).Stop) }
func TestLostWakeUpFixed(t *testing.T)     { passThrough(t, NewGate) }
func TestDroppedLineFixed(t *testing.T)    { collectThenStop(t, Collect) }
func TestNestedReadLockFixed(t *testing.T) { readWhileAdding(t, (*Registry).Last) }

func depositTwice(t *testing.T, deposit func(*Account, int)) {
	var account Account
	var wg sync.WaitGroup
	wg.Go(func() { deposit(&account, 10) })
	wg.Go(func() { deposit(&account, 10) })
	wg.Wait()
	if got := account.Balance(); got != 20 {
		t.Errorf("balance = %d, want 20", got)
	}
}

func transferBothWays(t *testing.T, transfer func(from, to *Purse, coins int)) {
	a, b := &Purse{ID: 1, Coins: 10}, &Purse{ID: 2, Coins: 10}
	var wg sync.WaitGroup
	wg.Go(func() { transfer(a, b, 3) })
	wg.Go(func() { transfer(b, a, 1) })
	wg.Wait()
	if a.Coins != 8 || b.Coins != 12 {
		t.Errorf("purses hold %d and %d coins, want 8 and 12", a.Coins, b.Coins)
	}
}

func stopTwice(t *testing.T, stop func(*Server)) {
	server := &Server{Stopped: make(chan struct{})}
	var wg sync.WaitGroup
	wg.Go(func() { stop(server) })
	wg.Go(func() { stop(server) })
	wg.Wait()
	select {
	case <-server.Stopped:
	default:
		t.Error("the server has not stopped")
	}
}

// A bubble fails its test if a goroutine is blocked for good.
func passThrough(t *testing.T, newGate func() *Gate) {
	synctest.Test(t, func(*testing.T) {
		gate := newGate()
		go gate.Open()
		gate.Wait()
	})
}

func collectThenStop(t *testing.T, collect func(<-chan string, <-chan struct{}) []string) {
	synctest.Test(t, func(t *testing.T) {
		lines, stop, result := make(chan string, 1), make(chan struct{}), make(chan []string)
		go func() { result <- collect(lines, stop) }()
		synctest.Wait()
		lines <- "first"
		lines <- "last"
		close(stop)
		if got, want := <-result, []string{"first", "last"}; !slices.Equal(got, want) {
			t.Errorf("collected %q, want %q", got, want)
		}
	})
}

func readWhileAdding(t *testing.T, last func(*Registry) string) {
	var registry Registry
	registry.Add("old")
	var wg sync.WaitGroup
	wg.Go(func() { registry.Add("new") })
	got := last(&registry)
	wg.Wait()
	if got != "old" && got != "new" {
		t.Errorf("last name = %q, want old or new", got)
	}
}
