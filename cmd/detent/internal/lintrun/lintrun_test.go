package lintrun

import (
	"runtime"
	"strings"
	"testing"
)

func TestLaterGoIsRefusedWithTheRemedy(t *testing.T) {
	if err := checkRelease("go1.999.1"); err == nil || !strings.Contains(err.Error(), "cannot read code for go1.999; install it again") {
		t.Errorf("a later Go: %v", err)
	}
	for _, readable := range []string{runtime.Version(), "go1.16", ""} {
		if err := checkRelease(readable); err != nil {
			t.Errorf("%q: %v", readable, err)
		}
	}
}
