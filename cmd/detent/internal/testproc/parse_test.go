package testproc

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

// parseInPieces feeds a parser the output, size bytes at a time.
func parseInPieces(output string, size int) (events []Event) {
	p := parser{tests: []string{"TestA", "TestB"}, emit: func(e Event) { events = append(events, e) }}
	for ; output != ""; output = output[min(size, len(output)):] {
		p.write([]byte(output[:min(size, len(output))]), time.Time{})
	}
	p.close(new(Exit))
	return events
}

func TestParse(t *testing.T) {
	for _, tc := range []struct {
		name, output string
		expected     []string
	}{
		{
			name:     "a frame ends an unfinished line",
			output:   "\x16=== RUN   TestA\nx\x16--- PASS: TestA (0.25s)\n",
			expected: []string{"run TestA", `TestA "x"`, "pass TestA 0.25"},
		},
		{
			name:     "only marked lines count",
			output:   "\x16=== RUN   TestA\n--- PASS: TestA (0.00s)\n\x16junk\n",
			expected: []string{"run TestA", `TestA "--- PASS: TestA (0.00s)\n"`, `TestA "\x16junk\n"`},
		},
		{
			name:     "what follows a failure is the failed test's",
			output:   "\x16=== RUN   Example\n\x16--- FAIL: Example (0.00s)\ngot:\n\x16FAIL\nafter\n",
			expected: []string{"run Example", `Example "got:\n"`, "fail Example 0", ` "after\n"`},
		},
		{
			name:     "what follows a pass is not",
			output:   "\x16=== RUN   TestA\n\x16=== RUN   TestB\n\x16--- PASS: TestB (0.00s)\nx\n",
			expected: []string{"run TestA", "run TestB", "pass TestB 0", `TestA "x\n"`},
		},
		{
			name:     "plain frames give subtests their verdicts first",
			output:   "=== RUN   TestA\n=== RUN   TestA/x\nz--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/x (0.00s)\n=== RUN   TestB\n--- PASS: TestB (0.00s)\nPASS\n",
			expected: []string{"run TestA", "run TestA/x", `TestA/x "z"`, "fail TestA/x 0", "fail TestA 0", "run TestB", "pass TestB 0"},
		},
		{
			name:     "a plain failure needs no start",
			output:   "--- FAIL: TestB (0.00s)\n    why\nFAIL\n",
			expected: []string{"run TestB", `TestB "    why\n"`, "fail TestB 0"},
		},
		{
			name:     "a verdict needs no start",
			output:   "\x16--- FAIL: BenchmarkA-10\n",
			expected: []string{"fail BenchmarkA-10 0"},
		},
		{
			name:     "error marks and escapes",
			output:   "\x16=== RUN   TestA\n\x0fone\n\x1b\x1b[1m \x1b\x16--- PASS: TestA (0.00s)\x0e\n\x1b[0m\n",
			expected: []string{"run TestA", `TestA "one\n" error`, `TestA "\x1b[1m \x16--- PASS: TestA (0.00s)\n" error-continue`, `TestA "\x1b[0m\n"`},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got []string
			for _, e := range parseInPieces(tc.output, 1<<10) {
				switch {
				case e.Frame:
				case e.Action == Output:
					got = append(got, strings.TrimRight(fmt.Sprintf("%s %q %s", e.Test, e.Output, e.OutputType), " "))
				case e.Action.Ends():
					got = append(got, fmt.Sprint(e.Action, " ", e.Test, " ", *e.Elapsed))
				default:
					got = append(got, fmt.Sprint(e.Action, " ", e.Test))
				}
			}
			if diff := cmp.Diff(tc.expected, got); diff != "" {
				t.Errorf("(-expected +got):\n%s", diff)
			}
		})
	}
}

func TestInstancesOfOneName(t *testing.T) {
	for _, tc := range []struct{ name, frames, expected string }{
		{"a paused twin", "RUN TestA,PAUSE TestA,RUN TestA,FAIL TestA,CONT TestA,PASS TestA", "fail 2 in 2,pass 1 in 1"},
		{"a subtest of the running twin", "RUN TestA,PAUSE TestA,RUN TestA,RUN TestA/x,PASS TestA/x", "pass 3 in 2"},
		{"an inner test", "RUN TestA,PASS TestA,RUN TestB,RUN TestA,FAIL TestA,PASS TestB", "pass 1 in 1,fail 3 inner 2,pass 2 in 2"},
		{"an inner test of the same name", "RUN TestA,RUN TestA,FAIL TestA,PASS TestA", "fail 2 inner 1,pass 1 in 1"},
		{"a child that exits", "RUN TestA,RUN TestB,PASS TestA,RUN TestB,FAIL TestB", "pass 1 in 1,fail 3 in 3"},
		{"a child of the same name that exits", "RUN TestA,RUN TestA,PASS TestA,RUN TestB,FAIL TestB", "pass 2 inner 1,pass 1 in 1,fail 3 in 3"},
	} {
		var output string
		for frame := range strings.SplitSeq(tc.frames, ",") {
			if word, name, _ := strings.Cut(frame, " "); word == "PASS" || word == "FAIL" {
				output += "\x16--- " + word + ": " + name + " (0.00s)\n"
			} else {
				output += "\x16=== " + frame + "\n"
			}
		}
		var verdicts []string
		for _, e := range parseInPieces(output, 1<<10) {
			if e.Action.Ends() {
				relation := map[bool]string{false: "in", true: "inner"}[e.Inner]
				verdicts = append(verdicts, fmt.Sprint(e.Action, " ", e.Serial, " ", relation, " ", e.TopSerial))
			}
		}
		if actual := strings.Join(verdicts, ","); actual != tc.expected {
			t.Errorf("%s: verdicts are %q, expected %q", tc.name, actual, tc.expected)
		}
	}
}

