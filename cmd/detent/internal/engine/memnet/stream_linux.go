package memnet

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
)

// A stream is one end of a TCP, Unix stream or Unix packet connection.
type stream struct {
	peer   *Socket
	remote syscall.Sockaddr
	port   uint16 // the port to release, if the network chose one
	dialed bool   // false at the end that is accepted

	// Each direction is a list that one end appends to and the other follows.
	// These three are guarded by Socket.mu.
	in     *chunk // being read
	offset int    // how much of it has been
	out    *chunk // last written

	// staging is held for reading while a raw call has bytes in a stand-in descriptor.
	staging sync.RWMutex

	unread counter // bytes written to this end and not yet read

	// What this end has done.
	shutRead, shutWrite, closed atomic.Bool
	// What has happened to it.
	ended, reset atomic.Bool
	pending      atomic.Uintptr // an Errno that the next call reports
}

// join makes a connection of two sockets.
func join(client, server *Socket) {
	up, down := new(chunk), new(chunk)
	client.stream = &stream{peer: server, remote: server.local, in: down, out: up, dialed: true}
	server.stream = &stream{peer: client, remote: client.local, in: up, out: down}
}

// Addresses returns a connection's local and remote address, which its
// descriptor does not know.
func (s *Socket) Addresses() (local, remote syscall.Sockaddr) {
	return clone(s.local), clone(s.stream.remote)
}

// clone exists because package net hands out slices of a Sockaddr's bytes.
func clone(sa syscall.Sockaddr) syscall.Sockaddr {
	switch sa := sa.(type) {
	case *syscall.SockaddrInet4:
		return &syscall.SockaddrInet4{Addr: sa.Addr, Port: sa.Port}
	case *syscall.SockaddrInet6:
		return &syscall.SockaddrInet6{Addr: sa.Addr, Port: sa.Port}
	case *syscall.SockaddrUnix:
		return &syscall.SockaddrUnix{Name: sa.Name}
	}
	return nil
}

func (s *Socket) isTCP() bool { return s.family != syscall.AF_UNIX }

// takeError returns and clears a pending error.
func takeError(pending *atomic.Uintptr) error {
	if pending.Load() == 0 {
		return nil
	}
	return syscall.Errno(pending.Swap(0))
}

// finished reports whether a TCP connection is over at this end.
func (c *stream) finished() bool { return c.reset.Load() || c.ended.Load() && c.shutWrite.Load() }

// peek copies unread bytes to p and leaves them unread.
func (c *stream) peek(p []byte) (n int) {
	for at, offset := c.in, c.offset; at != nil && n < len(p); offset = 0 {
		next := at.next.Load() // first, since the chunk may still be growing
		n += copyBytes(p[n:], at.data()[offset:])
		at = next
	}
	return n
}

// skip counts n bytes as read.
func (c *stream) skip(n int) {
	c.unread.add(-n)
	for c.offset += n; c.offset > len(c.in.data()); c.in = c.in.leave() {
		c.offset -= len(c.in.data())
	}
	c.peer.writing.ring()
}

// drained reports whether everything that has arrived has been read.
func (c *stream) drained() bool { return c.offset == len(c.in.data()) && c.in.next.Load() == nil }

func (s *Socket) readStream(p []byte) (m Message, err error) {
	c := s.stream
	// Read before the list is, so that no bytes can slip in ahead of the end.
	end := s.endOfStream()
	switch {
	case s.sotype == syscall.SOCK_SEQPACKET && errors.Is(end, syscall.ECONNRESET), c.drained():
		if !errors.Is(end, io.EOF) && !errors.Is(end, syscall.EAGAIN) {
			c.pending.Store(0)
		}
		return m, end
	case s.sotype == syscall.SOCK_SEQPACKET:
		c.in = c.in.next.Load()
		c.offset = len(c.in.data())
		c.unread.add(-packetCost(c.in.data()))
		c.peer.writing.ring()
		if m.N = copyBytes(p, c.in.data()); m.N < len(c.in.data()) {
			m.Flags = syscall.MSG_TRUNC
		}
	default:
		m.N = c.peek(p)
		c.skip(m.N)
	}
	if from, ok := c.remote.(*syscall.SockaddrUnix); ok && named(from) {
		m.From = clone(from)
	}
	if m.N == 0 {
		return m, io.EOF
	}
	return m, nil
}

