package net

import (
	"internal/detent/memnet"
	"internal/poll"
	"syscall"
	"time"
)

// A detentFD has the methods of a poll.FD that package net calls on an open
// socket. Each tries the socket in memory, if there is one, and then the real one.
type detentFD struct {
	real *poll.FD
	mem  *memnet.Socket
}

func (fd *netFD) detent() detentFD { return detentFD{&fd.pfd, fd.detentSocket} }

// moved reports whether err sends the call on to the real socket, and readies that.
func (d detentFD) moved(err error) bool {
	if err != memnet.ErrKernel {
		return false
	}
	d.mem.Resume(func(connection bool, read, write time.Time) {
		if connection {
			d.real.Init("", true)
		}
		d.real.SetReadDeadline(read)
		d.real.SetWriteDeadline(write)
	})
	return true
}

// receive and send report false if the real socket is to do the work.

func (d detentFD) receive(p, oob []byte, flags int) (m memnet.Message, done bool, err error) {
	if d.mem == nil {
		return m, false, nil
	}
	m, err = d.mem.Receive(p, oob, flags)
	return m, !d.moved(err), err
}

func (d detentFD) send(p, oob []byte, to syscall.Sockaddr) (n int, done bool, err error) {
	if d.mem == nil {
		return 0, false, nil
	}
	n, err = d.mem.Send(p, oob, to)
	return n, !d.moved(err), err
}

// detentCopy stores from, if it is of the right kind.
func detentCopy[T any](to *T, from syscall.Sockaddr) {
	if from, ok := any(from).(*T); ok {
		*to = *from
	}
}

func (d detentFD) Read(p []byte) (int, error) {
	if d.mem != nil {
		if n, err := d.mem.Read(p); !d.moved(err) {
			return n, err
		}
	}
	return d.real.Read(p)
}

func (d detentFD) ReadFrom(p []byte) (int, syscall.Sockaddr, error) {
	if m, done, err := d.receive(p, nil, 0); done {
		return m.N, m.From, err
	}
	return d.real.ReadFrom(p)
}

func (d detentFD) ReadFromInet4(p []byte, from *syscall.SockaddrInet4) (int, error) {
	if m, done, err := d.receive(p, nil, 0); done {
		detentCopy(from, m.From)
		return m.N, err
	}
	return d.real.ReadFromInet4(p, from)
}

func (d detentFD) ReadFromInet6(p []byte, from *syscall.SockaddrInet6) (int, error) {
	if m, done, err := d.receive(p, nil, 0); done {
		detentCopy(from, m.From)
		return m.N, err
	}
	return d.real.ReadFromInet6(p, from)
}

func (d detentFD) ReadMsg(p, oob []byte, flags int) (int, int, int, syscall.Sockaddr, error) {
	if m, done, err := d.receive(p, oob, flags); done {
		return m.N, m.OOBN, m.Flags, m.From, err
	}
	return d.real.ReadMsg(p, oob, flags)
}

func (d detentFD) ReadMsgInet4(p, oob []byte, flags int, from *syscall.SockaddrInet4) (int, int, int, error) {
	if m, done, err := d.receive(p, oob, flags); done {
		detentCopy(from, m.From)
		return m.N, m.OOBN, m.Flags, err
	}
	return d.real.ReadMsgInet4(p, oob, flags, from)
}

func (d detentFD) ReadMsgInet6(p, oob []byte, flags int, from *syscall.SockaddrInet6) (int, int, int, error) {
	if m, done, err := d.receive(p, oob, flags); done {
		detentCopy(from, m.From)
		return m.N, m.OOBN, m.Flags, err
	}
	return d.real.ReadMsgInet6(p, oob, flags, from)
}

func (d detentFD) Write(p []byte) (n int, err error) {
	if d.mem != nil {
		if n, err = d.mem.Write(p); !d.moved(err) {
			return n, err
		}
	}
	rest, err := d.real.Write(p[n:])
	return n + rest, err
}

func (d detentFD) Writev(buffers *[][]byte) (int64, error) {
	if d.mem == nil {
		return d.real.Writev(buffers)
	}
	// One write keeps other writers out, and makes one packet.
	var all []byte
	for _, p := range *buffers {
		all = append(all, p...)
	}
	var n int
	var err error
	if len(all) > 0 {
		n, err = d.Write(all)
	}
	poll.TestHookDidWritev(n)
	(*Buffers)(buffers).consume(int64(n))
	return int64(n), err
}

