package trial

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// startCPULoad treats p as a busy machine would, until stop is called: it competes
// for the processors, and at random moments suspends p for up to maxPause.
func startCPULoad(p *testproc.Process, maxPause time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for ctx.Err() == nil {
				runtime.Gosched()
			}
		})
	}
	wg.Go(func() {
		// The intervals grow, so that short tests are suspended and long ones still end.
		for interval := 10 * time.Millisecond; maxPause > 0; interval = min(interval*5/4, 4*maxPause) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rand.N(interval)):
				p.Freeze(maxPause/2 + rand.N(maxPause/2+1))
			}
		}
	})
	return func() { cancel(); wg.Wait() }
}
