// Package buildtest builds test binaries for detent's own tests and benchmarks.
package buildtest

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/detent/detent/cmd/detent/internal/build"
)

// Surroundings returns the toolchain and the cache directory that detent would use here.
func Surroundings(t *testing.T) (*build.Toolchain, string) {
	t.Helper()
	toolchain, err := build.FindToolchain(t.Context(), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	cache, err := build.CacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return toolchain, cache
}

// Binary builds the tests of the one package that opts names.
func Binary(opts build.Options) (*build.Binary, error) {
	opts.Env = append(opts.Env, "GOWORK=off") // modules under testdata are not in this repository's workspace
	plan, err := build.Load(context.Background(), opts)
	if err != nil {
		return nil, err
	}
	binaries, err := plan.BuildAll(context.Background())
	if err != nil {
		return nil, err
	}
	if b := binaries[0]; b.FailedBuild != "" {
		return nil, fmt.Errorf("building %s:\n%s", b.FailedBuild, b.Output)
	}
	return binaries[0], nil
}

// Once returns a function that gives [Binary]'s result, which its first call
// builds. If that fails, so does each test that calls.
func Once(opts build.Options) func(*testing.T) *build.Binary {
	once := sync.OnceValues(func() (*build.Binary, error) { return Binary(opts) })
	return func(t *testing.T) *build.Binary {
		t.Helper()
		b, err := once()
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
}
