package net

import (
	"internal/detent/choose"
	"internal/detent/sim"
)

// detentWillDial is called before the kernel connects a socket.
func detentWillDial() {
	sim.CountExternalCall()
	sim.DelayCall(choose.DialOp)
}
