package memnet

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func inMemory(t *testing.T) world { return world{t, shared} }

// inBubble runs f on virtual time. It keeps the watcher out of the bubble, and
// since that cannot wake a stock bubble, does not start it.
func inBubble(t *testing.T, f func(w world)) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(rand.Uint64())
		n.host.Virtual = func() bool { return true }
		n.host.Outside = func(func()) {}
		f(world{t, n})
	})
}

func expect(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func noise(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}

func TestDeadlineEndsAWaitOnTime(t *testing.T) {
	inBubble(t, func(w world) {
		client, _ := w.pair()
		start := time.Now()
		check(client.mem.SetDeadline(start.Add(time.Second), true, true))
		time.AfterFunc(time.Second/2, func() { check(client.mem.SetDeadline(start.Add(time.Hour), true, false)) })
		_, err := client.mem.Read(make([]byte, 1))
		expect(t, err, os.ErrDeadlineExceeded)
		if waited := time.Since(start); waited != time.Hour {
			t.Errorf("waited %v, want an hour", waited)
		}
		_, err = client.mem.Write([]byte("x"))
		expect(t, err, os.ErrDeadlineExceeded)
	})
}

func TestCloseEndsAWait(t *testing.T) {
	inBubble(t, func(w world) {
		ln := w.listen(syscall.SOCK_STREAM, anyPort(), nil)
		time.AfterFunc(time.Second, ln.mem.Close)
		_, _, _, err := ln.mem.Accept()
		expect(t, err, net.ErrClosed)
	})
}

func TestWriterWaitsForAFullBuffer(t *testing.T) {
	inBubble(t, func(w world) {
		client, server := w.pair()
		setting{sendBuffer, 8192}.apply(client.fd)
		setting{receiveBuffer, 16384}.apply(server.fd)
		client.mem.OptionsChanged()
		server.mem.OptionsChanged()
		check(client.mem.SetDeadline(time.Now().Add(time.Second), false, true))
		n, err := client.mem.Write(noise(1 << 20))
		expect(t, err, os.ErrDeadlineExceeded)
		if n != 8192+16384 {
			t.Errorf("wrote %d bytes, want the size of both buffers", n)
		}

		check(client.mem.SetDeadline(time.Time{}, false, true))
		time.AfterFunc(time.Second, server.mem.Close)
		_, err = client.mem.Write(noise(1))
		expect(t, err, syscall.ECONNRESET)
	})
}

func TestBulkArrivesWhole(t *testing.T) {
	client, server := inMemory(t).pair()
	sent := noise(3 * tunedSendBuffer)
	var writer sync.WaitGroup
	writer.Go(func() {
		must(client.mem.Write(sent))
		client.mem.Close()
	})
	if got := must(io.ReadAll(server.mem)); !bytes.Equal(got, sent) {
		t.Errorf("%d bytes arrived, unlike the %d sent", len(got), len(sent))
	}
	writer.Wait()
}

func TestSmallMessagesDoNotAllocate(t *testing.T) {
	client, server := inMemory(t).pair()
	p := make([]byte, 100)
	if n := testing.AllocsPerRun(1000, func() { must(client.mem.Write(p)); must(server.mem.Read(p)) }); n != 0 {
		t.Errorf("a write and a read allocate %v times", n)
	}
}

func TestFullBuffersMoveToTheKernel(t *testing.T) {
	for name, at := range map[string]syscall.Sockaddr{"tcp": anyPort(), "unix": anyName()} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			ln := w.listen(syscall.SOCK_STREAM, at, nil)
			client := must(w.dial(syscall.SOCK_STREAM, ln.address()))
			server := w.accept(ln)
			sent := noise(2 * tunedSendBuffer)
			sent = sent[:must(client.send(sent, nil))]
			check(server.mem.MoveToKernel())
			client.close()
			file := os.NewFile(uintptr(must(syscall.Dup(server.fd))), name)
			defer file.Close()
			if got := must(io.ReadAll(file)); !bytes.Equal(got, sent) {
				t.Errorf("%d bytes arrived, unlike the %d sent", len(got), len(sent))
			}
		})
	}
}

