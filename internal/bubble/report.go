package bubble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/detent/detent/internal/agenda"
	"github.com/detent/detent/internal/race"
	"github.com/detent/detent/internal/stacks"
)

const (
	maxFrames = 6  // of one goroutine in a report
	maxListed = 20 // goroutines or timers in a report

	waitAdvice = "detent: synctest.Wait was called inside detent.Run, whose scheduler needs it for itself\n" +
		"Call t.Settle instead."
)

// FailAt fails the test with a message that points at a place other than the caller.
func (s *Scheduler) FailAt(at stacks.Frame, format string, args ...any) {
	failAt(s.t, at, fmt.Sprintf(format, args...))
}

// LogAt is FailAt without the failure.
func (s *Scheduler) LogAt(at stacks.Frame, message string) { logAt(s.t, at, message) }

func failAt(t *testing.T, at stacks.Frame, message string) {
	logAt(t, at, message)
	t.Fail()
}

func logAt(t *testing.T, at stacks.Frame, message string) {
	message = strings.ReplaceAll(strings.TrimSuffix(message, "\n"), "\n", "\n    ")
	_, _ = fmt.Fprintf(t.Output(), "%v: %s\n", at, message) // a test's output cannot fail
}

// innermost returns the first of the frames that is not the standard library's.
func innermost(frames []stacks.Frame, fallback stacks.Frame) stacks.Frame {
	for _, f := range frames {
		if !f.Standard() {
			return f
		}
	}
	return fallback
}

func (k *task) String() string {
	switch k.kind {
	case kindBody:
		return "the test body"
	case kindCleanup:
		return fmt.Sprintf("the cleanup registered at %v", k.site)
	case kindBackground:
		return fmt.Sprintf("the background task started at %v", k.site)
	default:
		return fmt.Sprintf("the task started at %v", k.site)
	}
}

func (s *Scheduler) reportPanic(k *task, value any) {
	frames := stacks.User(stacks.Current())
	at := innermost(frames, k.site.Frame())
	switch m, misused := value.(misuse); {
	case misused:
		s.FailAt(at, "%s", m)
	case fmt.Sprint(value) == "wait already in progress":
		s.FailAt(at, "%s", waitAdvice)
	default:
		s.FailAt(at, "detent: at %v, %v panicked: %v\n%s", s.Elapsed(), k, value, trace(frames, len(frames)))
	}
}

func trace(frames []stacks.Frame, most int) string {
	var b strings.Builder
	for _, f := range frames[:min(most, len(frames))] {
		fmt.Fprintf(&b, "    %v in %s\n", f, f.Name())
	}
	return b.String()
}

// A suspect is a goroutine of the user's.
type suspect struct {
	stacks.Goroutine
	rank int    // in a report
	text string // who it is, what it waits on, and where
}

// survey returns the user's goroutines in the bubble, the likeliest culprit first.
func (s *Scheduler) survey() []suspect {
	goroutines := s.goroutines()
	s.lock()
	live := slices.Clone(s.tasks)
	s.unlock()
	tasks := make(map[string]*task, len(live))
	for _, k := range live {
		tasks[fmt.Sprintf("%p", k)] = k
	}

	var suspects []suspect
	for _, g := range goroutines {
		frames := stacks.User(g.Frames)
		who, rank := fmt.Sprintf("the goroutine started at %v", g.Creator), 2*int(kindForeground)+1
		isRun := func(f stacks.Frame) bool { return f.Function == runName }
		if i := slices.IndexFunc(g.Frames, isRun); i >= 0 {
			if k := tasks[strings.TrimSuffix(g.Frames[i].Args, "?")]; k != nil {
				who, rank = k.String(), 2*int(k.kind)
			}
		} else if strings.HasPrefix(g.Creator.Function, "testing") || g.Creator.InLibrary() {
			if len(frames) == 0 {
				continue // one of ours
			}
			if !g.Creator.InLibrary() {
				who, rank = "a cleanup", 2*int(kindCleanup)
			}
		} else if g.Creator.Function == "time.goFunc" {
			who = "a function started by time.AfterFunc"
		} else if g.Creator.Standard() {
			who = "a goroutine started by " + spoken(g.Creator)
		}
		suspects = append(suspects, suspect{g, rank, fmt.Sprintf("%s %s\n%s", who, activity(g), trace(frames, maxFrames))})
	}
	slices.SortFunc(suspects, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.text, b.text))
	})
	return suspects
}

