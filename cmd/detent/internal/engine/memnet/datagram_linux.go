package memnet

import (
	"errors"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// The most packets that a socket queues, whatever their size.
	udpQueue  = 4096
	unixQueue = 11 // Linux's default
	// The largest UDP payload that fits either version of IP.
	maxUDP = 65507
)

// errExternalTraffic says that the kernel has a packet for the socket, or took one from it.
var errExternalTraffic = errors.New("memnet: traffic outside the process")

// A datagram is a UDP or Unix datagram socket. Its descriptor is bound and
// connected just as it is, so any packet may go through the kernel instead.
type datagram struct {
	queue   chan *packet
	queued  counter        // the packets' cost
	pending atomic.Uintptr // an Errno that the next call reports

	remote   syscall.Sockaddr // nil unless connected
	unixPeer *Socket
}

type packet struct {
	data     []byte
	sender   *Socket
	from, to netip.AddrPort // for UDP
}

// packetCost is about what Linux charges a buffer for a packet.
func packetCost(data []byte) int { return len(data) + 832 }

// newDatagram returns nil if fd is connected to a Unix socket outside memory.
func (n *Network) newDatagram(fd int) *datagram {
	d := &datagram{queue: make(chan *packet, udpQueue)}
	d.remote, _ = syscall.Getpeername(fd)
	if _, ok := d.remote.(*syscall.SockaddrUnix); ok {
		peer, _ := addressOf(syscall.SOCK_DGRAM, d.remote)
		if d.unixPeer = n.find(peer); d.unixPeer == nil {
			return nil
		}
	}
	return d
}

// next returns the packet that has waited longest, or nil.
func (d *datagram) next() *packet {
	select {
	case p := <-d.queue:
		d.queued.add(-packetCost(p.data))
		return p
	default:
		return nil
	}
}

