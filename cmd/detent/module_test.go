package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
)

// The workspace hides what would break go install, go get -tool and the golangci-lint plugin.
func TestModuleResolvesWithoutWorkspace(t *testing.T) {
	text, err := os.ReadFile("go.mod")
	if err != nil {
		t.Fatal(err)
	}
	mod, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		t.Fatal(err)
	}
	if len(mod.Replace)+len(mod.Exclude) > 0 {
		t.Error("go install refuses a go.mod with replace or exclude directives")
	}
	for _, required := range mod.Require {
		if strings.HasPrefix(required.Mod.Path, "github.com/detent/detent") {
			t.Errorf("the command requires %s, so go get -tool would change a project's version of it", required.Mod.Path)
		}
	}
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f={{if false}}{{end}}", "./...")
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("go list with GOWORK=off: %v\n%s", err, output)
	}
}