// spoken names a function as its documentation does, such as "sync.WaitGroup.Go".
func spoken(f stacks.Frame) string {
	name := strings.NewReplacer("(*", "", ")", "", "simclock.", "").Replace(f.Name())
	name, _, _ = strings.Cut(name, ".func")
	return name
}

// activity says what a goroutine is doing, as the user would put it.
func activity(g stacks.Goroutine) string {
	if g.Busy() {
		return "is running"
	}
	// The library's call that the user made, or else the one that the library made for the user.
	i := slices.IndexFunc(g.Frames, func(f stacks.Frame) bool { return f.InLibrary() && !strings.Contains(f.Function, "/internal/") })
	if user := stacks.User(g.Frames); len(user) > 0 {
		i = slices.Index(g.Frames, user[0]) - 1
	}
	if i >= 0 && g.Frames[i].InLibrary() {
		return "waits in " + spoken(g.Frames[i])
	}
	state, isNil := strings.CutSuffix(g.State, " (nil chan)")
	channel := "a channel"
	if isNil {
		channel = "a nil channel"
	}
	switch state {
	case "chan receive":
		return "waits to receive from " + channel
	case "chan send":
		return "waits to send on " + channel
	case "select":
		return "waits in a select"
	case "select (no cases)":
		return "waits in an empty select"
	case "sleep":
		return "waits in time.Sleep"
	case "IO wait":
		return "waits for real I/O"
	case "syscall":
		return "waits in a system call"
	default:
		return "waits in " + state
	}
}

// report fails t with a list of goroutines, like ones folded together.
func (s *Scheduler) report(t *testing.T, headline string, suspects []suspect, advice string) {
	at := s.runSite.Frame()
	if len(suspects) > 0 {
		at = innermost(stacks.User(suspects[0].Frames), at)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "detent: %s\n", headline)
	for listed := 0; len(suspects) > 0; listed++ {
		if listed == maxListed {
			fmt.Fprintf(&b, "and %d more\n", len(suspects))
			break
		}
		text, like := suspects[0].text, 1
		for like < len(suspects) && suspects[like].text == text {
			like++
		}
		if like > 1 {
			text = strings.Replace(text, "\n", fmt.Sprintf(" (%d goroutines)\n", like), 1)
		}
		b.WriteString(text)
		suspects = suspects[like:]
	}
	failAt(t, at, b.String()+advice)
}

// unreported returns the suspects that no report has listed yet, and notes them.
func (s *Scheduler) unreported(suspects []suspect) []suspect {
	return slices.DeleteFunc(suspects, func(g suspect) bool {
		_, seen := s.reported.LoadOrStore(g.ID, true)
		return seen
	})
}

