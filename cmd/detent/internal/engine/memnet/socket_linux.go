package memnet

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A Socket is one end of a connection, a listener or a datagram socket. Any
// goroutine may use it. Its errors are those of the system calls that it
// replaces, io.EOF, [ErrKernel], and the two that the [Host] gave.
type Socket struct {
	network        *Network
	family, sotype int
	v6only         bool
	local          syscall.Sockaddr
	address        address     // under which the directory lists it, if it does
	gone           atomic.Bool // a listener or datagram socket has closed or moved

	// Exactly one of these is set.
	stream   *stream
	listener *listener
	datagram *datagram

	reading, writing gate
	// receiveBuffer is options.receiveBuffer, for senders to see.
	receiveBuffer counter

	// mu is never held while waiting. A move to the kernel is all that takes
	// another socket's.
	mu       sync.Mutex
	fd       int // valid until closed
	options  options
	closed   bool
	inKernel bool
	resumed  bool
}

func (n *Network) newSocket(fd, family, sotype int) *Socket {
	s := &Socket{network: n, fd: fd, family: family, sotype: sotype}
	s.v6only = family == syscall.AF_INET6 && option{syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY}.get(fd) > 0
	s.reading.bell = make(chan struct{}, 1)
	s.writing.bell = make(chan struct{}, 1)
	return s
}

// A gate is where a socket's readers, or its writers, wait.
type gate struct {
	// turn is held for a whole call, so that at most one goroutine waits for the bell.
	turn     sync.Mutex
	bell     chan struct{}
	deadline *deadline // guarded by Socket.mu; nil if there is none
}

// ring has the waiter, or the next one, look again.
func (g *gate) ring() {
	hideSync()
	defer showSync()
	select {
	case g.bell <- struct{}{}:
	default:
	}
}

// silence forgets a ring that nobody waited for.
func (g *gate) silence() {
	hideSync()
	defer showSync()
	select {
	case <-g.bell:
	default:
	}
}

func (g *gate) wait(host *Host) {
	hideSync()
	defer showSync()
	host.Wait(g.bell)
}

// A counter is shared between sockets.
type counter struct{ n atomic.Int64 }

func (c *counter) add(n int) { c.n.Add(int64(n)) }
func (c *counter) set(n int) { c.n.Store(int64(n)) }
func (c *counter) get() int  { return int(c.n.Load()) }

// A deadline runs on the clock of the goroutine that set it.
type deadline struct {
	at      time.Time
	virtual bool
	timer   *time.Timer
	fired   atomic.Bool
}

func (d *deadline) passed(host *Host) bool {
	// The timer's goroutine may not have had its turn yet.
	return d != nil && (d.fired.Load() || d.virtual && host.Virtual() && !time.Now().Before(d.at))
}

// take removes the gate's deadline and returns it.
func (g *gate) take() (at time.Time) {
	if d := g.deadline; d != nil {
		if at, g.deadline = d.at, nil; d.timer != nil {
			d.timer.Stop()
		}
	}
	return at
}

func (g *gate) setDeadline(at time.Time, virtual bool) {
	if g.take(); at.IsZero() {
		return
	}
	d := &deadline{at: at, virtual: virtual}
	fire := func() { d.fired.Store(true); g.ring() }
	if left := time.Until(at); left > 0 {
		d.timer = time.AfterFunc(left, fire)
	} else {
		fire()
	}
	g.deadline = d
}

// SetDeadline sets the deadline for reading, for writing or for both.
func (s *Socket) SetDeadline(at time.Time, read, write bool) error {
	s.network.host.Call()
	return s.locked(func() error {
		if read {
			s.reading.setDeadline(at, s.network.host.Virtual())
		}
		if write {
			s.writing.setDeadline(at, s.network.host.Virtual())
		}
		return nil
	})
}

// locked calls f under s.mu, if s is open and in memory.
func (s *Socket) locked(f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	hideSync()
	defer showSync()
	switch {
	case s.closed:
		return s.network.host.ErrClosed
	case s.inKernel:
		return ErrKernel
	}
	return f()
}

