package memnet

import (
	"errors"
	"io"
	"syscall"
)

// Control lets control use the descriptor of s, as syscall.RawConn does.
//
// The descriptor is good for getting and setting options. If control did more,
// or nothing yet, it may want the traffic too, as for a poller of its own, so the
// socket moves to the kernel.
func (s *Socket) Control(control func() (onlyOptions bool, err error)) error {
	s.network.host.Call()
	stay, err := control()
	if err != nil {
		return err
	}
	_ = s.locked(func() error {
		s.readOptions()
		stay = stay && !s.options.ancillary
		return nil
	})
	if stay {
		return nil
	}
	return s.MoveToKernel()
}

// stageSize is the most that one raw read is offered.
const stageSize = 64 << 10

// RawRead is syscall.RawConn's Read. Each call of f gets a stand-in descriptor
// from which the connection's next bytes, its end or its reset can be read.
func (s *Socket) RawRead(f func(fd uintptr) bool) error {
	if s.sotype != syscall.SOCK_STREAM {
		return s.deferToKernel()
	}
	return s.staged(&s.reading, func(near int, far *int) (done bool, err error) {
		var offered int
		var end error
		err = s.attempt(&s.reading, func() error {
			end = s.endOfStream()
			if !s.stream.drained() {
				next := make([]byte, min(s.stream.unread.get(), stageSize))
				offered, err = syscall.Write(*far, next[:s.stream.peek(next)])
				return err
			}
			if errors.Is(end, io.EOF) {
				return syscall.Shutdown(*far, syscall.SHUT_WR)
			}
			if !errors.Is(end, syscall.EAGAIN) {
				// Closing with bytes unread is how a Unix socket is reset.
				_, err = syscall.Write(near, []byte{0})
				_ = syscall.Close(*far)
				*far = -1
			}
			return err
		})
		if err != nil {
			return false, err
		}
		done = f(uintptr(near))
		s.mu.Lock()
		defer s.mu.Unlock()
		if offered > 0 && !s.closed {
			left, _, _ := syscall.Recvfrom(near, make([]byte, offered), 0)
			if s.stream.skip(offered - max(left, 0)); left < offered && !s.stream.drained() {
				s.reading.ring()
			}
		} else if *far < 0 && socketError.get(near) == 0 {
			s.stream.pending.Store(0)
		}
		return done, nil
	})
}

// RawWrite is syscall.RawConn's Write. Each call of f gets a stand-in
// descriptor, and what it writes there is passed on.
func (s *Socket) RawWrite(f func(fd uintptr) bool) error {
	// A Unix socket could be sent more than bytes.
	if s.stream == nil || !s.isTCP() {
		return s.deferToKernel()
	}
	return s.staged(&s.writing, func(near int, far *int) (done bool, err error) {
		err = s.attempt(&s.writing, func() error {
			if s.broken() {
				return syscall.Shutdown(near, syscall.SHUT_WR)
			}
			if s.room() <= 0 {
				return syscall.EAGAIN
			}
			return nil
		})
		if errors.Is(err, syscall.EAGAIN) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		done = f(uintptr(near))
		s.mu.Lock()
		defer s.mu.Unlock()
		for buffer := make([]byte, stageSize); !s.closed; {
			n, _, _ := syscall.Recvfrom(*far, buffer, 0)
			if n <= 0 {
				break
			}
			s.deliver(buffer[:n])
			s.writing.ring() // f may have stopped only because the stand-in was full
		}
		return done, nil
	})
}

// staged is await for a step that needs a fresh pair of connected descriptors.
// The step may close the far one and set it to -1.
func (s *Socket) staged(g *gate, step func(near int, far *int) (done bool, err error)) error {
	s.network.host.Call()
	g.turn.Lock()
	defer g.turn.Unlock()
	once := func() (bool, error) {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|socketFlags, 0)
		if err != nil {
			return false, err
		}
		// Bytes that are in a stand-in would be missed by a move to the kernel.
		s.stream.staging.RLock()
		defer func() {
			s.stream.staging.RUnlock()
			_ = syscall.Close(pair[0])
			_ = syscall.Close(pair[1])
		}()
		return step(pair[0], &pair[1])
	}
	g.silence()
	for {
		if done, err := once(); done || err != nil {
			return err
		}
		g.wait(&s.network.host)
	}
}
