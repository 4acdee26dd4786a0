package memnet

import (
	"net/netip"
	"syscall"
)

// An address is where a socket is found. Only one group of fields is set.
type address struct {
	sotype int
	inet   netip.AddrPort // IPv4 is never mapped into IPv6
	// A Unix socket is found by its file, whatever path leads there, or else by
	// its abstract name.
	device, inode uint64
	abstract      string
}

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// inetOf returns sa's address, which is invalid unless sa is a sound IP address
// with no zone.
func inetOf(sa syscall.Sockaddr) netip.AddrPort {
	var ip netip.Addr
	var port int
	switch sa := sa.(type) {
	case *syscall.SockaddrInet4:
		ip, port = netip.AddrFrom4(sa.Addr), sa.Port
	case *syscall.SockaddrInet6:
		if sa.ZoneId == 0 {
			ip, port = netip.AddrFrom16(sa.Addr).Unmap(), sa.Port
		}
	}
	if port != int(uint16(port)) {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip, uint16(port))
}

// sockaddr returns a as a socket of the given family sees it.
func sockaddr(family int, a netip.AddrPort) syscall.Sockaddr {
	if family == syscall.AF_INET {
		return &syscall.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return &syscall.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

// addressOf reports false if sa names nothing that this process could reach.
func addressOf(sotype int, sa syscall.Sockaddr) (address, bool) {
	unix, ok := sa.(*syscall.SockaddrUnix)
	if !ok {
		inet := inetOf(sa)
		return address{sotype: sotype, inet: inet}, inet.IsValid()
	}
	if !named(unix) {
		return address{}, false
	}
	if unix.Name[0] == '@' || unix.Name[0] == 0 {
		return address{sotype: sotype, abstract: unix.Name[1:]}, true
	}
	const writable = 2
	var stat syscall.Stat_t
	if len(unix.Name) >= len(syscall.RawSockaddrUnix{}.Path) ||
		syscall.Stat(unix.Name, &stat) != nil || syscall.Access(unix.Name, writable) != nil {
		return address{}, false
	}
	return address{sotype: sotype, device: uint64(stat.Dev), inode: stat.Ino}, true //nolint:unconvert // Dev is 32 bits on MIPS
}

// named reports whether sa is more than an unbound socket's empty name.
func named(sa *syscall.SockaddrUnix) bool { return len(sa.Name) > 1 || sa.Name != "" && sa.Name != "@" }

// route returns the two ends of a packet that s sends from its address to dst,
// with wildcards filled in. It reports false if the kernel would refuse them.
func (s *Socket) route(src, dst netip.AddrPort) (from, to netip.AddrPort, ok bool) {
	switch dst.Addr() {
	case netip.IPv4Unspecified():
		dst = netip.AddrPortFrom(loopback4, dst.Port())
	case netip.IPv6Unspecified():
		dst = netip.AddrPortFrom(netip.IPv6Loopback(), dst.Port())
	}
	if src.Addr().IsUnspecified() {
		ip := dst.Addr()
		if ip.Is4() && ip.IsLoopback() {
			ip = loopback4
		}
		src = netip.AddrPortFrom(ip, src.Port())
	}
	is4 := dst.Addr().Is4()
	return src, dst, src.IsValid() && dst.IsValid() && src.Addr().Is4() == is4 && (!is4 || !s.v6only)
}
