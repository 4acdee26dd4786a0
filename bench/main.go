// Bench times every command and library verb of detent beside its peer, in one
// run. From this directory:
//
//	go run .                   everything
//	go run . engine explore    some of it
//
// Each part is a program of its own, whose doc comment gives its flags.
package main

import (
	"fmt"
	"os"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

func main() {
	parts := os.Args[1:]
	if len(parts) == 0 {
		parts = []string{"library", "engine", "runner", "virtual", "explore", "commands", "history", "lint"}
	}
	for _, part := range parts {
		fmt.Printf("\n# %s\n\n", part)
		cmd := measure.Command{"go", "run", "./" + part}.In(".")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		measure.Check(cmd.Run())
	}
}
