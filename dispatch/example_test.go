package dispatch_test

import (
	"context"
	"fmt"

	"github.com/detent/detent/dispatch"
)

func ExampleCall() {
	set := dispatch.NewSet()
	fmt.Println(dispatch.Call(context.Background(), set.Compute, func(context.Context) (int, error) {
		return 6 * 7, nil
	}))
	// Output: 42 <nil>
}

func ExampleLoop() {
	ctx, quit := context.WithCancel(context.Background())
	loop := dispatch.NewLoop()
	loop.Go(func() { fmt.Println("first") })
	loop.Go(func() { fmt.Println("second") })
	loop.Go(quit)
	loop.Run(ctx)
	// Output:
	// first
	// second
}
