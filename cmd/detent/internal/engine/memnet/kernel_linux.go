package memnet

import (
	"errors"
	"net/netip"
	"syscall"
	"time"
)

// MoveToKernel makes the descriptor do all that s did. A connection takes its
// other end along. If it fails, s is as it was.
func (s *Socket) MoveToKernel() error {
	if s.stream != nil {
		return s.moveConnection()
	}
	err := s.locked(func() error {
		s.network.withdraw(s)
		s.leaveMemory()
		return nil
	})
	if err == nil && s.datagram != nil {
		for p := s.datagram.next(); p != nil; p = s.datagram.next() {
			p.resend(s)
		}
	}
	return nil
}

// deferToKernel is the answer to a call that memory cannot serve.
func (s *Socket) deferToKernel() error {
	if err := s.MoveToKernel(); err != nil {
		return err
	}
	return s.locked(func() error { return ErrKernel })
}

func (s *Socket) leaveMemory() {
	s.inKernel = true
	s.reading.ring()
	s.writing.ring()
}

// Resume calls prepare, once, to make the descriptor of a socket that has moved
// to the kernel ready for use: it has these deadlines to keep, and if it is a
// connection's it must be added to the poller.
func (s *Socket) Resume(prepare func(connection bool, read, write time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inKernel && !s.closed && !s.resumed {
		s.resumed = true
		prepare(s.stream != nil, s.reading.take(), s.writing.take())
	}
}

// resend passes a queued packet to its receiver's descriptor.
func (p *packet) resend(receiver *Socket) {
	sender := p.sender
	to, from := clone(receiver.local), clone(sender.local)
	if p.to.IsValid() {
		to = sockaddr(sender.family, p.to)
	}
	sender.mu.Lock()
	defer sender.mu.Unlock()
	fd := sender.fd
	if sender.closed {
		fd, _ = syscall.Socket(sender.family, syscall.SOCK_DGRAM|socketFlags, 0)
		defer syscall.Close(fd)
		// If the address is taken, or is a file, the packet has to do without it.
		if p.to.IsValid() || sender.address.abstract != "" {
			_ = syscall.Bind(fd, from)
		}
	}
	_ = syscall.Sendto(fd, p.data, syscall.MSG_DONTWAIT, to)
}

func (s *Socket) moveConnection() error {
	peer := s.stream.peer
	client, server := s, peer
	if !s.stream.dialed {
		client, server = peer, s
	}
	for _, end := range []*Socket{client, server} {
		end.stream.staging.Lock()
		defer end.stream.staging.Unlock()
	}
	for _, end := range []*Socket{client, server} {
		end.mu.Lock()
		defer end.mu.Unlock()
	}
	if s.closed || s.inKernel {
		return nil
	}
	peerFD, err := s.connectDescriptors()
	if err != nil {
		return err
	}
	if err = s.flush(peerFD); err == nil {
		err = peer.flush(s.fd)
	}
	if err == nil {
		s.replayEnding(peerFD)
		s.leaveMemory()
		peer.leaveMemory()
	} else if peer.closed {
		_ = syscall.Close(peerFD)
	}
	return err
}

// connectDescriptors really connects the descriptor of s, and returns the other
// end: the peer's descriptor, or a new one if the peer is closed.
func (s *Socket) connectDescriptors() (int, error) {
	peer := s.stream.peer
	if s.isTCP() {
		fd, err := s.connectToPeer()
		if err != nil || peer.closed {
			return fd, err
		}
		return peer.fd, replace(peer.fd, fd)
	}
	if !peer.closed {
		return peer.fd, nil
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, s.sotype|socketFlags, 0)
	if err != nil {
		return 0, err
	}
	return pair[1], replace(s.fd, pair[0])
}

// connectToPeer connects the descriptor of s, which copies of it share, and
// returns the other end. Its listener may be closed or busy by now, so the peer's
// descriptor listens instead, on a port of its own, and passes on its options.
func (s *Socket) connectToPeer() (int, error) {
	peer := s.stream.peer
	listener := peer.fd
	if peer.closed {
		fd, err := syscall.Socket(peer.family, syscall.SOCK_STREAM|socketFlags, 0)
		if err != nil {
			return 0, err
		}
		defer syscall.Close(fd)
		listener = fd
	}
	ip := inetOf(peer.local).Addr()
	// These fail where the port is bound already, or is the listener's.
	_ = syscall.Bind(listener, sockaddr(peer.family, netip.AddrPortFrom(ip, 0)))
	if s.stream.dialed {
		_ = syscall.Bind(s.fd, clone(s.local))
	}
	if err := syscall.Listen(listener, 1); err != nil {
		return 0, err
	}
	bound, err := syscall.Getsockname(listener)
	if err != nil {
		return 0, err
	}
	err = syscall.Connect(s.fd, sockaddr(s.family, netip.AddrPortFrom(ip, inetOf(bound).Port())))
	if err != nil && !errors.Is(err, syscall.EINPROGRESS) {
		return 0, err
	}
	_ = syscall.SetNonblock(listener, false)
	for {
		if fd, _, err := syscall.Accept4(listener, socketFlags); !errors.Is(err, syscall.EINTR) {
			return fd, err
		}
	}
}

// flush writes what s has not read to the descriptor of its peer.
func (s *Socket) flush(peerFD int) error {
	var writes [][]byte
	if s.sotype == syscall.SOCK_SEQPACKET {
		for at := s.stream.in.next.Load(); at != nil; at = at.next.Load() {
			writes = append(writes, at.data())
		}
	} else if !s.stream.drained() {
		all := make([]byte, s.stream.unread.get())
		writes = append(writes, all[:s.stream.peek(all)])
	}
	grown := false
	for len(writes) > 0 {
		n, err := syscall.SendmsgN(peerFD, writes[0], nil, nil, syscall.MSG_DONTWAIT|syscall.MSG_NOSIGNAL)
		switch {
		case errors.Is(err, syscall.EAGAIN) && !grown:
			grown = true
			setting{sendBuffer, 1 << 30}.apply(peerFD)
		case errors.Is(err, syscall.EAGAIN):
			return syscall.ENOBUFS
		case err != nil:
			return err
		case n < len(writes[0]):
			writes[0] = writes[0][n:]
		default:
			writes = writes[1:]
		}
	}
	return nil
}

// replayEnding takes the descriptors as far towards the connection's end as the
// two sockets have gone.
func (s *Socket) replayEnding(peerFD int) {
	c, peer := s.stream, s.stream.peer
	poke := func(fd int) { _ = syscall.Sendmsg(fd, []byte{0}, nil, nil, syscall.MSG_NOSIGNAL) }
	reset := c.reset.Load() || c.pending.Load() != 0
	if reset && !s.isTCP() {
		poke(s.fd) // to be unread when the peer closes
	}
	shut := func(fd int, end *stream) {
		if end.shutRead.Load() {
			_ = syscall.Shutdown(fd, syscall.SHUT_RD)
		}
		if end.peer.stream.ended.Load() {
			_ = syscall.Shutdown(fd, syscall.SHUT_WR)
		}
	}
	shut(s.fd, c)
	shut(peerFD, peer.stream)
	if peer.closed {
		if reset {
			resetOnClose(peerFD)
		}
		_ = syscall.Close(peerFD)
	} else if reset {
		// One end had shut down both ways, and the other wrote to it.
		if c.shutWrite.Load() {
			poke(peerFD)
		} else {
			poke(s.fd)
		}
		if peer.stream.pending.Load() == 0 {
			socketError.get(peerFD)
		}
	}
	if reset && c.pending.Load() == 0 {
		socketError.get(s.fd) // it has been reported
	}
}
