package bubble

import (
	"slices"
	"testing/synctest"
	"time"
)

// A step is what came of one look at the agenda.
type step int

const (
	stepGoOn     step = iota
	stepResigned      // the goroutine is no longer the supervisor
	stepStuck
)

//go:norace
func (s *Scheduler) takePostLocked() {
	s.supervised, s.wakeAt = true, -1
	s.recall.Stop()
}

// wakeLocked has the supervisor look at the agenda before the clock moves.
//
//go:norace
func (s *Scheduler) wakeLocked() {
	switch {
	case !s.supervised:
		s.takePostLocked()
		go s.supervise()
	case s.wakeAt >= 0:
		s.wakeAt = -1
		select {
		case s.poke <- struct{}{}:
		default:
		}
	}
}

func (s *Scheduler) wake() {
	s.lock()
	defer s.unlock()
	s.wakeLocked()
}

// supervise is the loop of a goroutine that was started to be the supervisor.
func (s *Scheduler) supervise() {
	s.started.Acquire()
	for s.nap() {
		s.quiesce()
		if step := s.releaseNext(nil); step == stepResigned || step == stepStuck && !s.giveUp() {
			return
		}
	}
}

// standIn supervises on the goroutine of w, and reports whether it got as far as
// releasing w. If not, w has to wait for its outcome, which is where a report of
// a stuck test or a leak will find it.
//
//go:norace
func (s *Scheduler) standIn(w *waiter) (released bool) {
	for step := stepGoOn; step != stepStuck && s.nap(); {
		s.quiesce()
		if step = s.releaseNext(w); step == stepResigned {
			return true
		}
	}
	s.lock()
	defer s.unlock()
	w.outcome = make(chan bool, 1)
	go s.supervise()
	return false
}

// nap lets time pass until there is something to do, and returns false once the
// test has ended.
//
//go:norace
func (s *Scheduler) nap() bool {
	for {
		s.lock()
		s.wakeAt = -1
		now := s.Elapsed()
		next := s.nextLookLocked(now)
		if ended := s.ended.Load(); ended || next <= now {
			if !ended && s.ExploresSchedules() {
				// Ahead of quiesce, or package time's timers would win every tie.
				s.releaseDueLocked(now, false)
			}
			s.unlock()
			return !ended
		}
		if s.wakeAt = next; s.alarm == nil {
			s.alarm, s.poke = time.NewTimer(next-now), make(chan struct{}, 1)
		} else {
			s.alarm.Reset(next - now)
		}
		s.unlock()
		select {
		case <-s.poke:
		case <-s.alarm.C:
		}
	}
}

// nextLookLocked returns when the supervisor must next be awake. The watchdog
// cannot wake a goroutine in a bubble, so a long wait is cut into pieces, which
// grow to let a deadlock reach the horizon quickly.
func (s *Scheduler) nextLookLocked(now time.Duration) time.Duration {
	if s.expired.Load() || s.readyLocked() != nil {
		return now
	}
	piece := (now - s.lastVerb) / 16
	if now < s.lastVerb { // a verb is on its way there
		piece = now / 4
	}
	next := min(s.horizonLocked(), now+max(minNap, piece))
	if first, ok := s.agenda.First(); ok {
		next = min(next, first.At)
	}
	return next
}

func (s *Scheduler) horizonLocked() time.Duration {
	return min(s.lastVerb+horizon, Limit+2*horizon)
}

// quiesce returns once every other goroutine in the bubble is durably blocked.
func (s *Scheduler) quiesce() {
	defer func() {
		if recover() != nil { // only a second Wait makes Wait panic
			s.FailAt(s.runSite.Frame(), "%s", waitAdvice)
			time.Sleep(time.Nanosecond) // lets the other Wait return
			s.quiesce()
		}
	}()
	synctest.Wait()
	s.completed.Release()
}

// releaseNext releases the next event, if one is due. Self is the caller, if it stands in.
//
//go:norace
func (s *Scheduler) releaseNext(self *waiter) step {
	if s.expired.Load() {
		return stepStuck
	}
	s.lock()
	defer s.unlock()
	now := s.Elapsed()
	first, due := s.agenda.First()
	due = due && first.At <= now
	if w := s.readyLocked(); w != nil && (!due || w.order < first.Order) {
		*w.line = (*w.line)[:len(*w.line)-1]
		return s.releaseLocked(w, self, now)
	}
	if !due {
		if now >= s.horizonLocked() {
			return stepStuck
		}
		return stepGoOn
	}
	if first.Value.waiter == nil && s.ExploresSchedules() {
		s.releaseDueLocked(now, true)
		return stepGoOn
	}
	s.agenda.Remove(first.Entry)
	switch e := first.Value; {
	case e.waiter != nil:
		return s.releaseLocked(e.waiter, self, now)
	case e.timer != nil:
		e.timer.fireLocked()
	default:
		s.startLocked(e.task)
	}
	return stepGoOn
}

// releaseDueLocked releases the timers at the head of the agenda that are due by
// now, and if includeTasks is set the tasks too. Each gets a goroutine, so that
// the engine chooses their order and how they interleave.
func (s *Scheduler) releaseDueLocked(now time.Duration, includeTasks bool) {
	for {
		first, ok := s.agenda.First()
		if !ok || first.At > now {
			return
		}
		switch e := first.Value; {
		case e.timer != nil:
			e.timer.fireConcurrentlyLocked()
		case e.task != nil && includeTasks:
			s.startLocked(e.task)
		default:
			return
		}
		s.agenda.Remove(first.Entry)
	}
}

// releaseLocked lets w go on. The supervisor then leaves its post vacant for w's
// next verb if it can, and must leave it if it is w.
//
//go:norace
func (s *Scheduler) releaseLocked(w, self *waiter, now time.Duration) step {
	next := s.nextLookLocked(now)
	if w != self {
		w.outcome <- true
		if self != nil || next <= now {
			return stepGoOn
		}
	}
	if next <= now {
		go s.supervise()
	} else {
		s.supervised, s.wakeAt = false, next
		s.recall.Reset(next - now)
	}
	return stepResigned
}

// giveUp fails a stuck test, and releases the coordinator and every verb so
// that teardown goes on. It returns false if that cannot help any more.
//
//go:norace
func (s *Scheduler) giveUp() bool {
	s.reportStuck(s.expired.Swap(false))
	s.lock()
	defer s.unlock()
	s.stuck++
	s.lastVerb = s.Elapsed()
	waiters := slices.Concat(s.drainers, s.closer)
	s.drainers, s.closer = nil, nil
	for _, item := range s.agenda.Sorted() {
		if w := item.Value.waiter; w != nil {
			s.agenda.Remove(item.Entry)
			waiters = append(waiters, w)
		}
	}
	for _, w := range waiters {
		w.outcome <- false
	}
	if s.joining == nil {
		// With nobody to release, the coordinator is itself stuck, in a cleanup
		// that was registered on the embedded testing.T.
		return len(waiters) > 0
	}
	s.joining <- false
	s.joining = nil
	return true
}
