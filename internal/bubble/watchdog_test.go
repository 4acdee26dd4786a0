package bubble

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/detent/detent/internal/assert"
	"github.com/detent/detent/internal/failtest"
	"github.com/detent/detent/internal/stacks"
)

func TestEndingJustAfterTheLimitFails(t *testing.T) {
	output, status := failtest.Output(t, func(t *testing.T) {
		Run(t, stacks.Site{}, time.Millisecond, func(s *Scheduler) assert.Call {
			return assert.Func(func() {
				for !s.expired.Load() {
					runtime.Gosched()
				}
			})
		})
	})
	if status != 1 || !strings.Contains(output, "1ms of real time") {
		t.Errorf("exit status %d:\n%s", status, output)
	}
}
