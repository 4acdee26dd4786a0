// Ordinary tests that virtual mode must pass. Those named TestQuick would take
// hours on real time. Those named TestEscape depend on the outside, and would
// time out at once if the clock jumped.
package virtual

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

type job struct {
	do   func()
	done chan struct{}
}

var (
	outsideJobs = make(chan job, 1)
	startedAt   = time.Now()
	// What the tests leave for TestMain to stop.
	stopLeftover, leftoverStopped chan struct{}
)

func serve(jobs chan job) {
	for j := range jobs {
		j.do()
		close(j.done)
	}
}

func TestMain(m *testing.M) {
	go serve(outsideJobs)
	startOutsiders()
	code := m.Run()
	if stopLeftover != nil {
		close(stopLeftover)
		<-leftoverStopped
	}
	os.Exit(code)
}

func await[T any](t *testing.T, c <-chan T) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(time.Minute):
		t.Fatal("timed out")
	}
}

func outside(t *testing.T, f func()) {
	t.Helper()
	done := make(chan struct{})
	outsideJobs <- job{f, done}
	await(t, done)
}

func TestQuickSubtestsInParallel(t *testing.T) {
	start := time.Now()
	t.Cleanup(func() {
		if got := time.Since(start); got < time.Hour || got > time.Hour+time.Second {
			t.Errorf("three parallel hours took %v", got)
		}
	})
	for range 3 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			time.Sleep(time.Hour)
		})
	}
}

func TestQuickClockIsLikeARealOne(t *testing.T) {
	a, b := time.Now(), time.Now()
	if d := b.Sub(a); d <= 0 || d > time.Microsecond {
		t.Errorf("two readings differ by %v", d)
	}
	if !strings.Contains(a.String(), " m=+") {
		t.Errorf("%v has no monotonic reading", a)
	}
	if ahead := a.Round(0).Sub(startedAt.Round(0)); ahead <= 0 {
		t.Errorf("the clock starts %v after the process", ahead)
	}
	if deadline, ok := t.Deadline(); ok && !deadline.After(b) {
		t.Errorf("the deadline %v has passed", deadline)
	}
}

func TestQuickDumpIsLikeARealOne(t *testing.T) {
	buf := make([]byte, 1<<10)
	if header, _, _ := strings.Cut(string(buf[:runtime.Stack(buf, false)]), "\n"); !strings.HasSuffix(header, " [running]:") {
		t.Errorf("the dump starts %q", header)
	}
}

var lazyJobs = sync.OnceValue(func() chan job {
	jobs := make(chan job)
	go serve(jobs)
	return jobs
})

func useLazyWorker(*testing.T) {
	done := make(chan struct{})
	lazyJobs() <- job{func() { time.Sleep(time.Hour) }, done}
	<-done
}

func TestQuickLazyWorkerStarts(t *testing.T) { useLazyWorker(t) }
func TestQuickLazyWorkerGoesOn(t *testing.T) { useLazyWorker(t) }

func TestQuickLeftoverOutlivesTheTests(*testing.T) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	stopLeftover, leftoverStopped = stop, stopped
	go func() {
		<-stop
		time.Sleep(time.Millisecond)
		close(stopped)
	}()
}

func TestQuickPollingLoopsEnd(t *testing.T) {
	for start := time.Now(); time.Since(start) < 20*time.Millisecond; {
	}
	var fired atomic.Bool
	time.AfterFunc(time.Millisecond, func() { fired.Store(true) })
	for !fired.Load() {
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	for ctx.Err() == nil {
		runtime.Gosched()
	}
}

func TestQuickLockIsNotStarved(*testing.T) {
	var mu sync.Mutex
	var stop atomic.Bool
	go func() {
		for !stop.Load() {
			mu.Lock()
			time.Sleep(time.Minute)
			mu.Unlock()
		}
	}()
	time.Sleep(time.Second)
	mu.Lock()
	defer mu.Unlock()
	stop.Store(true)
}

func TestQuickReadersAndWritersSleep(*testing.T) {
	var rw sync.RWMutex
	var wg sync.WaitGroup
	for i := range 12 {
		l := rw.RLocker()
		if i%3 == 0 {
			l = &rw
		}
		wg.Go(func() {
			l.Lock()
			defer l.Unlock()
			time.Sleep(time.Hour)
		})
	}
	wg.Wait()
}

func TestQuickOwnBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if year := time.Now().Year(); year != 2000 {
			t.Errorf("the bubble starts in %d", year)
		}
		go time.Sleep(time.Hour)
		synctest.Wait()
		time.Sleep(2 * time.Hour)
	})
	time.Sleep(time.Hour)
}

