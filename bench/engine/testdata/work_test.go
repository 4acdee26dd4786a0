// Each test prints the processor time of one operation, in nanoseconds.
package work

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func measure(n int, op func(i int)) {
	start := processorTime()
	for i := range n {
		op(i)
	}
	fmt.Printf("%.2f\n", float64(processorTime()-start)/float64(n))
}

// TestSwitch has $G goroutines take turns at a channel, and leaves out their start and end.
func TestSwitch(t *testing.T) {
	goroutines, _ := strconv.Atoi(os.Getenv("G"))
	synctest.Test(t, func(*testing.T) {
		turn := make(chan int)
		for range goroutines {
			go func() {
				for range turn {
				}
			}()
		}
		synctest.Wait()
		measure(1_000_000, func(i int) { turn <- i })
		close(turn)
	})
}

func TestJSON(*testing.T) {
	type order struct {
		ID    int
		Items map[string]int
		Notes []string
	}
	measure(100_000, func(i int) {
		text, _ := json.Marshal(order{i, map[string]int{"a": 1, "b": 2, "c": 3}, []string{"x", "y"}})
		_ = json.Unmarshal(text, new(order))
	})
}

func TestHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	defer server.Close()
	measure(10_000, func(int) {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	})
}

func TestPipeline(*testing.T) {
	in, out := make(chan int), make(chan int)
	go func() {
		for i := range in {
			out <- i
		}
	}()
	measure(1_000_000, func(i int) { in <- i; <-out })
}

func TestLockedMap(*testing.T) {
	var mu sync.Mutex
	counts := map[int]int{}
	measure(10_000_000, func(i int) { mu.Lock(); counts[i%1000]++; mu.Unlock() })
}

func TestBareMutex(*testing.T) {
	var mu sync.Mutex
	measure(20_000_000, func(int) { mu.Lock(); mu.Unlock() })
}

func TestBareAtomic(*testing.T) {
	var n atomic.Int64
	measure(40_000_000, func(int) { n.Add(1) })
}
