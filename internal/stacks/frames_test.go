package stacks

import "testing"

func TestAStandardFrameMayHaveAnotherGOROOT(t *testing.T) {
	for frame, want := range map[Frame]bool{
		{Function: "sync.(*WaitGroup).Go", File: "/elsewhere/goroot/src/sync/waitgroup.go"}: true,
		{Function: "example.com/m/sync.Go", File: "/elsewhere/src/sync/go.go"}:              false,
	} {
		if got := frame.Standard(); got != want {
			t.Errorf("%s in %s: got %t, want %t", frame.Function, frame.File, got, want)
		}
	}
}