// kernelHasPacket reports whether something has come to the descriptor.
func (s *Socket) kernelHasPacket() bool {
	_, _, err := syscall.Recvfrom(s.fd, nil, syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	return err == nil
}

func (s *Socket) readDatagram(p, oob []byte) (m Message, err error) {
	if err := takeError(&s.datagram.pending); err != nil {
		return m, err
	}
	next := s.datagram.next()
	if next == nil {
		if s.kernelHasPacket() {
			return m, errExternalTraffic
		}
		return m, syscall.EAGAIN
	}
	if m.N = copyBytes(p, next.data); m.N < len(next.data) {
		m.Flags = syscall.MSG_TRUNC
	}
	if from, ok := next.sender.local.(*syscall.SockaddrUnix); !ok {
		m.From = sockaddr(s.family, next.from)
		info := s.options.packetInfo(next.to.Addr())
		if m.OOBN = copy(oob, info); m.OOBN < len(info) {
			m.Flags |= syscall.MSG_CTRUNC
		}
	} else if named(from) {
		m.From = clone(from)
	}
	return m, nil
}

func (s *Socket) sendDatagram(data, oob []byte, to syscall.Sockaddr) error {
	var full *Socket
	send := func() error {
		if err := takeError(&s.datagram.pending); err != nil {
			return err
		}
		receiver, p := s.receiverFor(oob, to)
		switch {
		case receiver == nil || s.tooLarge(data):
			return s.sendThroughKernel(data, oob, to)
		case receiver.full():
			full = receiver
		default:
			full = nil
			receiver.enqueue(p, data)
		}
		return nil
	}
	err := s.await(&s.writing, send)
	if full != nil {
		// A real receiver would have been reading all along. Let it catch up.
		time.Sleep(time.Microsecond)
		err = s.await(&s.writing, send)
	}
	switch {
	case errors.Is(err, errExternalTraffic):
		// An answer may be on its way, and only the kernel can wait for that.
		_ = s.MoveToKernel()
		s.network.Sweep()
		return nil
	case errors.Is(err, ErrKernel):
		// What the receiver has in memory must stay ahead of this packet.
		if receiver, _ := s.receiverFor(nil, to); receiver != nil {
			_ = receiver.MoveToKernel()
		}
		return s.deferToKernel()
	case errors.Is(err, syscall.ECONNREFUSED) && s.family == syscall.AF_UNIX && to == nil:
		// Linux disconnects from a peer that is gone, and drops what it had sent.
		for s.datagram.next() != nil {
		}
	case err == nil && full != nil && s.family == syscall.AF_UNIX:
		// UDP drops the packet, but here the sender has to wait.
		_ = full.MoveToKernel()
		return s.deferToKernel()
	}
	return err
}

// tooLarge reports whether the kernel might refuse a packet for its size.
func (s *Socket) tooLarge(data []byte) bool {
	if s.family == syscall.AF_UNIX {
		return packetCost(data) > s.options.sendBuffer
	}
	return len(data) > maxUDP
}

func (s *Socket) full() bool {
	d := s.datagram
	if s.family == syscall.AF_UNIX {
		return len(d.queue) >= unixQueue
	}
	return len(d.queue) == udpQueue || d.queued.get() >= s.receiveBuffer.get()
}

func (s *Socket) enqueue(p *packet, data []byte) {
	p.data = make([]byte, len(data))
	copyBytes(p.data, data)
	select {
	case s.datagram.queue <- p:
		s.datagram.queued.add(packetCost(p.data))
		s.reading.ring()
	default:
	}
}

// receiverFor returns the socket in memory that takes a packet from s, and the
// packet less its data. It returns nil in every doubtful case.
func (s *Socket) receiverFor(oob []byte, to syscall.Sockaddr) (*Socket, *packet) {
	p := &packet{sender: s}
	if s.family == syscall.AF_UNIX {
		receiver := s.datagram.unixPeer
		if to != nil {
			target, _ := addressOf(s.sotype, to)
			receiver = s.network.find(target)
		}
		if receiver == nil || receiver.gone.Load() || len(oob) > 0 ||
			receiver.datagram.remote != nil && receiver.datagram.unixPeer != s {
			return nil, nil
		}
		return receiver, p
	}
	if to == nil {
		to = s.datagram.remote
	}
	from, ok := sourceFor(inetOf(s.local), oob)
	if ok {
		p.from, p.to, ok = s.route(from, inetOf(to))
	}
	if !ok {
		return nil, nil
	}
	receiver := s.network.find(address{sotype: s.sotype, inet: p.to})
	if receiver == nil || receiver.datagram.remote != nil && inetOf(receiver.datagram.remote) != p.from {
		return nil, nil
	}
	return receiver, p
}

// sendThroughKernel returns errExternalTraffic if the packet was sent and not refused.
func (s *Socket) sendThroughKernel(data, oob []byte, to syscall.Sockaddr) error {
	if s.family != syscall.AF_UNIX {
		// Loopback refuses a packet within the call, but an unconnected socket only
		// hears of it on request.
		s.reportErrors(1)
		defer s.reportErrors(0)
	}
	if _, err := syscall.SendmsgN(s.fd, data, oob, to, syscall.MSG_DONTWAIT); errors.Is(err, syscall.EAGAIN) {
		return ErrKernel
	} else if err != nil {
		return err
	}
	if socketError.get(s.fd) != int(syscall.ECONNREFUSED) {
		return errExternalTraffic
	}
	if s.datagram.remote != nil {
		s.datagram.pending.Store(uintptr(syscall.ECONNREFUSED))
		s.reading.ring()
	}
	return nil
}

func (s *Socket) reportErrors(on int) {
	setting{option{syscall.IPPROTO_IP, syscall.IP_RECVERR}, on}.apply(s.fd)
	setting{option{syscall.IPPROTO_IPV6, syscall.IPV6_RECVERR}, on}.apply(s.fd)
}
