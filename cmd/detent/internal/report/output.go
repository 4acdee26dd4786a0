package report

import (
	"bufio"
	"io"
	"sync"
	"time"
)

const flushInterval = 50 * time.Millisecond

// An output buffers what is written to it, but never for long.
type output struct {
	mu sync.Mutex // guards the buffer, and the state of whatever embeds the output
	w  *bufio.Writer

	stop, stopped chan struct{}
}

// open starts flushing. It calls tick, under the lock, before each flush.
func (o *output) open(w io.Writer, tick func()) {
	o.w = bufio.NewWriterSize(w, 64<<10)
	o.stop, o.stopped = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(o.stopped)
		for ticks := time.Tick(flushInterval); ; {
			select {
			case <-o.stop:
				return
			case <-ticks:
				o.mu.Lock()
				tick()
				_ = o.w.Flush() // the error stays, for the last flush
				o.mu.Unlock()
			}
		}
	}()
}

// stopFlushing stops the flushing, after which the lock is not needed.
func (o *output) stopFlushing() {
	close(o.stop)
	<-o.stopped
}
