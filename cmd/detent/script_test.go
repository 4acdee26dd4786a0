package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/detent/detent/cmd/detent/internal/build/buildtest"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

var update = flag.Bool("update", false, "rewrite the golden files in scripts")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"detent": main})
}

// TestScript runs each testdata/script/*.txtar. Beyond testscript's own commands
// and scriptCommands, a script has:
//
//	exec detent ...        the command under test
//	[namespaces]           the condition that user namespaces are allowed
//	[ginkgo]               the condition that the modules of $GINKGO/go.mod are cached or can be downloaded
//	$REPO                  the directory of the library module, for a replace directive
//
// A script without a go.mod is in the module example.com/m. Scripts share the
// user's Go caches, and reach no network.
func TestScript(t *testing.T) { testscript.Run(t, scriptParams(t)) }

func scriptParams(t *testing.T) testscript.Params {
	toolchain, cache := buildtest.Surroundings(t)
	return testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Cmds:                scriptCommands,
		Condition: func(name string) (bool, error) {
			switch name {
			case "namespaces":
				return testproc.CanRunAsUser(), nil
			case "ginkgo":
				return downloadGinkgo() == nil, nil
			}
			return false, errors.New("unknown condition " + name)
		},
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH"} {
				env.Setenv(name, toolchain.Vars[name])
			}
			env.Setenv("PATH", env.Getenv("PATH")+string(filepath.ListSeparator)+filepath.Join(toolchain.GOROOT, "bin"))
			env.Setenv("GOTOOLCHAIN", "local")
			env.Setenv("GOPROXY", "off")
			env.Setenv("GOFLAGS", "-buildvcs=false")
			env.Setenv("DETENT_CACHE", cache)
			env.Setenv("REPO", filepath.Dir(toolchain.GOWORK))
			env.Setenv("GINKGO", ginkgoModuleDir)
			return writeDefaultModule(env.WorkDir)
		},
	}
}

// ginkgoModuleDir holds a module that requires Ginkgo and Gomega, which detent itself must not.
var ginkgoModuleDir, _ = filepath.Abs(filepath.Join("testdata", "ginkgo"))

var downloadGinkgo = sync.OnceValue(func() error {
	cmd := exec.CommandContext(context.Background(), "go", "-C", ginkgoModuleDir, "mod", "download")
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	return cmd.Run()
})

func writeDefaultModule(dir string) error {
	for _, name := range []string{"go.mod", "go.work"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return nil
		}
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/m\n\ngo 1.27\n"), 0o666)
}

func cmdStatus(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM [ARGUMENT...]")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if got != want {
		ts.Fatalf("%s: exit status %d, want %d", strings.Join(args[1:], " "), got, want)
	}
}