func TestUDPDropsOnlyWhatNobodyReads(t *testing.T) {
	inBubble(t, func(w world) {
		receiver := w.listen(syscall.SOCK_DGRAM, anyPort(), nil)
		sender := w.listen(syscall.SOCK_DGRAM, anyPort(), receiver.address())
		const burst = 2 * udpQueue
		send := func() {
			for range burst {
				must(sender.mem.Write([]byte("x")))
			}
		}
		count := func() (n int) {
			check(receiver.mem.SetDeadline(time.Now().Add(time.Second), true, false))
			for ; ; n++ {
				if _, err := receiver.mem.Read(make([]byte, 1)); err != nil {
					return n
				}
			}
		}
		if send(); count() >= burst {
			t.Error("a socket that nobody read kept every packet")
		}
		go send()
		if n := count(); n != burst {
			t.Errorf("a reader got %d of %d packets", n, burst)
		}
	})
}

func TestOutsidersAreAnswered(t *testing.T) {
	w, outside := inMemory(t), world{t, nil}
	ln := w.listen(syscall.SOCK_STREAM, anyPort(), nil)
	udp := w.listen(syscall.SOCK_DGRAM, anyPort(), nil)
	var waiters sync.WaitGroup
	waiters.Go(func() {
		fd, _, conn, err := ln.mem.Accept()
		if w.own(&end{fd: fd}); err != nil || conn != nil {
			t.Errorf("Accept returned %v, %v; want the kernel's connection", conn, err)
		}
	})
	waiters.Go(func() {
		_, err := udp.mem.Read(make([]byte, 1))
		expect(t, err, ErrKernel)
	})
	must(outside.dial(syscall.SOCK_STREAM, ln.address()))
	must(outside.listen(syscall.SOCK_DGRAM, anyPort(), nil).send([]byte("x"), udp.address()))
	waiters.Wait()
	if !ln.inMemory() {
		t.Error("one outsider moved the listener to the kernel")
	}
}

func TestWildcardListeners(t *testing.T) {
	other := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 9}}
	for _, at := range []syscall.Sockaddr{&syscall.SockaddrInet4{}, &syscall.SockaddrInet6{}} {
		w := inMemory(t)
		if _, err := net.Dial("udp6", "[::1]:9"); err != nil && familyOf(at) == syscall.AF_INET6 {
			t.Skip("no IPv6 here")
		}
		ln := w.listen(syscall.SOCK_STREAM, at, nil)
		to := withPort(other, int(inetOf(ln.address()).Port()))
		client := must(w.dial(syscall.SOCK_STREAM, to))
		local, _ := client.mem.Addresses()
		at, from := w.accept(ln).mem.Addresses()
		if inetOf(at) != inetOf(to) || inetOf(from) != inetOf(local) || inetOf(from).Addr() != loopback4 {
			t.Errorf("%v dialed %v, and %v saw %v", inetOf(local), inetOf(to), inetOf(at), inetOf(from))
		}
	}
}

func TestUnixSocketIsFoundByItsFile(t *testing.T) {
	w := inMemory(t)
	t.Chdir(t.TempDir())
	w.listen(syscall.SOCK_STREAM, &syscall.SockaddrUnix{Name: "old"}, nil)
	check(os.Rename("old", "new"))
	if client := must(w.dial(syscall.SOCK_STREAM, &syscall.SockaddrUnix{Name: filepath.Join(".", "new")})); !client.inMemory() {
		t.Error("the dial went to the kernel")
	}
	_, err := w.dial(syscall.SOCK_STREAM, &syscall.SockaddrUnix{Name: "old"})
	expect(t, err, syscall.ENOENT)
}

func TestPortsFollowTheDraws(t *testing.T) {
	seed := rand.Uint64()
	first := world{t, newNetwork(seed)}
	ln := first.listen(syscall.SOCK_STREAM, anyPort(), nil)
	port := inetOf(ln.address()).Port()
	ln.close()

	draws := newNetwork(seed).host.Draw
	drawn := false
	for range 16 {
		drawn = drawn || firstPort+2*(draws()%portPairs)+1 == uint64(port)
	}
	if !drawn {
		t.Errorf("port %d was never drawn", port)
	}
	rival := world{t, newNetwork(seed)}.listen(syscall.SOCK_STREAM, anyPort(), nil)
	if inetOf(rival.address()).Port() == port {
		t.Errorf("a second network took port %d, which the first may want again", port)
	}
}

func TestSharedPortIsLeftToTheKernel(t *testing.T) {
	const reusePort = 15
	w := inMemory(t)
	at := anyPort()
	for range 3 {
		e := w.socket(syscall.AF_INET, syscall.SOCK_STREAM)
		setting{option{syscall.SOL_SOCKET, reusePort}, 1}.apply(e.fd)
		check(errors.Join(shared.Bind(e.fd, at), syscall.Listen(e.fd, backlog)))
		at, e.mem = e.address(), shared.Adopt(e.fd, syscall.AF_INET, syscall.SOCK_STREAM)
	}
	if must(w.dial(syscall.SOCK_STREAM, at)).inMemory() {
		t.Error("one of three listeners takes every connection")
	}
}