func (s *Scheduler) reportStuck(timedOut bool) {
	suspects := s.unreported(s.survey())
	s.lock()
	phase, since, again, inDrain := s.phase, s.lastVerb, s.stuck > 0, len(s.drainers) > 0
	s.unlock()
	if again && len(suspects) == 0 {
		return
	}
	var what, advice string
	switch phase {
	case phaseBody:
		what = "the test body is stuck"
		advice = "Nothing in the bubble ends that wait. Look for a send, close, cancel or Done that is missing."
		if inDrain {
			advice = "Drain waits for every foreground task. Start work that never ends with t.Background, or use t.Advance."
		} else if len(suspects) > 0 && suspects[0].State == "sleep" && !timedOut {
			advice = "End the loop or shorten the sleep. Only t.Advance takes the clock further."
		}
	case phaseForeground:
		what = "the test body has returned, but its foreground tasks have not"
		advice = "Stop them before the body returns. Start work that never ends with t.Background or t.BackgroundDispatcher."
	case phaseCleanup:
		what = "a cleanup is stuck"
		advice = "Cleanups run last added first, after t.Context() is cancelled."
	case phaseBackground:
		what = "tasks are still running after t.Context() was cancelled"
		advice = "A task must return once its context is done."
	}
	how := fmt.Sprintf("still waiting 10 virtual years after %v", since)
	if timedOut {
		how = fmt.Sprintf("not done after %v of real time", s.limit)
		advice += fmt.Sprintf("\nThe virtual clock had reached %v. If the test is only slow, raise detent.Timeout.", s.Elapsed())
	}
	s.report(s.t, what+": "+how, suspects, advice)
}

func (s *Scheduler) reportLeaks() {
	s.outer.Fail()
	suspects := s.unreported(s.survey())
	if len(suspects) == 0 && s.isAborted() {
		return
	}
	s.report(s.outer, Count(len(suspects), "goroutine")+" leaked past the end of the test", suspects,
		"Stop each one in the test or in a cleanup, or have it return when t.Context() is done.\n"+
			"To have the test wait for one, start it with t.Go.")
}

// reportLate covers a test that ended by itself just after its limit.
func (s *Scheduler) reportLate(atLimit []suspect) {
	s.lock()
	reported := s.stuck > 0
	s.unlock()
	if !reported {
		s.report(s.outer, fmt.Sprintf("the test ended, but not within %v of real time; at that moment:", s.limit),
			atLimit, "If the test is only slow, raise detent.Timeout.")
	}
}

func (s *Scheduler) reportFrozen(suspects []suspect) {
	// Those that hold the clock come first.
	slices.SortStableFunc(suspects, func(a, b suspect) int {
		switch {
		case a.Durable == b.Durable:
			return 0
		case b.Durable:
			return -1
		}
		return 1
	})
	s.report(s.outer, fmt.Sprintf("the bubble is frozen: not done after %v of real time", s.limit), suspects,
		"The clock moves, and queued tasks start, only while every goroutine is durably blocked.\n"+
			"One that runs, or waits for a mutex, for real I/O or for a channel from outside the bubble, is not.\n"+
			"Release locks before sleeping, and replace sockets with httptest.NewTestServer or net.Pipe. If the test is only slow, raise detent.Timeout.")
}

// logPendingTimers helps with a test that failed because it looked too early.
func (s *Scheduler) logPendingTimers() {
	var pending []agenda.Item[event]
	var engineTimers []string
	s.lock()
	if s.stuck == 0 {
		pending = s.agenda.Sorted()
		if engine, ok := any(s.t).(engineT); ok {
			s.recall.Stop() // neither is the user's
			if s.alarm != nil {
				s.alarm.Stop()
			}
			race.Enable() // the engine formats with package fmt, whose pool must synchronize
			engineTimers = engine.DetentPendingTimers()
			race.Disable()
			s.wakeLocked()
		}
	}
	s.unlock()
	var timers []string
	for _, item := range pending {
		if timer := item.Value.timer; timer != nil {
			timers = append(timers, fmt.Sprintf("due in %v, set at %v", item.At-s.Elapsed(), timer.Site))
		}
	}
	timers = append(timers, engineTimers...)
	if n := len(timers); n > 0 {
		logAt(s.t, s.runSite.Frame(), fmt.Sprintf("detent: the test ended at %v with %s pending:\n%s",
			s.Elapsed(), Count(n, "timer"), List(timers)))
	}
}

// Count returns "1 noun" or "n nouns".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List returns the lines indented, and cut short if there are many.
func List(lines []string) string {
	if n := len(lines); n > maxListed {
		lines = append(lines[:maxListed:maxListed], fmt.Sprintf("and %d more", n-maxListed))
	}
	return "    " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n    ")
}
