// Package testproc runs one test process and turns its output into events. It
// is the only part of detent that starts one.
//
// It reports what it saw and judges nothing: a test that the process never
// finished has no verdict event, and is named in the [Exit].
package testproc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/procgroup"
)

// Grace periods.
const (
	dumpGrace      = 5 * time.Second        // to print a goroutine dump
	interruptGrace = 2 * time.Second        // to clean up after an interrupt
	leakGrace      = 250 * time.Millisecond // for children to close the output
)

// A Spec describes a test process.
type Spec struct {
	Binary *build.Binary
	// Args are the binary's own flags, such as -test.count=2.
	Args []string
	// Order, if not nil, lists the top-level tests to run, in order, repeats
	// allowed. It needs a binary that is Orderable.
	Order []string
	// Env holds KEY=value additions to BaseEnv and to the binary's own.
	Env []string
	// BaseEnv is the environment to start from; nil means this process's.
	BaseEnv []string
	// Dir is the working directory; "" means the package's, as under go test.
	Dir string
	// Launcher goes before the binary on the command line, instead of its own.
	Launcher []string
	// PrivateNetwork gives the process a loopback of its own and nothing else. Linux only.
	PrivateNetwork bool
	// AsUser, if not nil, is the user ID that the process sees as its own and as
	// the owner of this user's files. Only 0 has privileges over them. Linux only.
	AsUser *int
	// Quiet runs the binary without frames, so that its only events are output.
	Quiet bool
	// ExtraFiles are open in the process from descriptor 3 on. Not on Windows.
	ExtraFiles []*os.File

	// TimeoutEach stops the process when one top-level test has been running
	// for that long; Timeout when the process has run for that long. Both ask
	// for a goroutine dump first. Zero is no limit.
	TimeoutEach, Timeout time.Duration
	// Suites lists the top-level tests for which TimeoutEach starts again with each subtest.
	Suites []string

	// Raw, if not nil, gets a copy of the output as it was written.
	Raw io.Writer
}

// An Exit says how a process ended.
type Exit struct {
	Code   int    // the exit status, or -1 after a signal
	Status string // in words: "exit status 2", "signal: killed"
	// Verdict is the binary's own result, Pass or Fail. It is empty if the process
	// ended early, TestMain did not call m.Run, or os.Stdout was replaced or closed.
	Verdict Action
	// Plain is set if the process changed its flag test.v, so that its errors
	// were not marked. Terse is also set if it reported only the tests that failed.
	Plain, Terse bool

	// Unfinished lists the tests and subtests that started and did not end,
	// oldest first, without inner tests. Running lists those that were executing.
	Unfinished, Running []Instance

	// TimedOut is set if TimeoutEach or Timeout stopped the process. In the
	// first case TimedOutTest is the test or subtest that was running.
	TimedOut     bool
	TimedOutTest Instance
	// Killed is set if the caller stopped the process, and Quit too if it did so with [ErrQuit].
	Killed, Quit bool
	// Leaked is set if a child process still held the output after the process
	// had ended. Children lists those that were killed, where the system can tell.
	Leaked   bool
	Children []Child

	Started time.Time
	Elapsed time.Duration
}

// A Child is a process that outlived the test process.
type Child struct {
	PID     int
	Command string
	Started time.Time // to about a hundredth of a second
}

// Passed reports whether the process ran to its end and all its tests passed.
func (e *Exit) Passed() bool { return e.Code == 0 && e.Verdict == Pass && len(e.Unfinished) == 0 }

// A Process is a test process that has been started.
type Process struct {
	spec       Spec
	cmd        *exec.Cmd
	group      procgroup.Group
	output     *os.File
	orderFile  string
	executable *build.Executable
	done       chan struct{}

	mu     sync.Mutex // guards what follows, and orders calls to emit
	parser parser
	exit   Exit
}

// Launch starts a process, which ends at the latest when ctx does. It calls
// emit for each event, one call at a time, until Wait returns. The process
// stalls while emit does. Whatever children it leaves behind are killed.
func Launch(ctx context.Context, spec Spec, emit func(Event)) (*Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	p := &Process{spec: spec, done: make(chan struct{})}
	p.parser = parser{pkg: spec.Binary.ImportPath, emit: emit, tracker: tracker{suites: spec.Suites}}
	if !spec.Quiet {
		p.parser.tests = spec.Binary.Tests
	}
	if err := p.start(ctx); err != nil {
		p.group.Close()
		p.removeFiles()
		return nil, fmt.Errorf("starting the tests of %s: %w", spec.Binary.ImportPath, err)
	}
	go p.supervise(ctx)
	return p, nil
}

// PID returns the system's number for the process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Freeze keeps the process from running for d. It does nothing on Windows.
func (p *Process) Freeze(d time.Duration) { freeze(p.cmd.Process, d) }

// Wait returns once the process has ended and its last event has been emitted.
func (p *Process) Wait() *Exit {
	<-p.done
	return &p.exit
}

