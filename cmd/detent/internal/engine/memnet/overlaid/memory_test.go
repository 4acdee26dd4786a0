//go:build overlaid && linux

// These tests use package net as a program would. The engine's tests run them in
// virtual mode, where each TestMemory test must pass under any seed with no
// escape, and each TestUsual test under seed 0. They pass on stock Go too,
// which shows that they expect what the kernel does:
//
//	go test -tags overlaid
package overlaid

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

var virtual = os.Getenv("DETENT_VIRTUAL") == "1"

// long is a wait that only ends in good time if the clock is virtual.
func long() time.Duration {
	if virtual {
		return time.Hour
	}
	return 200 * time.Millisecond
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func closing[T io.Closer](t *testing.T, c T) T {
	t.Cleanup(func() { c.Close() })
	return c
}

func listen(t *testing.T, network string) net.Listener {
	address := "127.0.0.1:0"
	if strings.HasPrefix(network, "unix") {
		address = socketPath(t)
	}
	return closing(t, must(net.Listen(network, address)))
}

func socketPath(t *testing.T) string {
	dir := must(os.MkdirTemp("", "")) // t.TempDir can be too long for a socket
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func pair(t *testing.T, network string) (client, server net.Conn) {
	ln := listen(t, network)
	client = closing(t, must(net.Dial(network, ln.Addr().String())))
	return client, closing(t, must(ln.Accept()))
}

func expect(t *testing.T, err error, format string, args ...any) {
	t.Helper()
	if want := fmt.Sprintf(format, args...); fmt.Sprint(err) != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func expectText(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Errorf("read %q, %v; want %q", got, err, want)
	}
}

func TestMemoryConformance(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
				client, server := pair(t, network)
				return client, server, func() { client.Close(); server.Close() }, nil
			})
		})
	}
}

func TestMemoryErrors(t *testing.T) {
	client, server := pair(t, "tcp")
	ends := fmt.Sprintf("tcp %v->%v", server.RemoteAddr(), server.LocalAddr())
	read := func() error { _, err := client.Read(make([]byte, 1)); return err }

	check(client.SetReadDeadline(time.Now().Add(long())))
	expect(t, read(), "read %s: i/o timeout", ends)
	check(client.SetReadDeadline(time.Time{}))
	check(server.(*net.TCPConn).SetLinger(0))
	check(server.Close())
	expect(t, read(), "read %s: read: connection reset by peer", ends)
	_, err := client.Write([]byte("x"))
	expect(t, err, "write %s: write: broken pipe", ends)
	check(client.Close())
	expect(t, read(), "read %s: use of closed network connection", ends)
	expect(t, client.Close(), "close %s: use of closed network connection", ends)

	ln := listen(t, "tcp")
	_, err = net.Listen("tcp", ln.Addr().String())
	expect(t, err, "listen tcp %v: bind: address already in use", ln.Addr())
	check(ln.(*net.TCPListener).SetDeadline(time.Now().Add(long())))
	_, err = ln.Accept()
	expect(t, err, "accept tcp %v: i/o timeout", ln.Addr())
	check(ln.Close())
	_, err = net.Dial("tcp", ln.Addr().String())
	expect(t, err, "dial tcp %v: connect: connection refused", ln.Addr())
	closing(t, must(net.Listen("tcp", ln.Addr().String())))
}

func TestMemoryHalfClose(t *testing.T) {
	for _, network := range []string{"tcp", "unix", "unixpacket"} {
		client, server := pair(t, network)
		must(client.Write([]byte("question")))
		check(client.(interface{ CloseWrite() error }).CloseWrite())
		if got := must(io.ReadAll(server)); string(got) != "question" {
			t.Errorf("%s: read %q", network, got)
		}
		must(server.Write([]byte("answer")))
		expectText(t, client, "answer")
	}
}

func TestMemoryFullBuffer(t *testing.T) {
	client, _ := pair(t, "tcp")
	check(client.SetWriteDeadline(time.Now().Add(long())))
	if n, err := client.Write(make([]byte, 64<<20)); n < 1<<20 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("wrote %d bytes, %v", n, err)
	}
}

func TestMemoryDatagrams(t *testing.T) {
	for _, c := range []struct{ network, server, client string }{
		{"udp", "127.0.0.1:0", ":0"},
		{"udp", ":0", "127.0.0.1:0"},
		{"unixgram", socketPath(t), socketPath(t)},
	} {
		server := closing(t, must(net.ListenPacket(c.network, c.server)))
		client := closing(t, must(net.ListenPacket(c.network, c.client)))
		to := server.LocalAddr()
		if udp, ok := to.(*net.UDPAddr); ok {
			to = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: udp.Port}
		}
		must(client.WriteTo([]byte("ping"), to))
		_, from, err := server.ReadFrom(make([]byte, 9))
		must(server.WriteTo([]byte("pong"), must(from, err)))
		expectText(t, client.(io.Reader), "pong")

		check(server.Close())
		if _, err := client.WriteTo([]byte("lost"), to); (err == nil) != (c.network == "udp") {
			t.Errorf("%v: sending to nobody: %v", c, err)
		}
		check(client.SetDeadline(time.Now().Add(long())))
		if _, _, err := client.ReadFrom(nil); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestMemoryRefusedDatagram(t *testing.T) {
	gone := must(net.ListenPacket("udp", "127.0.0.1:0"))
	client := closing(t, must(net.Dial("udp", gone.LocalAddr().String())))
	check(gone.Close())
	must(client.Write([]byte("x")))
	_, err := client.Read(make([]byte, 1))
	expect(t, err, "read udp %v->%v: read: connection refused", client.LocalAddr(), gone.LocalAddr())
}

func TestMemoryHTTP(t *testing.T) {
	for _, protocol := range []string{"http", "HTTP/1.1", "HTTP/2.0"} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(long())
			fmt.Fprint(w, r.Proto)
		}))
		if server.EnableHTTP2 = protocol == "HTTP/2.0"; protocol == "http" {
			server.Start()
			server.URL, protocol = strings.Replace(server.URL, "127.0.0.1", "localhost", 1), "HTTP/1.1"
		} else {
			server.StartTLS()
		}
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() { expectText(t, closing(t, must(server.Client().Get(server.URL)).Body), protocol) }) //nolint:bodyclose // closing does
		}
		clients.Wait()
		server.Close()
	}
}

