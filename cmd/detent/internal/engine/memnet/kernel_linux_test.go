package memnet

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var scripts = flag.Int("scripts", 300, "random scripts to play for each kind of socket")

// A script makes random calls, and passes each with its result to say. Its
// choices never depend on a result.
type script func(w world, dice *rand.Rand, say func(format string, args ...any))

func TestAnswersAsTheKernelDoes(t *testing.T) {
	for name, play := range map[string]script{
		"tcp":            connections(syscall.SOCK_STREAM, anyPort, false),
		"tcp moved":      connections(syscall.SOCK_STREAM, anyPort, true),
		"unix":           connections(syscall.SOCK_STREAM, anyName, false),
		"unix moved":     connections(syscall.SOCK_STREAM, anyName, true),
		"packets":        connections(syscall.SOCK_SEQPACKET, anyName, false),
		"packets moved":  connections(syscall.SOCK_SEQPACKET, anyName, true),
		"udp":            datagrams(anyPort, false),
		"udp moved":      datagrams(anyPort, true),
		"unixgram":       datagrams(anyName, false),
		"unixgram moved": datagrams(anyName, true),
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(*scripts) {
				t.Run("", func(t *testing.T) { compare(t, play, seed) })
				if t.Failed() {
					return
				}
			}
		})
	}
}

func compare(t *testing.T, play script, seed uint64) {
	transcript := func(network *Network, pause time.Duration) (lines []string) {
		play(world{t, network}, rand.New(rand.NewPCG(seed, 0)), func(format string, args ...any) {
			lines = append(lines, fmt.Sprintf(format, args...))
			time.Sleep(pause)
		})
		return lines
	}
	// A busy kernel may put off a loopback packet. A script's answer is the one
	// that it gets when the kernel is given time.
	var got, want []string
	for _, pause := range []time.Duration{0, time.Millisecond, 100 * time.Millisecond} {
		if got, want = transcript(shared, pause), transcript(nil, pause); slices.Equal(got, want) {
			return
		}
	}
	same := 0
	for got[same] == want[same] {
		same++
	}
	t.Errorf("seed %d:\n%s\nmemory: %s\nkernel: %s", seed, strings.Join(got[:same], "\n"), got[same], want[same])
}

func anyPort() syscall.Sockaddr { return localhost(0) }

var names atomic.Int64

func anyName() syscall.Sockaddr {
	return &syscall.SockaddrUnix{Name: fmt.Sprintf("@memnet-%d-%d", os.Getpid(), names.Add(1))}
}

func randomBytes(dice *rand.Rand, least int) []byte {
	p := make([]byte, least+dice.IntN(9))
	for i := range p {
		p[i] = 'a' + byte(dice.IntN(26))
	}
	return p
}

// result describes a read. The kernel's way to say EOF is no bytes and no error.
func result(p []byte, m Message, err error) string {
	if err != nil && !errors.Is(err, io.EOF) {
		return err.Error()
	}
	return fmt.Sprintf("%q flags=%d", p[:m.N], m.Flags)
}

func connections(sotype int, at func() syscall.Sockaddr, move bool) script {
	return func(w world, dice *rand.Rand, say func(string, ...any)) {
		ln := w.listen(sotype, at(), nil)
		address := ln.address()
		ends := [2]*end{must(w.dial(sotype, address)), nil}
		if w.network != nil && !ends[0].inMemory() {
			w.t.Fatal("the dial went to the kernel")
		}
		for range 25 {
			i, op := dice.IntN(2), dice.IntN(20)
			e, who := ends[i], [2]string{"client", "server"}[i]
			switch {
			case e == nil && ln.fd < 0:
				_, err := w.dial(sotype, address)
				say("dial: %v", err)
			case e == nil && op == 0:
				ln.close()
				say("listener closes")
			case e == nil:
				ends[i] = w.accept(ln)
				say("accept")
			case e.fd < 0:
			case op < 7:
				p := make([]byte, 1+dice.IntN(12))
				m, err := e.receive(p)
				say("%s reads %d: %s", who, len(p), result(p, m, err))
			case op < 14:
				p := randomBytes(dice, 1)
				n, err := e.send(p, nil)
				say("%s writes %q: %d, %v", who, p, max(n, 0), err)
			case op < 16:
				how := dice.IntN(2)
				say("%s shuts %s: %v", who, [2]string{"reading", "writing"}[how], e.shutdown(how))
			case op == 16 && familyOf(address) != syscall.AF_UNIX:
				e.resetOnClose()
				say("%s will not linger", who)
			case op == 17:
				e.close()
				say("%s closes", who)
			// Only an accepted Unix connection can be reset by its descriptor.
			case op > 17 && move && (ends[1] != nil || familyOf(address) != syscall.AF_UNIX):
				if e.mem != nil {
					check(e.mem.MoveToKernel())
				}
				say("%s moves", who)
			}
		}
	}
}

func datagrams(at func() syscall.Sockaddr, move bool) script {
	return func(w world, dice *rand.Rand, say func(string, ...any)) {
		var ends []*end
		var addresses []syscall.Sockaddr
		for i := range 4 {
			var peer syscall.Sockaddr
			if i >= 2 {
				peer = addresses[i-2]
			}
			ends = append(ends, w.listen(syscall.SOCK_DGRAM, at(), peer))
			addresses = append(addresses, ends[i].address())
		}
		for range 30 {
			i, op := dice.IntN(len(ends)), dice.IntN(20)
			switch e := ends[i]; {
			case e.fd < 0:
			case op < 9:
				p := make([]byte, 1+dice.IntN(9))
				m, err := e.receive(p)
				from := slices.IndexFunc(addresses, func(sa syscall.Sockaddr) bool { return sameAddress(sa, m.From) })
				if err != nil {
					from = -1
				}
				say("%d reads %d: %s from %d", i, len(p), result(p, m, err), from)
			case op < 18:
				p, j := randomBytes(dice, 0), dice.IntN(len(ends))
				to := addresses[j]
				if i >= 2 {
					j, to = i-2, nil
				}
				n, err := e.send(p, to)
				say("%d sends %q to %d: %d, %v", i, p, j, max(n, 0), err)
			// A connected Unix socket takes packets from its peer alone, so those that
			// a closed peer left cannot be moved.
			case op == 18 && (!move || i >= 2 || familyOf(addresses[i]) != syscall.AF_UNIX):
				e.close()
				say("%d closes", i)
			case move:
				if e.mem != nil {
					check(e.mem.MoveToKernel())
				}
				say("%d moves", i)
			}
		}
	}
}

func sameAddress(a, b syscall.Sockaddr) bool {
	x, _ := addressOf(0, a)
	y, _ := addressOf(0, b)
	return x == y
}
