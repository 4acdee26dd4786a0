package detent_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/internal/failtest"
)

func TestEventuallyWaitsOnRealTime(t *testing.T) {
	tries := 0
	detent.Eventually(t, func() bool { tries++; return tries == 3 })
	if tries != 3 {
		t.Errorf("%d tries, want 3", tries)
	}
}

func TestEventuallyLooksOnceMoreAfterAPause(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		detent.Eventually(t, func() error {
			if t.Elapsed() == 0 {
				time.Sleep(time.Minute)
				return errors.New("not yet")
			}
			return nil
		})
	})
}

func TestEventuallyGivesUp(t *testing.T) {
	failing(t, func(t *detent.T) {
		detent.Eventually(t, func() error { return errors.New("connection refused") }, detent.Timeout(time.Second)) // @eventually
	})
}

func TestUniqueDiffersWithinAProcess(t *testing.T) {
	seen := map[string]bool{}
	for range 2 {
		detent.Run(t, func(t *detent.T) {
			name := detent.Unique("user_")
			if seen[name] || !regexp.MustCompile(`^user_[a-z0-9]{14,}$`).MatchString(name) {
				t.Errorf("got %q after %v", name, seen)
			}
			seen[name] = true
		})
	}
}

func TestUniqueDiffersBetweenProcesses(t *testing.T) {
	t.Parallel()
	show := func(*testing.T) { fmt.Println(detent.Unique("")) }
	first, _ := failtest.Output(t, show)
	if second, _ := failtest.Output(t, show); first == second {
		t.Errorf("two processes printed %q", first)
	}
}

func TestOnFailureIsSilentOnSuccess(t *testing.T) {
	detent.OnFailure(t, func() { panic("captured outside") })
	detent.Run(t, func(t *detent.T) {
		detent.OnFailure(t, func() { t.Error("captured inside") })
	})
}

func TestOnFailurePrecedesTeardown(t *testing.T) {
	failing(t, func(t *detent.T) {
		detent.OnFailure(t, func() { t.Log("first capture; context:", t.Context().Err()) })
		detent.OnFailure(t, func() { t.Log("second capture") })
		t.Cleanup(func() { t.Log("a later cleanup ran") })
		t.FailNow()
	})
}

func TestOnFailureSeesAPanicOutsideABubble(t *testing.T) {
	t.Parallel()
	output, _ := failtest.Output(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "evidence")
		if err := os.WriteFile(file, []byte("still here"), 0o666); err != nil {
			t.Fatal(err)
		}
		detent.OnFailure(t, func() {
			content, err := os.ReadFile(file)
			t.Logf("captured %q, %v", content, err)
		})
		panic("boom")
	})
	wantOutput(t, output, `captured "still here", <nil>`)
}
