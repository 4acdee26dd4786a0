// Package dispatchtest replaces the main dispatcher for one test.
package dispatchtest

import (
	"testing"

	"github.com/detent/detent/dispatch"
)

// SetMain installs d behind dispatch.Main until the test's cleanups run:
//
//	dispatchtest.SetMain(t, t.Dispatchers().Main)
//
// The whole process shares Main, so SetMain stops a test that is parallel or has
// a parallel ancestor, and t.Parallel panics after it, as it does after t.Setenv.
func SetMain(t testing.TB, d dispatch.Dispatcher) {
	t.Helper()
	if !forbidParallel(t) {
		t.Fatal("dispatchtest: SetMain in a parallel test, which would change Main under the other tests\n" +
			"Remove t.Parallel, or inject the dispatcher.")
	}
	t.Cleanup(dispatch.SetMain(d))
}

// forbidParallel borrows the only check that package testing offers.
func forbidParallel(t testing.TB) (ok bool) {
	defer func() { ok = recover() == nil }()
	t.Setenv("DISPATCHTEST_MAIN", t.Name())
	return
}