func TestPortOutOfRangeIsRefused(t *testing.T) {
	e := inMemory(t).socket(syscall.AF_INET, syscall.SOCK_STREAM)
	expect(t, shared.Bind(e.fd, localhost(1<<16)), syscall.EINVAL)
}

func TestRawCallsStayInMemory(t *testing.T) {
	client, server := inMemory(t).pair()
	sent := noise(3 * tunedSendBuffer)
	var writer sync.WaitGroup
	writer.Go(func() {
		rest := sent
		check(client.mem.RawWrite(func(fd uintptr) bool {
			n, _ := syscall.Write(int(fd), rest)
			rest = rest[max(n, 0):]
			return len(rest) == 0
		}))
		check(client.mem.Shutdown(syscall.SHUT_WR))
	})
	var got []byte
	for p, n := make([]byte, 50_000), -1; n != 0; got = append(got, p[:n]...) {
		check(server.mem.RawRead(func(fd uintptr) bool {
			n, _ = syscall.Read(int(fd), p)
			return n >= 0
		}))
	}
	writer.Wait()
	if !bytes.Equal(got, sent) || !server.inMemory() {
		t.Errorf("%d of %d bytes arrived; in memory: %v", len(got), len(sent), server.inMemory())
	}
}

func TestRawReadSeesWhatAHealthCheckLooksFor(t *testing.T) {
	client, server := inMemory(t).pair()
	peek := func() (err error) {
		check(client.mem.RawRead(func(fd uintptr) bool {
			_, _, err = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
			return true
		}))
		return err
	}
	expect(t, peek(), syscall.EAGAIN)
	must(server.mem.Write([]byte("x")))
	expect(t, peek(), nil)
	must(client.mem.Read(make([]byte, 1)))
	server.resetOnClose()
	server.close()
	expect(t, peek(), syscall.ECONNRESET)
}

func TestControlMovesAConnectionUnlessItKeepsToOptions(t *testing.T) {
	client, server := inMemory(t).pair()
	timeout := setting{option{syscall.IPPROTO_TCP, tcpUserTimeout}, 1234}
	check(server.mem.Control(func() (bool, error) { timeout.apply(server.fd); return true, nil }))
	if !server.inMemory() {
		t.Fatal("setting an option moved the connection")
	}
	check(client.mem.Control(func() (bool, error) { return false, nil }))
	if _, err := syscall.Getpeername(server.fd); err != nil || timeout.get(server.fd) != timeout.value {
		t.Errorf("after the move, getpeername says %v and the option is %d", err, timeout.get(server.fd))
	}
}

func TestPacketInfoIsTheKernels(t *testing.T) {
	exchange := func(w world) (oob []byte, answeredFrom [4]byte) {
		server := w.listen(syscall.SOCK_DGRAM, &syscall.SockaddrInet4{}, nil)
		client := w.listen(syscall.SOCK_DGRAM, anyPort(), nil)
		setting{option{syscall.IPPROTO_IP, syscall.IP_PKTINFO}, 1}.apply(server.fd)
		to := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 9}, Port: int(inetOf(server.address()).Port())}
		must(client.send([]byte("x"), to))
		p, oob := make([]byte, 1), make([]byte, 100)
		var m Message
		if server.mem != nil {
			server.mem.OptionsChanged()
			oob = oob[:must(server.mem.Receive(p, oob, 0)).OOBN]
			must(server.mem.Send(p, oob, client.address()))
			m = must(client.mem.Receive(p, nil, 0))
		} else {
			check(errors.Join(syscall.SetNonblock(server.fd, false), syscall.SetNonblock(client.fd, false)))
			_, oobn, _, from, err := syscall.Recvmsg(server.fd, p, oob, 0)
			oob = oob[:must(oobn, err)]
			check(syscall.Sendmsg(server.fd, p, oob, from, 0))
			m = must(client.receive(p))
		}
		return oob, inetOf(m.From).Addr().As4()
	}
	gotInfo, gotFrom := exchange(inMemory(t))
	wantInfo, wantFrom := exchange(world{t, nil})
	if !reflect.DeepEqual(gotInfo, wantInfo) || gotFrom != wantFrom {
		t.Errorf("got %v and an answer from %v, want %v and %v", gotInfo, gotFrom, wantInfo, wantFrom)
	}
}