// On real sockets these copies are made by sendfile, splice and writev.
func TestMemoryCopies(t *testing.T) {
	text := strings.Repeat("0123456789", 50_000)
	dir := t.TempDir()
	check(os.WriteFile(dir+"/in", []byte(text), 0o600))
	for _, networks := range [][2]string{{"tcp", "tcp"}, {"tcp", "unix"}, {"unix", "tcp"}} {
		source, proxyIn := pair(t, networks[0])
		proxyOut, sink := pair(t, networks[1])
		var copiers sync.WaitGroup
		copiers.Go(func() {
			must((&net.Buffers{[]byte("a"), nil, []byte("b")}).WriteTo(source))
			must(io.Copy(source, closing(t, must(os.Open(dir+"/in")))))
			must(io.CopyN(source, closing(t, must(os.Open(dir+"/in"))), 5))
			source.Close()
		})
		copiers.Go(func() {
			must(io.Copy(proxyOut, proxyIn))
			proxyOut.Close()
		})
		must(closing(t, must(os.Create(dir+"/out"))).ReadFrom(sink))
		copiers.Wait()
		if got := must(os.ReadFile(dir + "/out")); !bytes.Equal(got, []byte("ab"+text+text[:5])) {
			t.Errorf("%v: %d bytes arrived, starting with %.10q", networks, len(got), got)
		}
	}
}

func TestMemoryControl(t *testing.T) {
	setOption := func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { check(syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_KEEPCNT, 3)) })
	}
	ln := closing(t, must((&net.ListenConfig{Control: setOption}).Listen(t.Context(), "tcp", "localhost:0")))
	client := closing(t, must((&net.Dialer{Control: setOption}).Dial("tcp", ln.Addr().String())))
	raw := must(closing(t, must(ln.Accept())).(syscall.Conn).SyscallConn())
	time.AfterFunc(long(), func() { must(client.Write([]byte("x"))) })
	p := make([]byte, 1)
	check(raw.Read(func(fd uintptr) bool { _, err := syscall.Read(int(fd), p); return err != syscall.EAGAIN }))
	if string(p) != "x" {
		t.Errorf("read %q", p)
	}
}

func TestMemoryCredentials(t *testing.T) {
	client, server := pair(t, "unix")
	check(must(server.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) {
		if peer := must(syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)); int(peer.Pid) != os.Getpid() {
			t.Errorf("the peer is process %d", peer.Pid)
		}
	}))
	must(client.Write([]byte("x")))
	expectText(t, server, "x")
}

func TestMemoryTrafficUntilATimeout(t *testing.T) {
	client, server := pair(t, "tcp")
	go io.Copy(server, server) //nolint:errcheck // ends when the test closes the connection
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	for ctx.Err() == nil {
		must(client.Write([]byte("x")))
		expectText(t, client, "x")
	}
}

// Tests of connection pools count on concurrent calls really overlapping.
func TestUsualCallsOverlap(t *testing.T) {
	if !virtual {
		t.Skip("only the engine's usual order makes this certain")
	}
	var events strings.Builder
	var callers sync.WaitGroup
	var pairs [3][2]net.Conn
	for i := range pairs {
		pairs[i][0], pairs[i][1] = pair(t, "tcp")
		go io.Copy(pairs[i][1], pairs[i][1]) //nolint:errcheck // ends when the test closes the connection
	}
	time.Sleep(time.Second)
	for _, ends := range pairs {
		callers.Go(func() {
			events.WriteString("(")
			must(ends[0].Write([]byte("x")))
			expectText(t, ends[0], "x")
			events.WriteString(")")
		})
	}
	if callers.Wait(); events.String() != "((()))" {
		t.Errorf("the calls went %s", &events)
	}
}

// Leak checkers are told to excuse this function, and must find no goroutine of ours.
func TestUsualGoroutineDump(t *testing.T) {
	go listen(t, "tcp").Accept() //nolint:errcheck // ends when the test closes the listener
	time.Sleep(long())
	dump := make([]byte, 1<<20)
	dump = dump[:runtime.Stack(dump, true)]
	for stack := range strings.SplitSeq(string(dump), "\n\n") {
		ours := strings.Contains(stack, "memnet.") || strings.Contains(stack, ".Accept(")
		if ours && !strings.Contains(stack, "]:\ninternal/poll.runtime_pollWait(") {
			t.Errorf("unexpected goroutine:\n%s", stack)
		}
	}
}

// The order of arrival and the ports are printed, to be compared between runs.
func TestMemoryDigest(t *testing.T) {
	ln := listen(t, "tcp")
	const clients = 6
	for i := range clients {
		go func() { fmt.Fprint(closing(t, must(net.Dial("tcp", ln.Addr().String()))), i) }()
	}
	order, ports := "", fmt.Sprint(ln.Addr())
	for range clients {
		conn, p := closing(t, must(ln.Accept())), make([]byte, 1)
		must(conn.Read(p))
		order, ports = order+string(p), fmt.Sprint(ports, ",", conn.RemoteAddr())
	}
	fmt.Printf("order=%s ports=%s\n", order, ports)
}
