package dispatchtest_test

import (
	"testing"

	"github.com/detent/detent"
	"github.com/detent/detent/dispatch"
	"github.com/detent/detent/dispatchtest"
)

func ExampleSetMain() {
	detent.Run(t, func(t *detent.T) {
		dispatchtest.SetMain(t, t.Dispatchers().Main)
		drawn := false
		dispatch.Main().Go(func() { drawn = true })
		t.Settle()
		if !drawn {
			t.Error("the task on Main did not run")
		}
	})
}

// t stands for the test that an example is part of.
var t *testing.T

func TestExamples(test *testing.T) {
	t = test
	defer func() { t = nil }()
	ExampleSetMain()
}
