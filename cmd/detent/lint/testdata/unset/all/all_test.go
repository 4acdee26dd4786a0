package all

import (
	"os"
	"testing"
)

func TestEmpty(t *testing.T) {
	os.Clearenv() // want `the environment stays empty for every later test; save os.Environ and put it back in t.Cleanup \(setenv\)`
	t.Log(os.Environ())
}
