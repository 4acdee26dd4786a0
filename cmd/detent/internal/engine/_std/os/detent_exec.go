package os

import (
	"internal/detent/choose"
	"internal/detent/sim"
)

func simStarted(p *Process, err error) (*Process, error) {
	if err == nil {
		sim.CountExternalCall()
		sim.Child(1)
	}
	return p, err
}

func simDelayWait() { sim.DelayCall(choose.WaitOp) }
