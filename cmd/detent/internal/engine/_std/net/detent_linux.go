package net

import (
	"context"
	"internal/detent/choose"
	"internal/detent/memnet"
	"internal/detent/sim"
	"internal/poll"
	"internal/stringslite"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"
)

// This file gives virtual mode's sockets to package memnet as they are opened.

type detentSocket = memnet.Socket

// detentCallCost is about what a socket call takes on a real machine. Without
// it, traffic that goes on until a timer fires would never end.
const detentCallCost = 2 * time.Microsecond

var detentNetwork = memnet.New(memnet.Host{
	Call: func() {
		sim.Spend(int64(detentCallCost))
		sim.Point()
	},
	// Processes that explore one test side by side must not all want the same ports.
	Draw:       func() uint64 { return choose.Mix(sim.Draw(), sim.Seed()) },
	Wait:       detentWait,
	DialsOut:   sim.WillDial,
	Virtual:    sim.Virtual,
	Outside:    sim.Outside,
	ErrClosed:  poll.ErrNetClosing,
	ErrTimeout: poll.ErrDeadlineExceeded,
})

// detentWait appears in goroutine dumps under the name of the poller's wait.
func detentWait(bell <-chan struct{}) {
	sim.Polls(true)
	<-bell
	sim.Polls(false)
}

// detentOnlyOptions calls f, and reports whether it used s for options and nothing else.
//
//go:norace
func detentOnlyOptions(s uintptr, f func(uintptr)) bool {
	use := &sim.DescriptorUses[s%uintptr(len(sim.DescriptorUses))]
	*use = 0
	f(s)
	return *use == sim.UsedOptions
}

func (fd *netFD) detentWanted() bool { return fd.sotype != syscall.SOCK_RAW && sim.Virtual() }

func detentBind(s int, sa syscall.Sockaddr) error {
	if !sim.Virtual() {
		return syscall.Bind(s, sa)
	}
	return detentNetwork.Bind(s, sa)
}

// detentConnect reports false if the kernel is to connect fd.
func (fd *netFD) detentConnect(ctx context.Context, to syscall.Sockaddr) (handled bool, err error) {
	if !fd.detentWanted() {
		return false, nil
	}
	fd.detentSocket, err = detentNetwork.Connect(fd.pfd.Sysfd, fd.family, fd.sotype, to)
	if err == memnet.ErrKernel {
		return false, nil
	}
	if fd.family != syscall.AF_UNIX {
		runtime.Gosched() // a real dial waits for the poller, and the others run meanwhile
	}
	if ctx.Err() != nil {
		return true, mapErr(ctx.Err())
	}
	return true, os.NewSyscallError("connect", err)
}

// detentOpened follows every successful listen and dial.
func (fd *netFD) detentOpened(local sockaddr) {
	udp, _ := local.(*UDPAddr)
	switch {
	case !fd.detentWanted(), udp != nil && udp.IP.IsMulticast():
	case fd.detentSocket != nil:
		fd.detentConnected()
	case fd.sotype == syscall.SOCK_DGRAM || !fd.isConnected:
		fd.detentSocket = detentNetwork.Adopt(fd.pfd.Sysfd, fd.family, fd.sotype)
	default:
		detentNetwork.Sweep()
	}
}

func detentReleaseAbandoned() { detentNetwork.ReleaseAbandoned() }

// detentConnected completes a connection in memory.
//
//go:norace
func (fd *netFD) detentConnected() {
	sim.ReleaseAbandonedSockets = detentReleaseAbandoned
	local, remote := fd.detentSocket.Addresses()
	fd.laddr, fd.raddr = fd.addrFunc()(local), fd.addrFunc()(remote)
	runtime.SetFinalizer(fd, nil)
	runtime.SetFinalizer(fd, func(fd *netFD) {
		fd.detentSocket.Abandon()
		fd.pfd.Close()
	})
}

// detentAccept reports false if the kernel is to accept for fd.
func (fd *netFD) detentAccept() (conn *netFD, handled bool, err error) {
	if fd.detentSocket == nil {
		return nil, false, nil
	}
	s, from, socket, err := fd.detentSocket.Accept()
	runtime.KeepAlive(fd)
	if fd.detent().moved(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, true, wrapSyscallError("accept4", err)
	}
	conn = &netFD{family: fd.family, sotype: fd.sotype, net: fd.net, detentSocket: socket}
	conn.pfd.Sysfd, conn.pfd.IsStream, conn.pfd.ZeroReadIsEOF = s, fd.pfd.IsStream, true
	if socket != nil {
		conn.detentConnected()
		return conn, true, nil
	}
	if err := conn.init(); err != nil {
		conn.Close()
		return nil, true, err
	}
	local, _ := syscall.Getsockname(s)
	conn.setAddr(conn.addrFunc()(local), conn.addrFunc()(from))
	return conn, true, nil
}

// detentInvolved reports whether fd or the other side of a copy has a socket in
// memory, which rules out the kernel's shortcuts.
func (fd *netFD) detentInvolved(other any) bool {
	if limited, ok := other.(*io.LimitedReader); ok {
		other = limited.R
	}
	if conn, ok := other.(syscall.Conn); ok && fd.detentSocket == nil {
		raw, _ := conn.SyscallConn()
		c, _ := raw.(*rawConn)
		return c.ok() && c.fd.detentSocket != nil
	}
	return fd.detentSocket != nil
}

// detentInHostsFile reports whether name is localhost and the hosts file has it.
// The C library would say the same, but calling it leaves the simulation.
func detentInHostsFile(name string) bool {
	if !sim.Virtual() || !stringsEqualFold(stringslite.TrimSuffix(name, "."), "localhost") {
		return false
	}
	addrs, _ := lookupStaticHost(name)
	return len(addrs) > 0
}
