package gallery

import "sync"

// An Account holds a balance that several goroutines may change.
type Account struct {
	mu      sync.Mutex
	balance int
}

// Balance returns the current balance.
func (a *Account) Balance() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.balance
}

// DepositBuggy loses an update: the balance may change between the read and
// the write, though each is locked.
func (a *Account) DepositBuggy(amount int) {
	balance := a.Balance()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.balance = balance + amount
}

// Deposit reads and writes under one lock.
func (a *Account) Deposit(amount int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.balance += amount
}
