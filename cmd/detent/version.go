package main

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
)

func init() {
	register(&command{
		name:    "version",
		summary: "print detent's version",
		setup:   func(*flag.FlagSet) action { return runVersion },
	})
}

func runVersion(context.Context, []string) (int, error) {
	fmt.Printf("detent %s, built with %s for %s/%s\n", detentVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return exitOK, nil
}

// detentVersion returns what go recorded when it built this executable: a
// release, a commit's pseudo-version, or "(devel)" if it knew neither.
func detentVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(devel)"
	}
	module := &info.Main
	if module.Replace != nil {
		module = module.Replace
	}
	if module.Version == "" {
		return "(devel)"
	}
	return module.Version
}
