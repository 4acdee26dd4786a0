package lazyregexp

import "testing"

func TestInvalidPatternPanicsBeforeUseInTests(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error(`MustCompile("(") returned; expected a panic`)
		}
	}()
	MustCompile("(")
}