func TestEscapeWorkerFromTestMain(t *testing.T) {
	outside(t, func() { time.Sleep(20 * time.Millisecond) })
}

func TestEscapeTimersCrossTheEdge(t *testing.T) {
	inner := time.NewTimer(time.Hour)
	var outer *time.Timer
	outside(t, func() {
		inner.Reset(time.Millisecond)
		<-inner.C
		inner.Reset(time.Hour)
		inner.Stop()
		outer = time.NewTimer(time.Hour)
	})
	outer.Reset(time.Millisecond)
	await(t, outer.C)
}

func TestEscapeWaitGroupAndCondCrossTheEdge(t *testing.T) {
	var wg sync.WaitGroup
	cond, signalled := sync.NewCond(new(sync.Mutex)), false
	wg.Add(1)
	outsideJobs <- job{func() {
		cond.L.Lock()
		signalled = true
		cond.L.Unlock()
		cond.Signal()
		wg.Done()
	}, make(chan struct{})}
	cond.L.Lock()
	for !signalled {
		cond.Wait()
	}
	cond.L.Unlock()
	wg.Wait()
}

func TestEscapeChildProcess(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := exec.CommandContext(ctx, "sleep", "0.05").Run(); err != nil {
		t.Fatal(err)
	}
	time.Sleep(time.Hour) // the child has gone, so the clock is free again
}

func TestEscapeChildProcessTimesOut(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if exec.CommandContext(ctx, "sleep", "3600").Run() == nil {
		t.Fatal("the child was not killed")
	}
}

func TestEscapeSignal(t *testing.T) {
	c := make(chan os.Signal, 1)
	signal.Notify(c, syscall.SIGUSR1)
	defer signal.Stop(c)
	if err := syscall.Kill(os.Getpid(), syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	await(t, c)
}

func TestEscapeSignalFromProcess(t *testing.T) {
	ctx, stop := signal.NotifyContext(t.Context(), syscall.SIGUSR1)
	defer stop()
	self, _ := os.FindProcess(os.Getpid())
	if err := self.Signal(syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	await(t, ctx.Done())
}

func TestEscapeSignalFromChild(t *testing.T) {
	c := make(chan os.Signal, 1)
	signal.Notify(c, syscall.SIGUSR1)
	defer signal.Stop(c)
	for _, script := range []string{"kill -USR1 $PPID", "(sleep 0.02; kill -USR1 $PPID) &"} {
		if err := exec.Command("sh", "-c", script).Run(); err != nil {
			t.Fatal(err)
		}
		await(t, c)
	}
}

func TestSignalHandlerWithoutSignal(t *testing.T) {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	select {
	case <-ctx.Done():
		t.Fatal(context.Cause(ctx))
	case <-time.After(time.Hour):
	}
}

func TestSignalHandlerInOwnBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, stop := signal.NotifyContext(t.Context(), syscall.SIGUSR2)
		defer stop()
		time.Sleep(time.Hour)
	})
}

func TestEscapeFinalizer(t *testing.T) {
	collected := make(chan struct{})
	runtime.AddCleanup(new([64]byte), func(c chan struct{}) { close(c) }, collected)
	runtime.GC()
	await(t, collected)
}
