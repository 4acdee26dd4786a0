//go:build bugs

package gallery

import "testing"

func TestLostUpdate(t *testing.T)     { depositTwice(t, (*Account).DepositBuggy) }
func TestLockOrder(t *testing.T)      { transferBothWays(t, TransferBuggy) }
func TestDoubleClose(t *testing.T)    { stopTwice(t, (*Server).StopBuggy) }
func TestLostWakeUp(t *testing.T)     { passThrough(t, NewGateBuggy) }
func TestDroppedLine(t *testing.T)    { collectThenStop(t, CollectBuggy) }
func TestNestedReadLock(t *testing.T) { readWhileAdding(t, (*Registry).LastBuggy) }
