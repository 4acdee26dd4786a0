//go:build overlaid && linux

package overlaid

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The TestOutside tests involve the kernel, and must pass all the same. Their
// deadlines would end them at once if the clock ran ahead of it.

const timeout = time.Minute

var (
	// early and worker are started before any test, on real time.
	early  net.Listener
	worker = make(chan func())
)

func TestMain(m *testing.M) {
	if target := os.Getenv("OVERLAID_DIAL"); target != "" {
		network, address, _ := strings.Cut(target, " ")
		conn := must(net.Dial(network, address))
		must(conn.Write([]byte("hello")))
		must(io.CopyN(os.Stdout, conn, 1))
		return
	}
	early = must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for {
			conn := must(early.Accept())
			go io.Copy(conn, conn) //nolint:errcheck // ends with the process
		}
	}()
	go func() {
		for f := range worker {
			f()
		}
	}()
	os.Exit(m.Run())
}

// child starts a process that says hello to address and waits for a byte.
func child(t *testing.T, address net.Addr) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{fmt.Sprintf("OVERLAID_DIAL=%s %v", address.Network(), address)}
	check(cmd.Start())
	t.Cleanup(func() {
		if t.Failed() {
			check(cmd.Process.Kill())
		}
		expect(t, cmd.Wait(), "<nil>")
	})
}

func TestOutsideChildDials(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		ln := listen(t, network)
		check(ln.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(timeout)))
		child(t, ln.Addr())
		conn := closing(t, must(ln.Accept()))
		expectText(t, conn, "hello")
		must(conn.Write([]byte("!")))
	}
}

func TestOutsideChildSendsAPacket(t *testing.T) {
	server := closing(t, must(net.ListenPacket("udp", "127.0.0.1:0")))
	check(server.SetDeadline(time.Now().Add(timeout)))
	child(t, server.LocalAddr())
	_, from, err := server.ReadFrom(make([]byte, 9))
	must(server.WriteTo([]byte("!"), must(from, err)))
}

func TestOutsideServer(t *testing.T) {
	conn := closing(t, must(net.DialTimeout("tcp", early.Addr().String(), timeout)))
	check(conn.SetDeadline(time.Now().Add(timeout)))
	must(conn.Write([]byte("echo")))
	expectText(t, conn, "echo")
}

func TestOutsideGoroutineUsesASocket(t *testing.T) {
	client, server := pair(t, "tcp")
	worker <- func() {
		expectText(t, server, "ping")
		must(server.Write([]byte("pong")))
	}
	check(client.SetDeadline(time.Now().Add(timeout)))
	must(client.Write([]byte("ping")))
	expectText(t, client, "pong")
}

func TestOutsideFile(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		client, server := pair(t, network)
		check(client.SetDeadline(time.Now().Add(timeout)))
		must(client.Write([]byte("before ")))
		answered := make(chan struct{})
		go func() { expectText(t, client, "answer"); close(answered) }()

		file := closing(t, must(server.(interface{ File() (*os.File, error) }).File()))
		check(server.Close())
		copied := closing(t, must(net.FileConn(file)))
		must(client.Write([]byte("after")))
		expectText(t, copied, "before after")
		must(copied.Write([]byte("answer")))
		<-answered
	}
}

func TestOutsideFileListener(t *testing.T) {
	ln := listen(t, "tcp")
	copied := closing(t, must(net.FileListener(closing(t, must(ln.(*net.TCPListener).File())))))
	must(closing(t, must(net.Dial("tcp", ln.Addr().String()))).Write([]byte("x")))
	expectText(t, closing(t, must(copied.Accept())), "x")
}

func TestOutsideRights(t *testing.T) {
	client, server := pair(t, "unix")
	_, _, err := client.(*net.UnixConn).WriteMsgUnix([]byte("x"), syscall.UnixRights(int(os.Stdout.Fd())), nil)
	check(err)
	oob := make([]byte, 64)
	_, oobn, _, _, err := server.(*net.UnixConn).ReadMsgUnix(make([]byte, 1), oob)
	messages := must(syscall.ParseSocketControlMessage(oob[:must(oobn, err)]))
	check(syscall.Close(must(syscall.ParseUnixRights(&messages[0]))[0]))
}

// Event loops keep the descriptor that Control gives them.
func TestOutsideKeptDescriptor(t *testing.T) {
	client, server := pair(t, "tcp")
	var kept int
	check(must(server.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) { kept = int(fd) }))
	must(syscall.Write(kept, []byte("x")))
	expectText(t, client, "x")
}

func TestOutsideDroppedSocketIsClosedByGC(t *testing.T) {
	ln := listen(t, "tcp")
	must(net.Dial("tcp", ln.Addr().String()))
	server := closing(t, must(ln.Accept()))
	runtime.GC()
	_ = server.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := server.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("Read returned %v, expected EOF", err)
	}
}
