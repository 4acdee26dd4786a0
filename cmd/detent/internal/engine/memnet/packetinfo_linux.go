package memnet

import (
	"net/netip"
	"syscall"
	"unsafe"
)

// A server on a wildcard address asks where each packet was sent, and answers
// from there. These are the two control messages that it uses, as DNS servers do.

const loopbackIndex = 1

// packetInfo returns the control messages that come with a packet sent to ip.
func (o options) packetInfo(ip netip.Addr) (oob []byte) {
	if o.packetInfo6 {
		oob = appendControl(oob, syscall.IPPROTO_IPV6, syscall.IPV6_PKTINFO,
			syscall.Inet6Pktinfo{Addr: ip.As16(), Ifindex: loopbackIndex})
	}
	if o.packetInfo4 && ip.Is4() {
		oob = appendControl(oob, syscall.IPPROTO_IP, syscall.IP_PKTINFO,
			syscall.Inet4Pktinfo{Ifindex: loopbackIndex, Spec_dst: ip.As4(), Addr: ip.As4()})
	}
	return oob
}

func appendControl[T any](oob []byte, level, kind int32, value T) []byte {
	size := int(unsafe.Sizeof(value))
	header := syscall.Cmsghdr{Level: level, Type: kind}
	header.SetLen(syscall.CmsgLen(size))
	message := make([]byte, syscall.CmsgSpace(size))
	copy(message, bytesOf(&header))
	copy(message[syscall.CmsgLen(0):], bytesOf(&value))
	return append(oob, message...)
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// sourceFor returns the address that a packet from local is sent from. It
// reports false if oob asks for anything but a source on loopback.
func sourceFor(local netip.AddrPort, oob []byte) (netip.AddrPort, bool) {
	if len(oob) == 0 {
		return local, true
	}
	messages, err := syscall.ParseSocketControlMessage(oob)
	if err != nil || len(messages) != 1 {
		return local, false
	}
	var ip netip.Addr
	switch m := messages[0]; {
	case m.Header.Level == syscall.IPPROTO_IP && m.Header.Type == syscall.IP_PKTINFO:
		var info syscall.Inet4Pktinfo
		copy(bytesOf(&info), m.Data)
		ip = netip.AddrFrom4(info.Spec_dst)
	case m.Header.Level == syscall.IPPROTO_IPV6 && m.Header.Type == syscall.IPV6_PKTINFO:
		var info syscall.Inet6Pktinfo
		copy(bytesOf(&info), m.Data)
		ip = netip.AddrFrom16(info.Addr).Unmap()
	}
	if ip.IsUnspecified() {
		return local, true
	}
	return netip.AddrPortFrom(ip, local.Port()), ip.IsLoopback()
}