func TestLongLineIsCutBetweenCharacters(t *testing.T) {
	line := "x" + strings.Repeat("é€", maxLine) + "\n"
	var whole string
	for _, e := range parseInPieces(line, 50_000) {
		if whole += e.Output; len(e.Output) > maxLine || !utf8.ValidString(e.Output) {
			t.Errorf("an event has %d bytes; valid: %v", len(e.Output), utf8.ValidString(e.Output))
		}
	}
	if whole != line {
		t.Errorf("%d bytes went in and %d came out", len(line), len(whole))
	}
}

func TestTimeoutEachCountsOnlyRunningTests(t *testing.T) {
	var tests tracker
	var now time.Time
	apply := func(action Action, name string) { tests.update(Event{Action: action, Test: name, Time: now}) }
	advanceClock := func(d time.Duration) string {
		now = now.Add(d)
		if test := tests.accumulateRunTime(now, 10*time.Second); test != nil {
			return test.Name
		}
		return ""
	}
	for _, name := range []string{"TestWaits", "TestPaused", "TestA", "TestB"} {
		apply(Started, name)
		apply(Paused, name)
	}
	apply(Continued, "TestWaits")
	apply(Started, "TestWaits/queued")
	apply(Paused, "TestWaits/queued")
	for _, name := range []string{"TestA", "TestB"} {
		apply(Continued, name)
		if timedOut := advanceClock(9 * time.Second); timedOut != "" {
			t.Fatalf("%s timed out while %s has had 9s", timedOut, name)
		}
		apply(Pass, name)
	}
	apply(Continued, "TestWaits/queued")
	if early, late := advanceClock(9*time.Second), advanceClock(2*time.Second); early != "" || late != "TestWaits/queued" {
		t.Errorf("timed out after 9s: %q; after 11s: %q", early, late)
	}
}

// FuzzParse checks that events do not depend on how the output is cut into
// reads, and that output without marks comes through whole.
func FuzzParse(f *testing.F) {
	f.Add("\x16=== RUN   TestA\n\x16=== PAUSE TestA\n\x16=== CONT  TestA\nx\x16=== NAME  \n\x16--- FAIL: TestA (NaNs)\npanic\n\x16FAIL\n", uint8(3))
	f.Add("\x16=== ATTR  TestA k v\n\x0fa\x1b\x16b\x0e\n\x16=== ARTIFACTS TestA /x\r\n\x1b", uint8(0))
	f.Add("plain\ntext", uint8(1))
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		whole := parseInPieces(output, len(output))
		if diff := cmp.Diff(whole, parseInPieces(output, 1+int(size))); diff != "" {
			t.Errorf("(-whole +in pieces):\n%s", diff)
		}
		var text string
		for _, e := range whole {
			if text += e.Output; e.Action.Ends() && (e.Elapsed == nil || e.Test == "") {
				t.Errorf("verdict %+v", e)
			}
		}
		if !strings.ContainsAny(output, "\x16\x0e\x0f\x1b") && !strings.Contains(output, "Test") && text != output {
			t.Errorf("output became %q", text)
		}
	})
}

func TestTimeoutStartsAgainWithEachCaseOfASuite(t *testing.T) {
	for top, expected := range map[string]string{"TestSuite": "TestSuite/c", "TestPlain": "TestPlain/b"} {
		tr := tracker{suites: []string{"TestSuite"}}
		now := time.Unix(0, 0)
		tr.update(Event{Action: Started, Test: top, Time: now})
		var timedOut *openTest
		for i, duration := range []time.Duration{40 * time.Second, 40 * time.Second, 70 * time.Second} {
			name := top + "/" + "abc"[i:i+1]
			tr.update(Event{Action: Started, Test: name, Time: now})
			now = now.Add(duration)
			if timedOut = tr.accumulateRunTime(now, time.Minute); timedOut != nil {
				break
			}
			tr.update(Event{Action: Pass, Test: name, Time: now})
		}
		if timedOut == nil || timedOut.Name != expected {
			t.Errorf("%v timed out, expected %s", timedOut, expected)
		}
	}
}
