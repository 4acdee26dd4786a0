package testproc

import (
	"os"
	"time"

	"github.com/detent/detent/cmd/detent/internal/procgroup"
)

func detachFromPoller(pipe *os.File) *os.File { return pipe }

// Windows has no signal that asks for a goroutine dump.
func requestDump(p *os.Process) { procgroup.Kill(p) }

func freeze(*os.Process, time.Duration) {}
