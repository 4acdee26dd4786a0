package memnet

import (
	"errors"
	"sync"
	"syscall"
)

// A watcher wakes the sockets whose real address an external process has used. It
// touches no descriptor but its own, so closing a socket never waits for it.
type watcher struct {
	start   sync.Once
	epoll   int
	err     error
	sockets sync.Map // descriptor to *Socket
}

func (w *watcher) add(s *Socket) error {
	w.start.Do(func() {
		if w.epoll, w.err = syscall.EpollCreate1(syscall.EPOLL_CLOEXEC); w.err == nil {
			s.network.host.Outside(w.run)
		}
	})
	if w.err != nil {
		return w.err
	}
	const edgeTriggered = 1 << 31
	w.sockets.Store(s.fd, s)
	event := syscall.EpollEvent{Events: syscall.EPOLLIN | edgeTriggered, Fd: int32(s.fd)}
	err := syscall.EpollCtl(w.epoll, syscall.EPOLL_CTL_ADD, s.fd, &event)
	if err != nil {
		w.sockets.Delete(s.fd)
	}
	return err
}

func (w *watcher) remove(s *Socket) {
	if w.sockets.CompareAndDelete(s.fd, s) {
		_ = syscall.EpollCtl(w.epoll, syscall.EPOLL_CTL_DEL, s.fd, nil)
	}
}

func (w *watcher) run() {
	var events [32]syscall.EpollEvent
	for {
		n, err := syscall.EpollWait(w.epoll, events[:], -1)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			panic("detent: watching the real ports of virtual mode: " + err.Error())
		}
		for _, event := range events[:max(n, 0)] {
			// An error alone is the echo of a refused packet, which its sender handles.
			if s, ok := w.sockets.Load(int(event.Fd)); ok && event.Events&syscall.EPOLLIN != 0 {
				s.(*Socket).reading.ring()
			}
		}
	}
}

// Sweep must follow a dial or a datagram that went through the kernel, since it
// may have come back to this process. The watcher would see that too, but a
// virtual clock does not wait for the watcher.
func (n *Network) Sweep() {
	hideSync()
	defer showSync()
	n.watcher.sockets.Range(func(_, s any) bool {
		s.(*Socket).reading.ring()
		return true
	})
}
