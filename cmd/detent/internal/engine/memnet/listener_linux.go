package memnet

import (
	"errors"
	"net/netip"
	"sync/atomic"
	"syscall"
)

const (
	backlog     = 4096 // Linux's default; past it, dials go to the kernel
	socketFlags = syscall.SOCK_NONBLOCK | syscall.SOCK_CLOEXEC
)

type listener struct {
	queue      chan *Socket
	portCursor atomic.Uint64
	// inherited is what accepted sockets take over from the listener's options.
	inherited atomic.Pointer[[]setting]
}

func (n *Network) newListener() *listener {
	l := &listener{queue: make(chan *Socket, backlog)}
	l.portCursor.Store(n.host.Draw() % portPairs)
	return l
}

// next returns the connection that has waited longest, or nil.
func (l *listener) next() *Socket {
	select {
	case conn := <-l.queue:
		return conn
	default:
		return nil
	}
}

// shut resets the connections that nobody will accept now.
func (l *listener) shut() {
	for conn := l.next(); conn != nil; conn = l.next() {
		conn.mu.Lock()
		conn.options.resetOnClose = true
		resetOnClose(conn.fd) // in case it has moved to the kernel
		conn.mu.Unlock()
		conn.close(true)
		_ = syscall.Close(conn.fd)
	}
}

// Connect is connect(2). It returns [ErrKernel] unless a listener in memory
// takes the connection or the kernel refuses it at once. A datagram socket is
// only given its port, to be connected by the caller and then adopted.
func (n *Network) Connect(fd, family, sotype int, to syscall.Sockaddr) (*Socket, error) {
	n.host.Call()
	local, err := syscall.Getsockname(fd)
	if err != nil {
		return nil, ErrKernel
	}
	if sotype == syscall.SOCK_DGRAM {
		if inetOf(local) == wildcard(family) && inetOf(to).Addr().IsLoopback() {
			_ = n.Bind(fd, local) // if this fails, connecting picks a port
		}
		return nil, ErrKernel
	}
	client := n.newSocket(fd, family, sotype)
	client.local = local
	if client.dial(to) {
		return client, nil
	}
	n.host.DialsOut()
	if ip := inetOf(to).Addr(); ip.IsLoopback() || ip.IsUnspecified() {
		// Loopback answers within the call, but only says so to the next one. With
		// a head start, the caller's own connect need not wait for the poller.
		if err := syscall.Connect(fd, to); err != nil && !errors.Is(err, syscall.EINPROGRESS) && !errors.Is(err, syscall.EINTR) {
			return nil, err
		}
	}
	return nil, ErrKernel
}

// dial reports whether it has connected s to a listener in memory.
func (s *Socket) dial(to syscall.Sockaddr) bool {
	hideSync()
	defer showSync()
	n := s.network
	target, ok := addressOf(s.sotype, to)
	var from netip.AddrPort
	if ok && s.isTCP() {
		from, target.inet, ok = s.route(inetOf(s.local), target.inet)
	}
	if !ok {
		return false
	}
	ln := n.find(target)
	// Goroutines outside the bubble never dial here, so the room cannot vanish.
	if ln == nil || len(ln.listener.queue) == backlog {
		return false
	}
	var server *Socket
	if s.isTCP() {
		server = s.pairTCP(ln, from, target.inet)
	} else {
		server = s.pairUnix(ln)
	}
	if server == nil {
		return false
	}
	for _, inherited := range *ln.listener.inherited.Load() {
		inherited.apply(server.fd)
	}
	s.readOptions()
	server.readOptions()
	ln.listener.queue <- server
	if ln.gone.Load() { // a goroutine outside the bubble has just closed it
		ln.listener.shut()
	}
	ln.reading.ring()
	return true
}

// pairTCP returns the other end of a new connection from s, or nil.
func (s *Socket) pairTCP(ln *Socket, from, to netip.AddrPort) *Socket {
	n := s.network
	var port uint16
	if from.Port() == 0 {
		if port = n.ports.take(&ln.listener.portCursor); port == 0 {
			return nil
		}
		from = netip.AddrPortFrom(from.Addr(), port)
	}
	fd, err := syscall.Socket(ln.family, s.sotype|socketFlags, 0)
	if err != nil {
		n.ports.release(port)
		return nil
	}
	server := n.newSocket(fd, ln.family, s.sotype)
	s.local, server.local = sockaddr(s.family, from), sockaddr(server.family, to)
	join(s, server)
	s.stream.remote, server.stream.remote = sockaddr(s.family, to), sockaddr(server.family, from)
	s.stream.port = port
	return server
}

// pairUnix is pairTCP for Unix sockets. Their descriptors are really connected,
// though silent, so that they know each other's credentials.
func (s *Socket) pairUnix(ln *Socket) *Socket {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, s.sotype|socketFlags, 0)
	if err != nil {
		return nil
	}
	for _, changed := range changedSettings(s.fd, s.family) {
		changed.apply(pair[0])
	}
	if replace(s.fd, pair[0]) != nil {
		_ = syscall.Close(pair[1])
		return nil
	}
	server := s.network.newSocket(pair[1], s.family, s.sotype)
	server.local = ln.local
	join(s, server)
	return server
}

// replace closes old and gives its number to fresh.
func replace(old, fresh int) error {
	defer syscall.Close(fresh)
	return syscall.Dup3(fresh, old, syscall.O_CLOEXEC)
}

// Accept waits for a connection and returns its descriptor. If it came through
// the kernel, conn is nil.
func (s *Socket) Accept() (fd int, from syscall.Sockaddr, conn *Socket, err error) {
	err = s.await(&s.reading, func() (err error) {
		if conn = s.listener.next(); conn != nil {
			return nil
		}
		for {
			fd, from, err = syscall.Accept4(s.fd, socketFlags)
			if !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.ECONNABORTED) {
				return err
			}
		}
	})
	if errors.Is(err, ErrKernel) {
		// Those that were waiting when the listener moved still come first.
		conn = s.listener.next()
	}
	if conn != nil {
		return conn.fd, clone(conn.stream.remote), conn, nil
	}
	return fd, from, nil, err
}
