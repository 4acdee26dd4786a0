//go:build overlaid && linux && race

package overlaid

import (
	"net"
	"testing"
	"time"
)

// A write and the read that gets it are ordered.
func TestRaceClean(t *testing.T) {
	client, server := pair(t, "tcp")
	shared := 0
	go func() {
		shared++
		must(client.Write([]byte("x")))
	}()
	expectText(t, server, "x")
	shared++
}

// race has first touch a variable and then use the network, and second, later,
// do the opposite. The race detector must report it.
func race(first, second func()) {
	shared := 0
	go func() {
		shared++
		first()
	}()
	time.Sleep(50 * time.Millisecond)
	second()
	shared++
}

func TestRacyDials(t *testing.T) {
	address := listen(t, "tcp").Addr().String()
	dial := func() { must(net.Dial("tcp", address)) }
	dial() // package net's own set-up orders its first users
	race(dial, dial)
}

func TestRacyReadThenWrite(t *testing.T) {
	client, server := pair(t, "tcp")
	race(func() { _, _ = server.Read(make([]byte, 1)) }, func() { must(client.Write([]byte("x"))) })
}

func TestRacyPackets(t *testing.T) {
	listen := func() net.PacketConn { return closing(t, must(net.ListenPacket("udp", "127.0.0.1:0"))) }
	a, b, to := listen(), listen(), listen().LocalAddr()
	race(func() { must(a.WriteTo([]byte("x"), to)) }, func() { must(b.WriteTo([]byte("x"), to)) })
}

func TestRacyDialThenAccept(t *testing.T) {
	pair(t, "tcp")
	ln := listen(t, "tcp")
	address := ln.Addr().String()
	race(func() { must(net.Dial("tcp", address)) }, func() { must(ln.Accept()) })
}

func TestRacyCloseThenEOF(t *testing.T) {
	client, server := pair(t, "tcp")
	race(func() { client.Close() }, func() { _, _ = server.Read(make([]byte, 1)) })
}

func TestRacySendThenReceive(t *testing.T) {
	listen := func() net.PacketConn { return closing(t, must(net.ListenPacket("udp", "127.0.0.1:0"))) }
	a, b := listen(), listen()
	to := b.LocalAddr()
	race(func() { must(a.WriteTo([]byte("x"), to)) }, func() { _, _, _ = b.ReadFrom(make([]byte, 1)) })
}

func TestRacyListens(t *testing.T) {
	listen := func() { must(net.Listen("tcp", "127.0.0.1:0")).Close() }
	listen()
	race(listen, listen)
}
