package fixed

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

const port = 8081

func TestPorts(t *testing.T) {
	net.Listen("tcp", ":8080")                           // want `port 8080 may be taken .* \(port\)`
	net.Listen("tcp", fmt.Sprintf("localhost:%d", port)) // want "port 8081"
	net.ListenUDP("udp", &net.UDPAddr{Port: 5353})       // want "port 5353"
	server := &http.Server{Addr: net.JoinHostPort("::1", "8082")}
	go server.ListenAndServe() // want "port 8082"

	net.Listen("tcp", "127.0.0.1:0")
	net.Listen("tcp", ":99999")
	net.Listen("tcp", fmt.Sprintf(":%d", os.Getpid()))
	net.Dial("tcp", "127.0.0.1:1")
}

func Example_compiledOnly() {
	http.ListenAndServe(":8080", nil)
}

func TestPaths(t *testing.T) {
	state := "/tmp/state.json"
	os.WriteFile(state, nil, 0o600) // want `/tmp/state.json is shared with other runs .* \(temppath\)`
	cache := filepath.Join(os.TempDir(), "cachedir")
	os.Mkdir(cache, 0o700) // want "/tmp/cachedir is shared"

	twice := "/tmp/twice"
	os.Create(twice) // want "is shared"
	os.Open("/tmp/twice")
	net.Listen("unix", os.TempDir()+"/app.sock") // want "is shared"

	os.Create(filepath.Join(t.TempDir(), "own"))
	os.Create(fmt.Sprintf("/tmp/app-%d", os.Getpid()))
	os.OpenFile("/tmp/read", os.O_RDONLY, 0)
	os.MkdirTemp("/tmp", "random")
}
