package memnet

import (
	"errors"
	"net/netip"
	"sync"
	"syscall"
)

// ErrKernel says that the kernel must serve this call: make it again on the
// descriptor. After a Socket's method returns it, call [Socket.Resume] first.
var ErrKernel = errors.New("memnet: served by the kernel")

// A Host is what a Network needs from the program around it.
type Host struct {
	// Call is called at the start of each operation, with no lock held.
	Call func()
	// Wait receives from bell. Every wait for traffic is made through it.
	Wait func(bell <-chan struct{})
	// DialsOut is called before a dial is left to the kernel.
	DialsOut func()
	// Virtual reports whether the caller is on the one virtual clock.
	Virtual func() bool
	// Outside starts f as a goroutine that may wait on the kernel for good.
	Outside func(f func())
	// Draw returns random bits, from which ports are chosen.
	Draw func() uint64
	// ErrClosed is returned for the use of a closed socket, and ErrTimeout once
	// a deadline has passed.
	ErrClosed, ErrTimeout error
}

// A Network connects the sockets that are given to it.
type Network struct {
	host      Host
	directory sync.Map // address to *Socket
	ports     ports
	watcher   watcher
	abandoned chan *Socket
}

// abandonedLimit bounds the memory held for a test that never calls runtime.GC.
const abandonedLimit = 256

// New returns an empty network.
func New(host Host) *Network {
	n := &Network{host: host, abandoned: make(chan *Socket, abandonedLimit)}
	// A map draws its hash seed when first used. That must not be in a test.
	n.directory.Clear()
	n.watcher.sockets.Clear()
	return n
}

// Adopt puts a Socket in front of fd, which is a listener or a datagram socket,
// with its address and its peer already set. It returns nil if fd is better
// left to the kernel.
func (n *Network) Adopt(fd, family, sotype int) *Socket {
	n.host.Call()
	hideSync()
	defer showSync()
	local, err := syscall.Getsockname(fd)
	if err != nil {
		return nil
	}
	s := n.newSocket(fd, family, sotype)
	s.local = local
	if sotype != syscall.SOCK_DGRAM {
		s.listener = n.newListener()
	} else if s.datagram = n.newDatagram(fd); s.datagram == nil {
		return nil
	}
	s.readOptions()
	var listed bool
	s.address, listed = addressOf(sotype, local)
	if !listed && (family != syscall.AF_UNIX || s.listener != nil) || s.options.ancillary || n.watcher.add(s) != nil {
		return nil
	}
	if listed {
		if other, taken := n.directory.LoadOrStore(s.address, s); taken {
			// Only the kernel knows how to share out a port (SO_REUSEPORT).
			n.watcher.remove(s)
			_ = other.(*Socket).MoveToKernel()
			return nil
		}
	}
	return s
}

// find returns the socket in memory that receives what is sent to a, or nil.
func (n *Network) find(a address) *Socket {
	if s := n.holder(a); s != nil && !s.gone.Load() {
		return s
	}
	return nil
}

// holder is find for sockets that have moved to the kernel too. They stay in the
// directory so that no other takes the traffic that is theirs.
func (n *Network) holder(a address) *Socket {
	if s := n.lookup(a); s != nil || !a.inet.Addr().IsLoopback() {
		return s
	}
	port, is4 := a.inet.Port(), a.inet.Addr().Is4()
	if is4 {
		a.inet = netip.AddrPortFrom(netip.IPv4Unspecified(), port)
		if s := n.lookup(a); s != nil {
			return s
		}
	}
	a.inet = netip.AddrPortFrom(netip.IPv6Unspecified(), port)
	if s := n.lookup(a); s != nil && (!is4 || !s.v6only) {
		return s
	}
	return nil
}

func (n *Network) lookup(a address) *Socket {
	found, _ := n.directory.Load(a)
	s, _ := found.(*Socket)
	return s
}

// withdraw makes s unreachable but through the kernel.
func (n *Network) withdraw(s *Socket) {
	s.gone.Store(true)
	if n.watcher.remove(s); s.closed {
		n.directory.CompareAndDelete(s.address, s)
	}
}
