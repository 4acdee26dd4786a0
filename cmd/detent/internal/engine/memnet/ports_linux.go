package memnet

import (
	"errors"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// Linux's default ephemeral ports come in pairs: it binds the odd one and
// connects from the even one.
const (
	firstPort = 32768
	portPairs = (61000 - firstPort) / 2
)

// Bind binds fd as the kernel would, but takes a port left at 0 from
// [Host.Draw], so that it is the same on every run unless it is busy.
func (n *Network) Bind(fd int, sa syscall.Sockaddr) error {
	const attempts = 16
	if inet := inetOf(sa); inet.IsValid() && inet.Port() == 0 {
		for range attempts {
			port := firstPort + 2*int(n.host.Draw()%portPairs) + 1
			if !n.ports.reserve(port) {
				continue
			}
			if err := syscall.Bind(fd, withPort(sa, port)); !errors.Is(err, syscall.EADDRINUSE) {
				return err
			}
		}
	}
	return syscall.Bind(fd, sa)
}

func withPort(sa syscall.Sockaddr, port int) syscall.Sockaddr {
	if sa, ok := sa.(*syscall.SockaddrInet4); ok {
		return &syscall.SockaddrInet4{Addr: sa.Addr, Port: port}
	}
	return &syscall.SockaddrInet6{Addr: sa.(*syscall.SockaddrInet6).Addr, Port: port}
}

// wildcard returns the address of a socket that is bound to nothing yet.
func wildcard(family int) netip.AddrPort {
	if family == syscall.AF_INET {
		return netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.AddrPortFrom(netip.IPv6Unspecified(), 0)
}

// ports tracks the ephemeral ports that this process has handed out.
type ports struct {
	// dialing has a bit for each pair whose even port a connection uses.
	dialing [portPairs/64 + 1]atomic.Uint64

	mu       sync.Mutex
	lockFile int // 0 until opened
	reserved [128]int
	next     int
}

// reserve keeps other processes with the same seed from drawing port too, even
// while it is closed: tests close a port to see it refuse, or to open it again.
// A reservation is a lock on that byte of an empty file. It lasts until the
// process ends or has made many more.
func (p *ports) reserve(port int) bool {
	hideSync()
	defer showSync()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lockFile == 0 {
		// Not $TMPDIR, which may differ between the processes that share the ports.
		path := "/tmp/detent-ports-" + strconv.Itoa(syscall.Geteuid())
		p.lockFile, _ = syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC|syscall.O_NOFOLLOW, 0o600)
	}
	if oldest := p.reserved[p.next]; oldest != 0 {
		p.lock(oldest, syscall.F_UNLCK)
	}
	p.reserved[p.next] = port
	p.next = (p.next + 1) % len(p.reserved)
	return p.lock(port, syscall.F_WRLCK)
}

func (p *ports) lock(port int, how int16) bool {
	const setLockOfOpenFile = 37 // F_OFD_SETLK
	return syscall.FcntlFlock(uintptr(p.lockFile), setLockOfOpenFile, &syscall.Flock_t{Type: how, Start: int64(port), Len: 1}) == nil
}

// take returns the next free port for a connection, counting on from cursor, so
// that no two connections to one listener look alike. It returns 0 if there is none.
func (p *ports) take(cursor *atomic.Uint64) uint16 {
	for range portPairs {
		pair := cursor.Add(1) % portPairs
		if bit := uint64(1) << (pair % 64); p.dialing[pair/64].Or(bit)&bit == 0 {
			return uint16(firstPort + 2*pair)
		}
	}
	return 0
}

// release undoes take.
func (p *ports) release(port uint16) {
	if port != 0 {
		pair := (port - firstPort) / 2
		p.dialing[pair/64].And(^(uint64(1) << (pair % 64)))
	}
}
