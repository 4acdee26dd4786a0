package detent_test

import (
	"context"
	"io"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/failtest"
)

// failing pins the output of a body, and shows that its cleanups still run.
func failing(t *testing.T, body func(t *detent.T)) {
	t.Helper()
	t.Parallel()
	failtest.Golden(t, func(t *testing.T) {
		detent.Run(t, func(t *detent.T) { // @run
			t.Cleanup(func() { t.Log("cleanup ran") })
			body(t) // @body
		})
	})
}

func wantOutput(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("the output lacks %q:\n%s", part, output)
		}
	}
}

func TestLeak(t *testing.T) {
	failing(t, func(*detent.T) {
		results := make(chan int)
		for i := range 3 {
			go func() { // @go
				results <- i // @send
			}()
		}
		<-results
		go time.Sleep(time.Hour) // @sleeper
	})
}

func TestDeadlock(t *testing.T) {
	failing(t, func(t *detent.T) {
		var wg sync.WaitGroup
		wg.Add(1)
		t.Go(func(context.Context) { // @go
			<-make(chan int) // @receive
			wg.Done()
		})
		t.Advance(1500 * ms)
		wg.Wait() // @wait
	})
}

func TestStuckInTheStandardLibrary(t *testing.T) {
	failing(t, func(*detent.T) {
		r, _ := io.Pipe()
		var wg sync.WaitGroup
		wg.Go(func() { select {} }) // @worker
		_, _ = r.Read(nil)          // @read
	})
}

func TestStuckTask(t *testing.T) {
	failing(t, func(t *detent.T) {
		t.Go(func(context.Context) {})   // finished, so not listed
		t.Go(func(ctx context.Context) { // @go
			<-ctx.Done() // @wait
		})
	})
}

func TestStuckDrain(t *testing.T) {
	failing(t, func(t *detent.T) {
		defer func() { t.Log("deferred call ran") }()
		t.Go(func(context.Context) { // @go
			for {
				time.Sleep(1000 * time.Hour) // @sleep
			}
		})
		t.Drain() // @drain
		t.Log("unreachable")
	})
}

func TestEndlessLoopHitsTheTimeout(t *testing.T) {
	loop := func(ctx context.Context) {
		for ctx.Err() == nil {
			time.Sleep(ms) // @sleep
		}
	}
	for waitsIn, body := range map[string]func(*detent.T){
		"time.Sleep": func(t *detent.T) { loop(t.Context()) },
		"detent.T.Advance": func(t *detent.T) {
			t.Background(loop)
			t.Advance(100_000 * time.Hour)
		},
	} {
		t.Run(waitsIn, func(t *testing.T) {
			t.Parallel()
			output, status := failtest.Output(t, func(t *testing.T) {
				detent.Run(t, func(t *detent.T) {
					t.Cleanup(func() { t.Log("cleanup ran") })
					body(t)
				}, detent.Timeout(100*ms))
			})
			if status != 1 {
				t.Errorf("exit status %d, want 1", status)
			}
			wantOutput(t, output, "detent: the test body is stuck: not done after 100ms of real time",
				"the test body waits in "+waitsIn, "failure_test.go:@sleep in", "The virtual clock had reached ", "cleanup ran")
		})
	}
}

func TestBackgroundTaskIgnoresCancellation(t *testing.T) {
	failing(t, func(t *detent.T) {
		t.Background(func(context.Context) { // @go
			select {} // @wait
		})
	})
}

func TestStuckCleanup(t *testing.T) {
	failing(t, func(t *detent.T) {
		t.Cleanup(func() { // @cleanup
			var never chan int
			never <- 1 // @send
		})
	})
}

func TestStuckCleanupOfTheEmbeddedT(t *testing.T) {
	failing(t, func(t *detent.T) {
		t.T.Cleanup(func() {
			select {} // @wait
		})
	})
}

func TestTaskPanicCancelsTheTest(t *testing.T) {
	failing(t, func(t *detent.T) {
		t.Go(func(context.Context) { // @go
			time.Sleep(time.Hour)
			panic("boom") // @panic
		})
		<-t.Context().Done()
		t.Log("the body was cancelled at", t.Elapsed())
	})
}

func TestFatalCancelsEndlessTasks(t *testing.T) {
	failing(t, func(t *detent.T) {
		t.Go(func(ctx context.Context) {
			<-ctx.Done()
			t.Log("the task was cancelled at", t.Elapsed())
		})
		t.T.Cleanup(t.Settle)
		t.Fatal("stop") // @fatal
	})
}

func TestErrorsAccumulate(t *testing.T) {
	failing(t, func(t *detent.T) {
		t.Background(func(context.Context) { panic("while running") }) // @first
		t.Background(func(ctx context.Context) {                       // @second
			<-ctx.Done()
			time.Sleep(time.Second)
			panic("while unwinding") // @unwinding
		})
		t.Cleanup(func() { panic("in a cleanup") }) // @cleanup
		t.Settle()
		t.Log("the body goes on:", t.Context().Err())
		panic("in the body") // @panic
	})
}

