package report

import (
	"strings"
	"testing"
)

func FuzzCondenseDump(f *testing.F) {
	f.Add("    a_test.go:3: before\n", `PC=0x48 m=0 sigcode=0

goroutine 7 gp=0xc0 m=nil [sleep]:
time.Sleep(0x1)
	/go/src/runtime/time.go:1 +0x1d fp=0x1 sp=0x2 pc=0x3
example.com/m.TestA(0xc01)
	/m/a_test.go:4 +0x1
created by testing.(*T).Run in goroutine 1
	/go/src/testing/testing.go:2 +0x4

goroutine 2 [idle]:
runtime.gopark()
	/go/src/runtime/proc.go:3

rax    0xca
`)
	f.Add("", "goroutine 1 []:\n\t")
	f.Fuzz(func(t *testing.T, logged, dump string) {
		if strings.Contains(logged, "SIGQUIT") {
			return
		}
		if actual := condenseDump(logged); actual != logged {
			t.Errorf("output without a dump became %q", actual)
		}
		if actual := condenseDump(logged + "SIGQUIT: quit\n" + dump); !strings.HasPrefix(actual, logged) {
			t.Errorf("what the test logged is lost in %q", actual)
		}
	})
}
