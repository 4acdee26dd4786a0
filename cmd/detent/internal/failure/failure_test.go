package failure

import (
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
)

var parseCases = []struct {
	name, output, failSite, exitStatus string
	expected                           Failure
}{
	{
		name: "among logs", failSite: "a_test.go:2",
		output:   "    a_test.go:1: hello\n    logger.go:9: INFO\n    a_test.go:2: got 1\n    a_test.go:1: bye\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:2"}, Message: "got 1"},
	},
	{
		name:     "by Log and Fail",
		output:   "    logger.go:9: INFO\n    a_test.go:3: no\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:3"}, Message: "no"},
	},
	{
		name: "by a library",
		output: "    a_test.go:4: \n        \tError Trace:\t/x/a_test.go:4\n        \tError:      \tNot equal: \n" +
			"        \t            \texpected: 1\n        \t            \tactual  : 2\n        \tTest:       \tTestA\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:4"}, Message: "Not equal:", Detail: "expected: 1 actual : 2"},
	},
	{
		name: "by Gomega, in color, after a timeline and a retried spec",
		output: "  [FAILED] Failure recorded during attempt 1:\n  no\n  In [It] at: /m/a_test.go:2 @ 01/02/27 10:00:00\n" +
			"• [FAILED] [0.001 seconds]\n  [FAILED] in [It] - /m/a_test.go:5 @ 01/02/27 10:00:00\n\n" +
			"  \x1b[38;5;9m[FAILED] Timed out after 1.001s.\n  Expected\n      <*int | 0xc000012345>: 2\n  to be nil\x1b[0m\n" +
			"  In \x1b[1m[It]\x1b[0m at: \x1b[1m/my src/a_test.go:5\x1b[0m @ 01/02/27 10:00:00\n" +
			"  [FAILED] later\n  In [AfterEach] at: /m/a_test.go:9 @ 01/02/27 10:00:00\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:5"}, Message: "Timed out after 1.001s.", Detail: "Expected <*int>: 2 to be nil"},
	},
	{
		name:     "by Ginkgo 2.4",
		output:   "• [FAILED] [0.000 seconds]\nCart\n/m/a_test.go:3\n\n  Expected\n      <bool>: true\n  to be false\n  In [It] at: /m/a_test.go:5\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:5"}, Message: "Expected", Detail: "<bool>: true to be false"},
	},
	{
		name:     "by Ginkgo, for GitHub",
		output:   "  [TIMEDOUT] A spec timeout occurred\n  ::error file=/m/a_test.go,line=7::It 01/02/27 10:00:00\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:7"}, Message: "A spec timeout occurred"},
	},
	{
		name: "a panic that Ginkgo recovered",
		output: "  [PANICKED] Test Panicked\n  In [It] at: /go/src/runtime/panic.go:262 @ 01/02/27 10:00:00\n\n  boom\n\n  Full Stack Trace\n" +
			"    runtime.panicmem(...)\n    \t/go/src/runtime/panic.go:262\n    example.com/m.f()\n    \t/m/f.go:4 +0x1\n",
		expected: Failure{Kind: Panic, Sites: []string{"/m/f.go:4"}, Message: "panic: boom"},
	},
	{
		name:     "a log line that only looks like Ginkgo's",
		output:   "[FAILED] to connect\n    a_test.go:2: got 1\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:2"}, Message: "got 1"},
	},
	{
		name: "before the deadlock that it causes", failSite: "a_test.go:2",
		output:   "    a_test.go:2: got 1\ndetent: deadlock: all wait\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:2"}, Message: "got 1"},
	},
	{
		name: "panic",
		output: "panic: boom [recovered, repanicked]\n\ngoroutine 7 [running]:\ntesting.tRunner.func1()\n\t/go/src/testing/testing.go:1 +0x1\n" +
			"panic({0x1, 0x2})\n\t/go/src/runtime/panic.go:2 +0x1\nsync/atomic.(*Value).Store(...)\n\t/go/src/sync/atomic/value.go:3\n" +
			"example.com/m.f()\n\t/my src/m/f.go:4 +0x1\n",
		expected: Failure{Kind: Panic, Sites: []string{"/my src/m/f.go:4"}, Message: "panic: boom"},
	},
	{
		name:     "a recovered panic that is only printed",
		output:   "panic: caught\n    a_test.go:2: got 1\n",
		expected: Failure{Kind: Assertion, Sites: []string{"a_test.go:2"}, Message: "got 1"},
	},
	{
		name: "data race",
		output: "==================\nWARNING: DATA RACE\nWrite at 0x1 by goroutine 8:\n  m.f()\n      /m/f.go:1 +0x1\n\n" +
			"Previous read at 0x1 by goroutine 7:\n  m.g()\n      /m/g.go:2 +0x1\n\nGoroutine 8 (running) created at:\n  m.h()\n      /m/h.go:3 +0x1\n==================\n",
		expected: Failure{Kind: DataRace, Sites: []string{"/m/f.go:1", "/m/g.go:2"}, Message: "data race"},
	},
	{
		name: "under -trimpath",
		output: "panic: no\n\ngoroutine 7 [running]:\npanic({0x1})\n\truntime/panic.go:1 +0x1\nsync.(*WaitGroup).Add(0x1)\n\tsync/waitgroup.go:2\n" +
			"m.f()\n\tm/f.go:3\n",
		expected: Failure{Kind: Panic, Sites: []string{"m/f.go:3"}, Message: "panic: no"},
	},
	{
		name: "in a directory named src",
		output: "panic: no\n\ngoroutine 7 [running]:\ncontainer/list.(*List).Remove(0x1)\n\t/go/src/container/list/list.go:2\n" +
			"m.f()\n\t/home/u/src/m/f.go:3\nm.TestF()\n\t/home/u/src/m/f_test.go:4\n",
		expected: Failure{Kind: Panic, Sites: []string{"/home/u/src/m/f.go:3"}, Message: "panic: no"},
	},
	{
		name:     "in the engine",
		output:   "SIGSEGV: segmentation violation\n\ngoroutine 0 [idle]:\ninternal/detent/choose.(*Scheduler).Next()\n\t/go/src/s.go:1\n",
		expected: Failure{Kind: EngineFault, Message: "detent's engine crashed, which is a bug in detent: SIGSEGV: segmentation violation"},
	},
	{
		name: "in the engine, under a lock",
		output: "panic: (runtime.boundsError) 0x1\nfatal error: panic holding locks\n\ngoroutine 25 [running]:\nruntime.throw()\n\t/go/src/p.go:1\n" +
			"panic()\n\t/go/src/p.go:2\ninternal/runtime.(*heap[...]).remove()\n\t/go/src/h.go:3\nm.f()\n\t/m/f.go:4\n",
		expected: Failure{Kind: EngineFault, Message: "detent's engine crashed, which is a bug in detent: panic: (runtime.boundsError) 0x1"},
	},
	{name: "example", output: "got:\n1\nwant:\n2\n", expected: Failure{Message: "the example's output is not what its comment says"}},
	{name: "after no newline", output: "xdetent: deadlock: all\n", expected: Failure{Kind: Deadlock, Message: "detent: deadlock: all"}},
	{
		name: "logged after no newline", failSite: "a_test.go:2", output: "x    a_test.go:2: got 1\n",
		expected: Failure{Sites: []string{"a_test.go:2"}, Message: "got 1"},
	},
	{name: "leak", output: "    detent: leak: 1 goroutine\n", expected: Failure{Kind: Leak, Message: "detent: leak: 1 goroutine"}},
	{
		name:       "exit",
		exitStatus: "exit status 3",
		expected:   Failure{Kind: Exit, Message: "the process ended in the test: exit status 3"},
	},
}

