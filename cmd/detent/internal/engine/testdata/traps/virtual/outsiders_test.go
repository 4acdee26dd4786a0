package virtual

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	ticks   atomic.Int64
	batch   []chan struct{}
	batchMu sync.Mutex
	// toucher is a child's input. It makes each file that is named there, soon.
	toucher io.Writer
)

func startOutsiders() {
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			ticks.Add(1)
		}
	}()
	go func() {
		for {
			time.Sleep(20 * time.Millisecond)
			batchMu.Lock()
			for _, done := range batch {
				close(done)
			}
			batch = nil
			batchMu.Unlock()
		}
	}()
	child := exec.Command("sh", "-c", `while read -r f; do sleep 0.05; : >"$f"; done`)
	toucher, _ = child.StdinPipe()
	if err := child.Start(); err != nil {
		log.Fatal(err)
	}
}

func poll(t *testing.T, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 10*time.Second {
			t.Fatal("timed out")
		}
	}
}

func pollFor(t *testing.T, file string) {
	t.Helper()
	poll(t, func() bool {
		_, err := os.Stat(file)
		return err == nil
	})
}

func TestEscapePollerSharesAnAtomic(t *testing.T) {
	first := ticks.Load()
	poll(t, func() bool { return ticks.Load() > first })
}

func TestEscapePollerSharesALock(t *testing.T) {
	done := make(chan struct{})
	batchMu.Lock()
	batch = append(batch, done)
	batchMu.Unlock()
	await(t, done)
}

func TestEscapeChildFromTestMain(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	fmt.Fprintln(toucher, file)
	pollFor(t, file)
}

func TestEscapeChildLeavesADaemon(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := exec.Command("sh", "-c", `(sleep 0.05; : >"$0") &`, file).Run(); err != nil {
		t.Fatal(err)
	}
	pollFor(t, file)
}

// stepsUntil counts steps of a real millisecond each. If turns and time went by
// steps alone, it would take over 4,096.
func stepsUntil(t *testing.T, done func() bool) {
	t.Helper()
	realNow := func() int64 {
		var now syscall.Timeval
		syscall.Gettimeofday(&now)
		return now.Nano()
	}
	for steps := 0; !done(); steps++ {
		for end := realNow() + 1e6; realNow() < end; {
		}
		if steps > 4000 {
			t.Fatal("the loop never ended")
		}
	}
}

func TestSlowStepsSeeATimeout(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	stepsUntil(t, func() bool { return ctx.Err() != nil })
}

func TestSlowStepsSeeATimersChannel(t *testing.T) {
	timeout := time.After(10 * time.Millisecond)
	stepsUntil(t, func() bool {
		select {
		case <-timeout:
			return true
		default:
			return false
		}
	})
}

func TestSlowStepsLetOthersRun(t *testing.T) {
	var stop atomic.Bool
	go stop.Store(true)
	stepsUntil(t, stop.Load)
}
