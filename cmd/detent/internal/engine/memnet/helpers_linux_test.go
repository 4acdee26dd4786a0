package memnet

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
)

func newNetwork(seed uint64) *Network {
	var draws atomic.Uint64
	return New(Host{
		Call:       func() {},
		Wait:       func(bell <-chan struct{}) { <-bell },
		DialsOut:   func() {},
		Virtual:    func() bool { return false },
		Outside:    func(f func()) { go f() },
		Draw:       func() uint64 { return rand.NewPCG(seed, draws.Add(1)).Uint64() },
		ErrClosed:  net.ErrClosed,
		ErrTimeout: os.ErrDeadlineExceeded,
	})
}

// shared serves the tests that need no network of their own.
var shared = newNetwork(uint64(os.Getpid()))

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func localhost(port int) *syscall.SockaddrInet4 {
	return &syscall.SockaddrInet4{Addr: loopback4.As4(), Port: port}
}

// An end is a socket used as package net uses it: through memory while that
// serves, and through its descriptor otherwise. No call waits.
type end struct {
	fd  int
	mem *Socket // nil for the kernel's own
}

// A world makes sockets in one network, or in the kernel if that is nil.
type world struct {
	t       testing.TB
	network *Network
}

func (w world) socket(family, sotype int) *end {
	return w.own(&end{fd: must(syscall.Socket(family, sotype|socketFlags, 0))})
}

func (w world) own(e *end) *end {
	if e.fd >= 0 {
		setting{noDelay, 1}.apply(e.fd)
	}
	w.t.Cleanup(e.close)
	return e
}

func familyOf(sa syscall.Sockaddr) int {
	switch sa.(type) {
	case *syscall.SockaddrInet4:
		return syscall.AF_INET
	case *syscall.SockaddrInet6:
		return syscall.AF_INET6
	}
	return syscall.AF_UNIX
}

// listen returns a listener or a datagram socket. The latter is connected to
// peer unless that is nil.
func (w world) listen(sotype int, at, peer syscall.Sockaddr) *end {
	e := w.socket(familyOf(at), sotype)
	if w.network == nil {
		check(shared.Bind(e.fd, at))
	} else {
		check(w.network.Bind(e.fd, at))
	}
	if sotype != syscall.SOCK_DGRAM {
		check(syscall.Listen(e.fd, backlog))
	} else if peer != nil {
		check(syscall.Connect(e.fd, peer))
	}
	if w.network != nil {
		e.mem = w.network.Adopt(e.fd, familyOf(at), sotype)
	}
	return e
}

func (w world) dial(sotype int, to syscall.Sockaddr) (*end, error) {
	e := w.socket(familyOf(to), sotype)
	err := ErrKernel
	if w.network != nil {
		e.mem, err = w.network.Connect(e.fd, familyOf(to), sotype, to)
	}
	for errors.Is(err, ErrKernel) || errors.Is(err, syscall.EINPROGRESS) || errors.Is(err, syscall.EALREADY) {
		err = syscall.Connect(e.fd, to)
	}
	return e, err
}

func (w world) accept(ln *end) *end {
	if ln.mem != nil {
		if fd, _, conn, err := ln.mem.Accept(); !errors.Is(err, ErrKernel) {
			check(err)
			return w.own(&end{fd, conn})
		}
	}
	for {
		if fd, _, err := syscall.Accept4(ln.fd, socketFlags); !errors.Is(err, syscall.EAGAIN) {
			return w.own(&end{fd: must(fd, err)})
		}
	}
}

// pair returns the two ends of a TCP connection.
func (w world) pair() (client, server *end) {
	ln := w.listen(syscall.SOCK_STREAM, localhost(0), nil)
	client = must(w.dial(syscall.SOCK_STREAM, ln.address()))
	return client, w.accept(ln)
}

func (e *end) address() syscall.Sockaddr { return must(syscall.Getsockname(e.fd)) }

func (e *end) close() {
	if e.mem != nil {
		e.mem.Close()
	}
	if e.fd >= 0 {
		_ = syscall.Close(e.fd)
		e.fd = -1
	}
}

func (e *end) receive(p []byte) (m Message, err error) {
	err = ErrKernel
	if s := e.mem; s != nil {
		err = s.attempt(&s.reading, func() (err error) {
			if s.stream != nil {
				m, err = s.readStream(p)
			} else {
				m, err = s.readDatagram(p, nil)
			}
			return err
		})
	}
	if errors.Is(err, errExternalTraffic) {
		err = e.mem.deferToKernel()
	}
	if errors.Is(err, ErrKernel) {
		m.N, _, m.Flags, m.From, err = syscall.Recvmsg(e.fd, p, nil, 0)
	}
	return m, err
}

func (e *end) send(p []byte, to syscall.Sockaddr) (n int, err error) {
	switch s := e.mem; {
	case s == nil:
		err = ErrKernel
	case s.stream == nil:
		n, err = s.Send(p, nil, to)
	default:
		err = s.locked(func() (err error) {
			n, err = s.writeStream(p)
			return err
		})
	}
	if errors.Is(err, ErrKernel) {
		n, err = syscall.SendmsgN(e.fd, p, nil, to, syscall.MSG_NOSIGNAL)
	}
	return n, err
}

func (e *end) shutdown(how int) error {
	if e.mem != nil {
		if err := e.mem.Shutdown(how); !errors.Is(err, ErrKernel) {
			return err
		}
	}
	return syscall.Shutdown(e.fd, how)
}

func (e *end) resetOnClose() {
	resetOnClose(e.fd)
	if e.mem != nil {
		e.mem.OptionsChanged()
	}
}

func (e *end) inMemory() bool {
	return e.mem != nil && e.mem.locked(func() error { return nil }) == nil
}
