package testproc

import (
	"sync"
	"sync/atomic"
	"time"
)

var readBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pipeCapacity is the most that a pipe can hold on any system.
const pipeCapacity = 1 << 20

// Package testing writes each line on its own, and waking for each one costs more
// than a small test. So a verbose process's output is read in batches.
const (
	eagerReads = 32
	readPause  = 500 * time.Microsecond
)

// A reader feeds a process's output to its parser.
type reader struct {
	p       *Process
	eof     chan struct{}
	bytes   atomic.Int64
	busy    atomic.Bool // not waiting on the pipe
	stopped bool        // guarded by p.mu
}

func (p *Process) startReading(exited <-chan struct{}) *reader {
	r := &reader{p: p, eof: make(chan struct{})}
	r.busy.Store(true)
	go r.run(exited)
	return r
}

func (r *reader) run(exited <-chan struct{}) {
	defer close(r.eof)
	buf := readBuffers.Get().(*[64 << 10]byte)
	defer readBuffers.Put(buf)
	for reads := 0; ; reads++ {
		r.busy.Store(false)
		n, err := r.p.output.Read(buf[:])
		r.busy.Store(true)
		if err != nil || !r.deliver(buf[:n]) {
			return
		}
		r.bytes.Add(int64(n))
		if reads > eagerReads && n < len(buf)/4 {
			select {
			case <-time.After(readPause):
			case <-exited:
			}
		}
	}
}

func (r *reader) deliver(data []byte) bool {
	p := r.p
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.stopped {
		return false
	}
	if p.spec.Raw != nil {
		_, _ = p.spec.Raw.Write(data)
	}
	p.parser.write(data, time.Now())
	return true
}

// waitForEOF waits for the end of the output of a process that has exited. It
// gives up when the pipe has been waited on for the grace period, or
// has brought more than the process can have left in it. A slow consumer of
// events only makes it wait longer.
func (r *reader) waitForEOF(grace time.Duration) bool {
	const steps = 5 // one long wait could pass while this process is not scheduled
	first, startTime := r.bytes.Load(), time.Now()
	for idle := 0; idle < steps; {
		select {
		case <-r.eof:
			return true
		case <-time.After(grace / steps):
		}
		if r.bytes.Load()-first > pipeCapacity && time.Since(startTime) > grace {
			return false
		}
		if !r.busy.Load() {
			idle++
		}
	}
	return false
}

func (r *reader) stopDelivery() {
	r.p.mu.Lock()
	defer r.p.mu.Unlock()
	r.stopped = true
}
