package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/detent/detent/cmd/detent/internal/build"
)

func init() {
	register(&command{
		name:    "goflags",
		args:    "[-env] [build flags] [packages]",
		summary: "print the flags that give plain go test the engine",
		help: `Goflags prints a value for GOFLAGS, in a shell or in an IDE's settings, with which
go test runs every bubble under the engine. DETENT_SEED then picks the seed, and
DETENT_VIRTUAL=1 turns on virtual mode. The packages default to ./...; run it
again after upgrading Go or detent.

	GOFLAGS="$(detent goflags)" DETENT_SEED=7 go test ./...
	eval "$(detent goflags -env)"`,
		setup: func(fs *flag.FlagSet) action {
			asEnv := fs.Bool("env", false, "print shell commands that set all that go needs")
			var flags []string
			addBuildFlags(fs, &flags)
			return func(ctx context.Context, patterns []string) (int, error) {
				return runGoflags(ctx, patterns, flags, *asEnv)
			}
		},
	})
}

func runGoflags(ctx context.Context, patterns, flags []string, asEnv bool) (int, error) {
	if len(patterns) == 0 {
		patterns = []string{"./..."}
	}
	plan, err := build.Load(ctx, build.Options{Patterns: patterns, Flags: flags, Engine: build.EngineRequired, Log: os.Stderr})
	if err != nil {
		return exitUsage, err
	}
	defer plan.Close()
	flags, env := plan.GoSettings()
	var words []string
	for _, word := range append(plan.Toolchain.Flags(), flags...) {
		if strings.ContainsAny(word, " \t") {
			word = "'" + word + "'" // as GOFLAGS is split
		}
		// GOFLAGS may hold an earlier answer. The last of a flag counts.
		words = append(slices.DeleteFunc(words, func(earlier string) bool { return earlier == word }), word)
	}
	goflags := strings.Join(words, " ")
	if !asEnv {
		if len(env) > 0 {
			return exitUsage, errors.New(`flags alone cannot change a toolchain that go downloaded; use: eval "$(detent goflags -env)"`)
		}
		fmt.Println(goflags)
		return exitOK, nil
	}
	for _, setting := range append(env, "GOFLAGS="+goflags) {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Printf("export %s=%s\n", name, shellescape.Quote(value))
		if name == "GOROOT" {
			fmt.Printf("export PATH=%s%c\"$PATH\"\n", shellescape.Quote(filepath.Join(value, "bin")), filepath.ListSeparator)
		}
	}
	return exitOK, nil
}
