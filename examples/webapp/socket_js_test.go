package guestbook

import (
	"context"
	"net"
	"syscall/js"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Under js/wasm package net reaches nothing outside the process, so the database is dialled through Node.js.
func init() {
	adaptConnection = func(c *pgxpool.Config) { c.ConnConfig.DialFunc = dialThroughNode }
}

func dialThroughNode(_ context.Context, _, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	socket := js.Global().Call("require", "net").Call("connect", port, host)
	on := func(event string, handle func(args []js.Value)) {
		socket.Call("on", event, js.FuncOf(func(_ js.Value, args []js.Value) any {
			handle(args)
			return nil
		}))
	}
	on("data", func(args []js.Value) {
		data := make([]byte, args[0].Length())
		js.CopyBytesToGo(data, args[0])
		socket.Call("pause") // a callback may not block
		go func() {
			_, _ = theirs.Write(data)
			socket.Call("resume")
		}()
	})
	on("error", func([]js.Value) {}) // close follows
	on("close", func([]js.Value) { _ = theirs.Close() })
	go func() {
		defer socket.Call("end")
		for buffer := make([]byte, 4096); ; {
			n, err := theirs.Read(buffer)
			if err != nil {
				return
			}
			data := js.Global().Get("Uint8Array").New(n)
			js.CopyBytesToJS(data, buffer[:n])
			socket.Call("write", data)
		}
	}()
	return ours, nil
}