func (p *Process) start(ctx context.Context) (err error) {
	spec, b := p.spec, p.spec.Binary
	if p.executable, err = b.NewExecutable(ctx, len(spec.Launcher)+len(b.Launcher) > 0); err != nil {
		return err
	}
	launcher := spec.Launcher
	if launcher == nil {
		launcher = b.Launcher
	}
	// A later -test.v would turn the frames off, and verdicts would be lost.
	args := slices.DeleteFunc(slices.Clone(spec.Args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "-test.v" || name == "--test.v"
	})
	argv := slices.Concat(launcher, []string{p.executable.Path, "-test.paniconexit0", "-test.v=test2json"}, args)
	if spec.Quiet {
		argv = slices.Delete(argv, len(launcher)+2, len(launcher)+3)
	}
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // supervise ends the whole group
	cmd.Dir = cmp.Or(spec.Dir, b.Dir)
	cmd.ExtraFiles = spec.ExtraFiles

	base := spec.BaseEnv
	if base == nil {
		base = os.Environ()
	}
	cmd.Env = slices.Concat(base, b.Env, []string{"PWD=" + cmd.Dir}, spec.Env)
	if spec.Order != nil {
		if err := p.writeOrderFile(); err != nil {
			return err
		}
		cmd.Env = append(cmd.Env, build.OrderVariable+"="+p.orderFile)
	}
	p.group = procgroup.Join(cmd)
	setParentDeathSignal(cmd.SysProcAttr)
	if spec.AsUser != nil {
		if err := setUser(cmd, *spec.AsUser); err != nil {
			return err
		}
	}
	if spec.PrivateNetwork {
		if err := setPrivateNetwork(cmd); err != nil {
			return err
		}
	}

	// One pipe for both streams keeps a panic in order with the frames.
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer w.Close()
	cmd.Stdout, cmd.Stderr = w, w
	p.exit.Started = time.Now()
	if err := cmd.Start(); err != nil {
		_ = r.Close()
		if spec.PrivateNetwork {
			return fmt.Errorf("%w; a private network needs a system that allows namespaces", err)
		}
		return err
	}
	p.cmd, p.output = cmd, detachFromPoller(r)
	return nil
}

func (p *Process) writeOrderFile() error {
	if !p.spec.Binary.Orderable {
		return errors.New("the order of its tests cannot be chosen: it is in the module cache, or was given as a list of files")
	}
	f, err := os.CreateTemp("", "detent-order")
	if err != nil {
		return err
	}
	p.orderFile = f.Name()
	_, err = f.WriteString(strings.Join(p.spec.Order, "\n"))
	return errors.Join(err, f.Close())
}

func (p *Process) removeFiles() {
	if p.executable != nil {
		p.executable.Remove()
	}
	if p.orderFile != "" {
		_ = os.Remove(p.orderFile)
	}
}

// supervise waits for the process to end, and fills in the Exit.
func (p *Process) supervise(ctx context.Context) {
	defer close(p.done)
	defer p.removeFiles()
	defer p.group.Close()
	exited := make(chan struct{})
	out := p.startReading(exited)
	go func() {
		_ = p.cmd.Wait()
		close(exited)
	}()
	p.watch(ctx, exited)

	e, state := &p.exit, p.cmd.ProcessState
	e.Elapsed = time.Since(e.Started)
	e.Code, e.Status = state.ExitCode(), state.String()
	if !out.waitForEOF(leakGrace) {
		e.Leaked, e.Children = true, listGroupMembers(p.group.IDs(p.cmd.Process))
	}
	p.group.Kill(p.cmd.Process)
	if e.Leaked && !out.waitForEOF(leakGrace) {
		out.stopDelivery() // the child has left the group
	}
	_ = p.output.Close()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.parser.close(e)
}

// watch enforces ctx and the time limits until the process exits.
func (p *Process) watch(ctx context.Context, exited <-chan struct{}) {
	var tick, deadline, killDeadline <-chan time.Time
	if limit := p.spec.TimeoutEach; limit > 0 {
		tick = time.Tick(min(max(limit/20, time.Millisecond), 100*time.Millisecond))
	}
	if p.spec.Timeout > 0 {
		deadline = time.After(p.spec.Timeout)
	}
	stopForTimeout := func() {
		p.exit.TimedOut = true
		tick, deadline, killDeadline = nil, nil, time.After(dumpGrace)
		requestDump(p.cmd.Process)
	}
	for cancelled := ctx.Done(); ; {
		select {
		case <-exited:
			return
		case <-cancelled:
			p.exit.Killed = true
			cancelled, tick, deadline = nil, nil, nil
			switch cause := context.Cause(ctx); {
			case errors.Is(cause, ErrQuit):
				p.exit.Quit = true
				requestDump(p.cmd.Process)
				killDeadline = time.After(dumpGrace)
			case errors.Is(cause, ErrInterrupted):
				p.mu.Lock()
				p.parser.flushPending()
				p.parser.interrupted = true
				p.mu.Unlock()
				p.group.Interrupt(p.cmd.Process)
				killDeadline = time.After(interruptGrace)
			default:
				p.group.Kill(p.cmd.Process)
			}
		case <-killDeadline:
			p.group.Kill(p.cmd.Process)
		case <-deadline:
			stopForTimeout()
		case <-tick:
			p.mu.Lock()
			p.parser.flushPlainVerdicts("")
			if test := p.parser.tracker.accumulateRunTime(time.Now(), p.spec.TimeoutEach); test != nil {
				p.exit.TimedOutTest = test.Instance
				p.parser.flushPending()
				p.parser.current = test // the dump is its output
				stopForTimeout()
			}
			p.mu.Unlock()
		}
	}
}

// ErrInterrupted, as the cause of a context's end, has processes sent an
// interrupt and given a moment to clean up before they are killed.
var ErrInterrupted = errors.New("interrupted")

// ErrQuit is an [ErrInterrupted] that has processes dump their goroutines and exit.
var ErrQuit = fmt.Errorf("%w by SIGQUIT", ErrInterrupted)