// endOfStream returns what a read gets once there is nothing more to read.
func (s *Socket) endOfStream() error {
	c := s.stream
	ended, reset, pending := c.ended.Load(), c.reset.Load(), c.pending.Load()
	switch {
	case pending != 0 && (!ended || !s.isTCP()):
		return syscall.Errno(pending)
	case ended || reset || c.shutRead.Load():
		return io.EOF
	}
	return syscall.EAGAIN
}

// room returns how much s may write before it has to wait.
func (s *Socket) room() int {
	room := s.options.sendBuffer - s.stream.peer.stream.unread.get()
	if s.isTCP() {
		room += s.stream.peer.receiveBuffer.get()
	}
	return room
}

// broken reports whether writing fails from now on.
func (s *Socket) broken() bool {
	c, peer := s.stream, s.stream.peer.stream
	return c.shutWrite.Load() || c.reset.Load() || !s.isTCP() && (peer.shutRead.Load() || peer.closed.Load())
}

func (s *Socket) writeStream(p []byte) (int, error) {
	c, peer := s.stream, s.stream.peer.stream
	packets := s.sotype == syscall.SOCK_SEQPACKET
	if packets || s.isTCP() {
		if err := takeError(&c.pending); err != nil {
			return 0, err
		}
	}
	const packetHeader = 32
	switch room := s.room(); {
	case packets && len(p) > s.options.sendBuffer-packetHeader:
		return 0, syscall.EMSGSIZE
	case s.broken():
		return 0, syscall.EPIPE
	case len(p) == 0 && !packets:
		return 0, nil
	case room <= 0 && !peer.closed.Load():
		return 0, syscall.EAGAIN
	case room > 0 && !packets:
		p = p[:min(len(p), room)]
	}
	s.deliver(p)
	return len(p), nil
}

// deliver hands p to the peer, whether or not there is room.
func (s *Socket) deliver(p []byte) {
	c, peer := s.stream, s.stream.peer.stream
	if s.isTCP() && (peer.closed.Load() || peer.shutRead.Load() && peer.shutWrite.Load()) {
		// The write itself succeeds. It is the answer that resets the connection.
		c.peer.abort()
		s.abort()
		return
	}
	if s.sotype == syscall.SOCK_SEQPACKET {
		peer.unread.add(packetCost(p))
		c.out = c.out.follow(make([]byte, len(p)), p)
	} else {
		peer.unread.add(len(p))
		c.out = c.out.extend(p)
	}
	c.peer.reading.ring()
}

// abort is the arrival of a TCP reset.
func (s *Socket) abort() {
	c := s.stream
	if c.finished() {
		return
	}
	if c.ended.Load() {
		c.pending.Store(uintptr(syscall.EPIPE))
	} else {
		c.pending.Store(uintptr(syscall.ECONNRESET))
	}
	c.reset.Store(true)
	s.reading.ring()
	s.writing.ring()
}

// end tells the peer that nothing more will come.
func (c *stream) end() {
	if !c.reset.Load() {
		c.peer.stream.ended.Store(true)
		c.peer.reading.ring()
	}
}

// Shutdown is shutdown(2), with SHUT_RD or SHUT_WR.
func (s *Socket) Shutdown(how int) error {
	if s.stream == nil {
		return s.deferToKernel()
	}
	s.network.host.Call()
	return s.locked(func() error {
		c := s.stream
		if s.isTCP() && c.finished() {
			return syscall.ENOTCONN
		}
		if how == syscall.SHUT_RD {
			c.shutRead.Store(true)
			s.reading.ring()
			c.peer.writing.ring()
		} else {
			c.shutWrite.Store(true)
			s.writing.ring()
			c.end()
		}
		return nil
	})
}

func (s *Socket) closeStream() {
	c := s.stream
	c.closed.Store(true)
	switch abrupt := !c.drained() || s.options.resetOnClose; {
	case s.isTCP() && abrupt:
		if !c.finished() {
			c.peer.abort()
		}
	case abrupt:
		c.peer.stream.pending.Store(uintptr(syscall.ECONNRESET))
		fallthrough
	default:
		c.end()
	}
	c.in, c.offset = new(chunk), 0
	c.peer.writing.ring()
}
