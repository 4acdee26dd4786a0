package gallery

import "sync"

// A Server can be stopped by any number of callers.
type Server struct {
	Stopped chan struct{}
	once    sync.Once
}

// StopBuggy panics when two callers both find the channel open.
func (s *Server) StopBuggy() {
	select {
	case <-s.Stopped:
	default:
		close(s.Stopped)
	}
}

// Stop lets exactly one caller close the channel.
func (s *Server) Stop() {
	s.once.Do(func() { close(s.Stopped) })
}
