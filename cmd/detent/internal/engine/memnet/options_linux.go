package memnet

import (
	"sync"
	"syscall"
)

// options are those of a descriptor's options that matter in memory.
type options struct {
	sendBuffer   int
	resetOnClose bool
	// A socket may want each packet's destination, or control messages that only
	// the kernel can make.
	packetInfo4, packetInfo6 bool
	ancillary                bool
}

// tunedSendBuffer is how much a TCP sender may buffer unless it sets a size. It
// is a little under what Linux grows the buffer to on loopback, so that all of
// it fits when a connection moves to the kernel.
const tunedSendBuffer = 2 << 20

// An option names a socket option whose value is an int.
type option struct{ level, name int }

// get returns -1 if fd has no such option.
func (o option) get(fd int) int {
	value, err := syscall.GetsockoptInt(fd, o.level, o.name)
	if err != nil {
		return -1
	}
	return value
}

var (
	sendBuffer      = option{syscall.SOL_SOCKET, syscall.SO_SNDBUF}
	receiveBuffer   = option{syscall.SOL_SOCKET, syscall.SO_RCVBUF}
	socketError     = option{syscall.SOL_SOCKET, syscall.SO_ERROR} // reading clears it
	passCredentials = option{syscall.SOL_SOCKET, syscall.SO_PASSCRED}
	noDelay         = option{syscall.IPPROTO_TCP, syscall.TCP_NODELAY}
)

// Options that package syscall has no name for.
const (
	tcpUserTimeout   = 18
	tcpNotSentLowat  = 25
	udpSegment       = 103
	udpGRO           = 104
	ipv6RecvOrigAddr = 74
)

// tuning lists the options that programs set on listeners and connections.
var tuning = [...]option{
	sendBuffer, receiveBuffer, noDelay,
	{syscall.SOL_SOCKET, syscall.SO_KEEPALIVE},
	{syscall.SOL_SOCKET, syscall.SO_PRIORITY},
	{syscall.SOL_SOCKET, syscall.SO_MARK},
	{syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE},
	{syscall.IPPROTO_TCP, syscall.TCP_KEEPINTVL},
	{syscall.IPPROTO_TCP, syscall.TCP_KEEPCNT},
	{syscall.IPPROTO_TCP, tcpUserTimeout},
	{syscall.IPPROTO_TCP, tcpNotSentLowat},
	{syscall.IPPROTO_IP, syscall.IP_TOS},
}

// ancillaries lists the options that make a datagram more than its bytes.
var ancillaries = [...]option{
	{syscall.SOL_SOCKET, syscall.SO_TIMESTAMP},
	{syscall.SOL_SOCKET, syscall.SO_TIMESTAMPNS},
	{syscall.SOL_SOCKET, syscall.SO_TIMESTAMPING},
	passCredentials,
	{syscall.IPPROTO_IP, syscall.IP_RECVTOS},
	{syscall.IPPROTO_IP, syscall.IP_RECVTTL},
	{syscall.IPPROTO_IP, syscall.IP_RECVERR},
	{syscall.IPPROTO_IP, syscall.IP_RECVORIGDSTADDR},
	{syscall.IPPROTO_IPV6, syscall.IPV6_RECVHOPLIMIT},
	{syscall.IPPROTO_IPV6, syscall.IPV6_RECVTCLASS},
	{syscall.IPPROTO_IPV6, syscall.IPV6_RECVERR},
	{syscall.IPPROTO_IPV6, ipv6RecvOrigAddr},
	{syscall.IPPROTO_UDP, udpSegment},
	{syscall.IPPROTO_UDP, udpGRO},
}

// A snapshot holds the value of each option in tuning.
type snapshot [len(tuning)]int

func takeSnapshot(fd int) (values snapshot) {
	for i, o := range tuning {
		values[i] = o.get(fd)
	}
	return values
}

func defaultsOf(family int) func() snapshot {
	return sync.OnceValue(func() snapshot {
		fd, _ := syscall.Socket(family, syscall.SOCK_STREAM|socketFlags, 0)
		defer syscall.Close(fd)
		return takeSnapshot(fd)
	})
}

var tcpDefaults, unixDefaults = defaultsOf(syscall.AF_INET), defaultsOf(syscall.AF_UNIX)

// A setting is an option with the value that was read from it.
type setting struct {
	option
	value int
}

func (s setting) apply(fd int) {
	if s.option == sendBuffer || s.option == receiveBuffer {
		s.value /= 2 // the kernel doubles what it is given
	}
	_ = syscall.SetsockoptInt(fd, s.level, s.name, s.value)
}

func resetOnClose(fd int) {
	_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
}

// changedSettings returns the options in tuning that have been set on fd.
func changedSettings(fd, family int) (changed []setting) {
	defaults := tcpDefaults
	if family == syscall.AF_UNIX {
		defaults = unixDefaults
	}
	for i, value := range takeSnapshot(fd) {
		if value >= 0 && value != defaults()[i] {
			changed = append(changed, setting{tuning[i], value})
		}
	}
	return changed
}

// OptionsChanged must be called after an option is set on the descriptor, other
// than through [Socket.Control].
func (s *Socket) OptionsChanged() {
	_ = s.locked(func() error {
		s.readOptions()
		return nil
	})
}

func (s *Socket) readOptions() {
	if s.listener != nil {
		var inherited []setting
		if s.isTCP() {
			inherited = changedSettings(s.fd, s.family)
		} else {
			s.options.ancillary = passCredentials.get(s.fd) > 0
		}
		s.listener.inherited.Store(&inherited)
		return
	}
	o := options{sendBuffer: sendBuffer.get(s.fd)}
	s.receiveBuffer.set(receiveBuffer.get(s.fd))
	switch {
	case s.datagram != nil:
		o.packetInfo4 = option{syscall.IPPROTO_IP, syscall.IP_PKTINFO}.get(s.fd) > 0
		o.packetInfo6 = option{syscall.IPPROTO_IPV6, syscall.IPV6_RECVPKTINFO}.get(s.fd) > 0
		for _, ancillary := range ancillaries {
			o.ancillary = o.ancillary || ancillary.get(s.fd) > 0
		}
	case !s.isTCP():
		o.ancillary = passCredentials.get(s.fd) > 0
	default:
		if o.sendBuffer == tcpDefaults()[0] {
			o.sendBuffer = tunedSendBuffer
		}
		// A linger is two ints, like the request that this call is meant for.
		linger, err := syscall.GetsockoptIPMreq(s.fd, syscall.SOL_SOCKET, syscall.SO_LINGER)
		o.resetOnClose = err == nil && linger.Multiaddr != [4]byte{} && linger.Interface == [4]byte{}
	}
	s.options = o
	if s.stream != nil {
		s.writing.ring()
		s.stream.peer.writing.ring()
	}
}
