package testproc_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/build/buildtest"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

var sample = buildtest.Once(build.Options{Patterns: []string{"./testdata/sample"}, Ordered: true, Log: os.Stderr})

// runSample returns the verdicts, as "pass TestA", and each test's output.
func runSample(t *testing.T, spec testproc.Spec) (exit *testproc.Exit, verdicts []string, output map[string]string) {
	t.Helper()
	spec.Binary = sample(t)
	output = make(map[string]string)
	process, err := testproc.Launch(t.Context(), spec, func(e testproc.Event) {
		if e.Action.Ends() {
			verdicts = append(verdicts, string(e.Action)+" "+e.Test)
		}
		output[e.Test] += e.Output
	})
	if err != nil {
		t.Fatal(err)
	}
	exit = process.Wait()
	return exit, verdicts, output
}

func TestOrderIsExact(t *testing.T) {
	exit, got, _ := runSample(t, testproc.Spec{Order: []string{"TestSkips", "TestPasses", "TestSkips", "Example"}})
	expected := []string{"skip TestSkips", "pass TestPasses", "skip TestSkips", "pass Example"}
	if diff := cmp.Diff(expected, got); diff != "" || !exit.Passed() {
		t.Errorf("exit %+v, verdicts (-expected +got):\n%s", exit, diff)
	}
}

func TestPanicBelongsToItsTest(t *testing.T) {
	exit, got, output := runSample(t, testproc.Spec{Args: []string{"-test.run=TestPanics", "-test.v=true"}})
	if !slices.Equal(got, []string{"fail TestPanics"}) || !strings.Contains(output["TestPanics"], "panic: boom") || exit.Verdict != "" {
		t.Errorf("exit %+v, verdicts %q, output %q", exit, got, output)
	}
}

func TestTimeoutEachNamesTheSubtestAndKeepsTheDump(t *testing.T) {
	exit, _, output := runSample(t, testproc.Spec{Order: []string{"TestHangs"}, TimeoutEach: 300 * time.Millisecond})
	if !exit.TimedOut || testproc.TopLevel(exit.TimedOutTest.Name) != "TestHangs" || !strings.Contains(output[exit.TimedOutTest.Name], "goroutine ") {
		t.Errorf("exit %+v, output %q", exit, output)
	}
}

func TestKillFromEmit(t *testing.T) {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	process, err := testproc.Launch(ctx, testproc.Spec{Binary: sample(t), Order: []string{"TestHangs"}}, func(e testproc.Event) {
		if e.Test == "TestHangs/inner" {
			kill()
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	expected := []testproc.Instance{{Name: "TestHangs", Serial: 1, TopSerial: 1}, {Name: "TestHangs/inner", Serial: 2, TopSerial: 1}}
	if exit := process.Wait(); !exit.Killed || !slices.Equal(exit.Unfinished, expected) || !slices.Equal(exit.Running, expected[1:]) {
		t.Errorf("exit %+v", exit)
	}
}
