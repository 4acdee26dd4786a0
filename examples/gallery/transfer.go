package gallery

import "sync"

// A Purse holds coins. ID is unique among purses.
type Purse struct {
	ID    int
	mu    sync.Mutex
	Coins int
}

// TransferBuggy deadlocks with a transfer in the other direction, which takes
// the same two locks in the opposite order.
func TransferBuggy(from, to *Purse, coins int) {
	from.mu.Lock()
	defer from.mu.Unlock()
	to.mu.Lock()
	defer to.mu.Unlock()
	from.Coins -= coins
	to.Coins += coins
}

// Transfer always locks the purse with the lower ID first.
func Transfer(from, to *Purse, coins int) {
	first, second := from, to
	if second.ID < first.ID {
		first, second = second, first
	}
	first.mu.Lock()
	defer first.mu.Unlock()
	second.mu.Lock()
	defer second.mu.Unlock()
	from.Coins -= coins
	to.Coins += coins
}