func TestParse(t *testing.T) {
	for _, c := range parseCases {
		actual := Parse(strings.NewReader(c.output), Options{Package: "m/sub", FailSite: c.failSite, ExitStatus: c.exitStatus})
		if diff := cmp.Diff(c.expected, actual); diff != "" {
			t.Errorf("%s (-expected +actual):\n%s", c.name, diff)
		}
	}
}

func TestParseIgnoresNoiseAndReadBoundaries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := []string{"plain\n", "\n", "a: b\r\n", "\xff\x00\n", strings.Repeat("line\n", maxLookaheadLines+1), strings.Repeat("x", maxLineBytes+1) + "\n"}
	for range 60 {
		c := parseCases[random.IntN(len(parseCases))]
		before, after := noise[random.IntN(len(noise))], noise[random.IntN(len(noise))]
		r := io.MultiReader(strings.NewReader(before), iotest.OneByteReader(strings.NewReader(c.output)), strings.NewReader("\n"+after))
		actual := Parse(r, Options{Package: "m/sub", FailSite: c.failSite, ExitStatus: c.exitStatus})
		if diff := cmp.Diff(c.expected, actual); diff != "" {
			t.Fatalf("%s, after %.20q (-expected +actual):\n%s", c.name, before, diff)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range parseCases {
		f.Add(c.output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		parsed := Parse(strings.NewReader(output), Options{Package: "m"})
		if strings.Contains(parsed.String(), "\n") || !parsed.Same(parsed) || !parsed.Signature().Matches(parsed) {
			t.Errorf("%#v has several lines or does not match itself", parsed)
		}
		if dump := ParseDump(output); !strings.HasPrefix(output, dump.Before) {
			t.Errorf("Dump.Before = %q, which is not a prefix of the output", dump.Before)
		}
	})
}

func TestSignatureMatchesAfterEdit(t *testing.T) {
	before := Failure{Sites: []string{"/m/a_test.go:2"}, Message: `balance of "a" = 1, expected 2`}
	moved := Failure{Sites: []string{"a_test.go:5"}, Message: `balance of "b" = -30, expected 2`}
	other := Failure{Sites: []string{"a_test.go:9"}, Message: "timed out"}
	signature := before.Signature()
	if before.Same(moved) || !signature.Matches(moved) || signature.Matches(other) {
		t.Errorf("Same(moved) = %t, Matches(moved) = %t, Matches(other) = %t; expected false, true, false",
			before.Same(moved), signature.Matches(moved), signature.Matches(other))
	}
	// Released tokens store these checksums.
	expected := Signature{Assertion, crc32.ChecksumIEEE([]byte("a_test.go:2")), crc32.ChecksumIEEE([]byte("balance of # = #, expected #"))}
	if signature != expected {
		t.Errorf("Signature() = %v, expected %v", signature, expected)
	}
}

func TestFindCrash(t *testing.T) {
	crash, ok := FindCrash(strings.NewReader("panic: Log in goroutine after TestA/sub has completed: x\n\ngoroutine 9 [running]:\n" +
		"testing.(*common).Log(0x1, {0x2})\n\t/go/src/testing/testing.go:1 +0x1\nm.TestB.func1()\n\t/m/m_test.go:2 +0x1\n" +
		"created by m.TestC in goroutine 7\n\t/m/m_test.go:3 +0x1\n\ngoroutine 1 [running]:\nm.TestD()\n\t/m/m_test.go:4\n"))
	if names := crash.TestNames(); !ok || crash.IsReported() || !slices.Equal(names, []string{"TestA", "TestB", "TestC"}) {
		t.Errorf("FindCrash = %+v, %t, with test names %q", crash, ok, names)
	}
}

func TestFindTimeoutIgnoresLoggedText(t *testing.T) {
	timeout, ok := FindTimeout(strings.NewReader("    a_test.go:1: panic: test timed out after 1s\npanic: test timed out after 2m0s\n"))
	if !ok || timeout != 2*time.Minute {
		t.Errorf("FindTimeout = %v, %t; expected 2m0s", timeout, ok)
	}
}
