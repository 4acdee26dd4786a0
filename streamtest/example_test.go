package streamtest_test

import (
	"context"
	"testing"
	"time"

	"github.com/detent/detent"
	"github.com/detent/detent/streamtest"
)

func Example() {
	detent.Run(t, func(t *detent.T) {
		prices := make(chan int)
		t.Go(func(context.Context) {
			defer close(prices)
			for price := 101; price <= 103; price++ {
				time.Sleep(time.Second)
				prices <- price
			}
		})

		s := streamtest.Chan(t, prices) // or Seq, SeqErr; or New, with s.Add as the callback
		t.Advance(2 * time.Second)
		s.Expect(101, 102)
		s.ExpectNoEvents()
		s.Await(103)
		s.AwaitEnd()
	})
}

// t stands for the test that an example is part of.
var t *testing.T

func TestExamples(test *testing.T) {
	t = test
	defer func() { t = nil }()
	Example()
}