func TestMisuse(t *testing.T) {
	for name, body := range map[string]func(t *detent.T){
		"negative": func(t *detent.T) { t.Advance(-ms) },                 // @negative
		"before":   func(t *detent.T) { t.AdvanceBefore(-ms) },           // @before
		"past":     func(t *detent.T) { time.Sleep(ms); t.AdvanceTo(0) }, // @past
		"overflow": func(t *detent.T) { t.Advance(math.MaxInt64) },       // @overflow
		"subtest":  func(t *detent.T) { t.Run("case", nil) },             // @subtest
		"parallel": func(t *detent.T) { t.Parallel() },                   // @parallel
		"nested":   func(t *detent.T) { detent.Run(t.T, nil) },           // @nested
		"sleep":    func(*detent.T) { time.Sleep(math.MaxInt64) },        // @forever
		"threshold": func(t *detent.T) {
			t.Threshold(time.Second, func() bool { time.Sleep(ms); return false }) // @waits
		},
		"goexit": func(*detent.T) { runtime.Goexit() },
	} {
		t.Run(name, func(t *testing.T) { failing(t, body) })
	}
}

func TestSynctestWaitIsRefused(t *testing.T) {
	t.Parallel()
	output, status := failtest.Output(t, func(t *testing.T) {
		detent.Run(t, func(t *detent.T) {
			t.Go(func(context.Context) {})
			//detent:ignore wait this is the misuse under test
			synctest.Wait()
		})
	})
	if status != 1 {
		t.Errorf("exit status %d, want 1", status)
	}
	wantOutput(t, output, "Call t.Settle instead.")
}

func TestVerbAfterTheTest(t *testing.T) {
	t.Parallel()
	failtest.Golden(t, func(t *testing.T) {
		var old *detent.T
		detent.Run(t, func(t *detent.T) { old = t })
		t.Run("in another Run", func(t *testing.T) {
			detent.Run(t, func(*detent.T) {
				//detent:ignore mixed this is the misuse under test
				old.Advance(ms) // @other
			})
		})
		old.Settle() // @after
	})
}

func TestVerbFromTheWrongPlace(t *testing.T) {
	t.Parallel()
	failtest.Golden(t, func(t *testing.T) {
		share, done := make(chan *detent.T), make(chan bool)
		go func() {
			defer close(done)
			first := <-share
			t.Run("second", func(t *testing.T) {
				detent.Run(t, func(*detent.T) {
					first.Drain() // @bubble
				})
			})
			t.Run("third", func(t *testing.T) {
				detent.Run(t, func(t *detent.T) {
					for range 1 << 16 { // from here on, the caller is checked in another way
						t.Elapsed()
					}
					first.Dispatcher().Go(func() {}) // @dispatcher
				})
			})
			first.Settle() // @outside
		}()
		detent.Run(t, func(t *detent.T) {
			t.Settle()
			share <- t
			<-done
		})
	})
}

func TestVerbFromAPlainBubble(t *testing.T) {
	t.Parallel()
	output, _ := failtest.Output(t, func(t *testing.T) {
		share := make(chan *detent.T)
		go func() {
			first := <-share
			synctest.Test(t, func(*testing.T) {
				first.Settle() // @plain
			})
		}()
		detent.Run(t, func(t *detent.T) {
			share <- t
			<-share
		})
	})
	wantOutput(t, output, "detent: t.Settle belongs to TestVerbFromAPlainBubble, but was called from another test's bubble",
		"failure_test.go:@plain")
}

func TestFrozenBubbleEndsTheProcess(t *testing.T) {
	t.Parallel()
	outside := make(chan int)
	output, status := failtest.Output(t, func(t *testing.T) {
		t.Cleanup(func() { t.Log("outer cleanup ran") })
		detent.Run(t, func(t *detent.T) {
			t.Log("logged before")
			go func() { // @go
				<-outside // @wait
			}()
			time.Sleep(time.Second)
		}, detent.Timeout(200*ms))
	})
	if status != 2 {
		t.Errorf("exit status %d, want 2", status)
	}
	wantOutput(t, output, "--- FAIL: TestFrozenBubbleEndsTheProcess", "logged before", "outer cleanup ran",
		"failure_test.go:@wait: detent: the bubble is frozen: not done after 200ms of real time",
		"the goroutine started at failure_test.go:@go waits to receive from a channel",
		"the test body waits in time.Sleep")
}

func TestLeaksOfOtherTestsAreNotBlamed(t *testing.T) {
	t.Parallel()
	failtest.Golden(t, func(t *testing.T) {
		for _, leaks := range []bool{true, false, true} {
			t.Run("", func(t *testing.T) {
				detent.Run(t, func(*detent.T) {
					if leaks {
						go func() { select {} }() // @go
					}
				})
			})
		}
	})
}