func (d detentFD) WriteTo(p []byte, to syscall.Sockaddr) (int, error) {
	if n, done, err := d.send(p, nil, to); done {
		return n, err
	}
	return d.real.WriteTo(p, to)
}

// The next two copy the address so that the caller's can stay on its stack.

func (d detentFD) WriteToInet4(p []byte, to *syscall.SockaddrInet4) (int, error) {
	if d.mem == nil {
		return d.real.WriteToInet4(p, to)
	}
	return d.WriteTo(p, detentClone(to))
}

func (d detentFD) WriteToInet6(p []byte, to *syscall.SockaddrInet6) (int, error) {
	if d.mem == nil {
		return d.real.WriteToInet6(p, to)
	}
	return d.WriteTo(p, detentClone(to))
}

func (d detentFD) WriteMsg(p, oob []byte, to syscall.Sockaddr) (int, int, error) {
	n, done, err := d.send(p, oob, to)
	if !done {
		rest, oobn, err := d.real.WriteMsg(p[n:], oob, to)
		return n + rest, oobn, err
	} else if err != nil {
		return n, 0, err
	}
	return n, len(oob), nil
}

func (d detentFD) WriteMsgInet4(p, oob []byte, to *syscall.SockaddrInet4) (int, int, error) {
	if d.mem == nil {
		return d.real.WriteMsgInet4(p, oob, to)
	}
	return d.WriteMsg(p, oob, detentClone(to))
}

func (d detentFD) WriteMsgInet6(p, oob []byte, to *syscall.SockaddrInet6) (int, int, error) {
	if d.mem == nil {
		return d.real.WriteMsgInet6(p, oob, to)
	}
	return d.WriteMsg(p, oob, detentClone(to))
}

func detentClone[T any](sa *T) syscall.Sockaddr {
	if sa == nil {
		return nil
	}
	clone := *sa
	return any(&clone).(syscall.Sockaddr)
}

func (d detentFD) Shutdown(how int) error {
	if d.mem != nil {
		if err := d.mem.Shutdown(how); !d.moved(err) {
			return err
		}
	}
	return d.real.Shutdown(how)
}

func (d detentFD) Close() error {
	if d.mem != nil {
		d.mem.Close()
	}
	return d.real.Close()
}

func (d detentFD) SetDeadline(t time.Time) error {
	return d.setDeadline(t, true, true, (*poll.FD).SetDeadline)
}

func (d detentFD) SetReadDeadline(t time.Time) error {
	return d.setDeadline(t, true, false, (*poll.FD).SetReadDeadline)
}

func (d detentFD) SetWriteDeadline(t time.Time) error {
	return d.setDeadline(t, false, true, (*poll.FD).SetWriteDeadline)
}

func (d detentFD) setDeadline(t time.Time, read, write bool, setReal func(*poll.FD, time.Time) error) error {
	if d.mem != nil {
		if err := d.mem.SetDeadline(t, read, write); !d.moved(err) {
			return err
		}
	}
	return setReal(d.real, t)
}

func (d detentFD) SetsockoptInt(level, name, value int) error {
	if d.mem != nil {
		defer d.mem.OptionsChanged()
	}
	return d.real.SetsockoptInt(level, name, value)
}

func (d detentFD) SetsockoptLinger(level, name int, value *syscall.Linger) error {
	if d.mem != nil {
		defer d.mem.OptionsChanged()
	}
	return d.real.SetsockoptLinger(level, name, value)
}

func (d detentFD) Dup() (int, string, error) {
	if d.mem != nil {
		if err := d.mem.MoveToKernel(); err != nil {
			return -1, "dup", err
		}
	}
	return d.real.Dup()
}

func (d detentFD) RawControl(f func(uintptr)) error {
	if d.mem == nil {
		return d.real.RawControl(f)
	}
	return d.mem.Control(func() (onlyOptions bool, err error) {
		err = d.real.RawControl(func(s uintptr) { onlyOptions = detentOnlyOptions(s, f) })
		return onlyOptions, err
	})
}

func (d detentFD) RawRead(f func(uintptr) bool) error {
	if d.mem != nil {
		if err := d.mem.RawRead(f); !d.moved(err) {
			return err
		}
	}
	return d.real.RawRead(f)
}

func (d detentFD) RawWrite(f func(uintptr) bool) error {
	if d.mem != nil {
		if err := d.mem.RawWrite(f); !d.moved(err) {
			return err
		}
		defer detentNetwork.Sweep()
	}
	return d.real.RawWrite(f)
}
