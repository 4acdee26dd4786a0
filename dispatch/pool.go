package dispatch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
)

// A queue holds tasks in launch order.
type queue []func()

// pop returns the oldest task, or nil.
func (q *queue) pop() func() {
	if len(*q) == 0 {
		return nil
	}
	task := (*q)[0]
	(*q)[0] = nil
	*q = (*q)[1:]
	return task
}

func mustBeTask(task func()) {
	if task == nil {
		panic("dispatch: Go of a nil task")
	}
}

// A Pool runs a bounded number of tasks at a time, and queues the rest in launch
// order. An idle pool has no goroutines, so there is nothing to close.
type Pool struct {
	size int

	mu      sync.Mutex
	idle    sync.Cond
	queue   queue
	workers int
}

// NewPool returns a pool that runs up to size tasks at a time. It panics unless size is positive.
func NewPool(size int) *Pool {
	if size < 1 {
		panic(fmt.Sprintf("dispatch: NewPool(%d): the size must be at least 1", size))
	}
	p := &Pool{size: size}
	p.idle.L = &p.mu
	return p
}

// Go queues task. It never blocks.
func (p *Pool) Go(task func()) {
	mustBeTask(task)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.workers == p.size {
		p.queue = append(p.queue, task)
		return
	}
	p.workers++
	go p.work(task)
}

func (p *Pool) work(task func()) {
	defer func() {
		if task != nil { // it called runtime.Goexit, which must not cost the pool a worker
			go func() { p.work(p.next()) }()
		}
	}()
	for ; task != nil; task = p.next() {
		task()
	}
}

// next returns a worker's next task, or retires the worker and returns nil.
func (p *Pool) next() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	task := p.queue.pop()
	if task == nil {
		if p.workers--; p.workers == 0 {
			p.idle.Broadcast()
		}
	}
	return task
}

// Wait blocks until no task is queued or running.
func (p *Pool) Wait() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.workers > 0 {
		p.idle.Wait()
	}
}

// A Loop runs tasks one at a time, in launch order, on the goroutine that calls
// Run: a main loop, for state or an operating-system thread that has one owner.
type Loop struct {
	wake    chan struct{}
	running atomic.Bool

	mu    sync.Mutex
	queue queue
}

// NewLoop returns a loop that queues tasks until it is run.
func NewLoop() *Loop { return &Loop{wake: make(chan struct{}, 1)} }

// Go queues task. It never blocks.
func (l *Loop) Go(task func()) {
	mustBeTask(task)
	l.mu.Lock()
	l.queue = append(l.queue, task)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Run runs tasks until ctx is done. Those that have not started stay queued for
// a later Run. It panics if the loop is running already.
func (l *Loop) Run(ctx context.Context) {
	if l.running.Swap(true) {
		panic("dispatch: Run of a Loop that is already running")
	}
	defer l.running.Store(false)
	for ctx.Err() == nil {
		l.mu.Lock()
		task := l.queue.pop()
		l.mu.Unlock()
		if task != nil {
			task()
			continue
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
		}
	}
}
