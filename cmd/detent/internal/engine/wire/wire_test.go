package wire

import (
	"reflect"
	"testing"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
)

func TestPlanSurvivesEncoding(t *testing.T) {
	expected := Plan{
		Test: "Test é\n", ReportFile: `C:\a "b"\report`,
		Forcing: choose.Forcing{
			Seed: 1<<64 - 1, Vary: choose.Everything, Scripted: true, IOCallCount: 9, Strategy: 1, Sparse: 2, Steps: 3, Stall: 4,
			Script: []choose.Decision{{Kind: choose.Stall, At: 5, Choice: 6}, {Kind: choose.Start}},
		},
		Solo: true, Stride: 7, Runs: 8, For: time.Minute, WhileSeedIndependent: true, UntilExternalCall: true, AllowedSkips: 2, Parallel: 3, Timeout: time.Second, Instant: -9,
		Leaks: true, StallBubbles: true, Record: true, Trace: true,
	}
	for field, value := range reflect.ValueOf(expected).Fields() {
		if value.IsZero() {
			t.Errorf("the test leaves %s unset", field.Name)
		}
	}
	text := expected.Encode()
	if got, err := DecodePlan(text); err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, %v\nexpected %+v", got, err, expected)
	}
	if _, err := DecodePlan(text[:len(text)-3]); err == nil {
		t.Error("a plan cut short was accepted")
	}
}

func FuzzDecodeReport(f *testing.F) {
	f.Add([]byte("B\t0\t0\t0\t0\t0\t0\t0\t0\t\t\ns\t0\t1\t0\t0\t0\t0\t0\t0\tsync.(*Mutex).Lock\ta.go:1\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if r, err := DecodeReport(text); err == nil && r.Done && r.Crashed {
			t.Errorf("%q is both done and crashed", text)
		}
	})
}

func TestReportStillBeingWritten(t *testing.T) {
	var text []byte
	for _, r := range []choose.Record{
		{Tag: choose.TagBegin},
		{Tag: choose.TagStep, Numbers: [4]uint64{uint64(choose.Paused) | choose.FlagAfter, 2, 3, 4}, What: "sync/atomic.(*Pointer[...]).Load", File: "a.go", Line: 5},
		{Tag: choose.TagProgress, Numbers: [4]uint64{10, 1, 11}},
		{Tag: choose.TagDone, Numbers: [4]uint64{20, 1, 21}},
	} {
		text = append(text, r.Encode(new([1024]byte))...)
	}
	expected := Report{Began: true, Runs: 10, Failures: 1, Seed: 11, Trace: []Step{
		{Event: choose.Paused, After: true, Goroutine: 2, Value: 3, Elapsed: 4, Op: "atomic.Pointer.Load", Site: "a.go:5"},
	}}
	if got, err := DecodeReport(text[:len(text)-1]); err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, %v\nexpected %+v", got, err, expected)
	}
}

func TestOpNameOmitsTypeArguments(t *testing.T) {
	for symbol, expected := range map[string]string{
		"example.com/rpc.(*Stream[go.shape.struct { example.com/pb.ids []int }]).Send": "rpc.Stream.Send",
		"example.com/rpc.(*Stream[go.shape.struct { example.com/pb.ids []int; exam":    "rpc.Stream",
	} {
		if actual := opName(symbol); actual != expected {
			t.Errorf("opName(%q) = %q, expected %q", symbol, actual, expected)
		}
	}
}
