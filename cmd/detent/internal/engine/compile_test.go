package engine_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/detent/detent/cmd/detent/internal/build/buildtest"
	"github.com/detent/detent/cmd/detent/internal/engine"
)

// A hook may be in a package that no other test imports.
func TestEveryChangedPackageCompiles(t *testing.T) {
	t.Parallel()
	toolchain, cache := buildtest.Surroundings(t)
	e, err := engine.Install(cache, engine.Toolchain{
		GOROOT: toolchain.GOROOT, GOVERSION: toolchain.GOVERSION, GOARCH: toolchain.GOARCH, GOMODCACHE: toolchain.GOMODCACHE,
	})
	if err != nil {
		t.Fatal(err)
	}
	program, env := "go", os.Environ()
	if e.GOROOT != "" {
		program, env = filepath.Join(e.GOROOT, "bin", "go"), append(env, "GOROOT="+e.GOROOT, "GOTOOLCHAIN=local")
	}
	cmd := exec.Command(program, append([]string{"build", "-overlay", e.OverlayFile}, e.Packages...)...)
	cmd.Env = env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