// attempt is locked for an operation that g's deadline applies to.
func (s *Socket) attempt(g *gate, f func() error) error {
	err := s.locked(func() error {
		if g.deadline.passed(&s.network.host) {
			return s.network.host.ErrTimeout
		}
		return f()
	})
	if errors.Is(err, ErrKernel) && s.datagram != nil {
		// A refusal cannot be moved to the descriptor.
		return cmp.Or(takeError(&s.datagram.pending), err)
	}
	return err
}

// await attempts f until it returns something other than EAGAIN.
func (s *Socket) await(g *gate, f func() error) error {
	s.network.host.Call()
	g.turn.Lock()
	defer g.turn.Unlock()
	for {
		if err := s.attempt(g, f); !errors.Is(err, syscall.EAGAIN) {
			return err
		}
		g.wait(&s.network.host)
	}
}

// A Message describes what [Socket.Receive] received.
type Message struct {
	N, OOBN int // how much of each buffer was filled
	Flags   int
	From    syscall.Sockaddr
}

// Read is read(2), waiting until there is something to read.
func (s *Socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, s.locked(func() error { return nil })
	}
	m, err := s.receive(p, nil, 0, true)
	return m.N, err
}

// Receive is recvmsg(2), waiting until there is something to read.
func (s *Socket) Receive(p, oob []byte, flags int) (Message, error) {
	if flags&^syscall.MSG_CMSG_CLOEXEC != 0 || s.stream != nil && len(p) == 0 {
		return Message{}, s.deferToKernel()
	}
	return s.receive(p, oob, flags, false)
}

func (s *Socket) receive(p, oob []byte, flags int, marked bool) (m Message, err error) {
	err = s.await(&s.reading, func() (err error) {
		if s.stream != nil {
			m, err = s.readStream(p)
		} else {
			m, err = s.readDatagram(p, oob)
		}
		if err == nil || errors.Is(err, io.EOF) {
			if m.Flags |= flags; marked {
				markRead(s.fd, p[:m.N])
			}
		}
		return err
	})
	if errors.Is(err, errExternalTraffic) {
		err = s.deferToKernel()
	}
	return m, err
}

// Write is write(2), waiting until all of p is written. With [ErrKernel], it
// leaves p[n:] to the caller.
func (s *Socket) Write(p []byte) (n int, err error) {
	markWrite(p)
	return s.Send(p, nil, nil)
}

// Send is Write with sendmsg(2)'s other arguments.
func (s *Socket) Send(p, oob []byte, to syscall.Sockaddr) (n int, err error) {
	if s.datagram != nil {
		if err := s.sendDatagram(p, oob, to); err != nil {
			return 0, err
		}
		return len(p), nil
	}
	if len(oob) > 0 || to != nil {
		return 0, s.deferToKernel()
	}
	err = s.await(&s.writing, func() error {
		for {
			written, err := s.writeStream(p[n:])
			if n += written; err != nil || n == len(p) {
				return err
			}
		}
	})
	return n, err
}

// Close closes the socket. The caller then closes the descriptor.
func (s *Socket) Close() {
	s.network.host.Call()
	s.close(true)
}

// Abandon is Close for a connection that was collected as garbage. Its peer is not told
// until [Network.ReleaseAbandoned], or the collector's timing would change the run.
func (s *Socket) Abandon() {
	s.close(false)
	hideSync()
	defer showSync()
	if !s.stream.peer.stream.closed.Load() {
		select {
		case s.network.abandoned <- s:
		default:
		}
	}
}

// ReleaseAbandoned tells the peers of abandoned connections that those have closed.
func (n *Network) ReleaseAbandoned() {
	hideSync()
	defer showSync()
	for {
		select {
		case s := <-n.abandoned:
			s.mu.Lock()
			if !s.inKernel {
				s.closeStream()
			}
			s.mu.Unlock()
		default:
			return
		}
	}
}

func (s *Socket) close(tellPeer bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hideSync()
	defer showSync()
	if s.closed {
		return
	}
	s.closed = true
	s.reading.take()
	s.writing.take()
	s.reading.ring()
	s.writing.ring()
	switch {
	case s.stream != nil:
		s.network.ports.release(s.stream.port)
		if tellPeer && !s.inKernel {
			s.closeStream()
		}
	case s.listener != nil:
		s.network.withdraw(s)
		s.listener.shut()
	default:
		s.network.withdraw(s)
	}
}
