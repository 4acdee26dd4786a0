package detent_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func dependencies(t *testing.T, format string, packages ...string) []string {
	t.Helper()
	if testing.Short() {
		t.Skip("runs the go command")
	}
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps", "-f", format}, packages...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
}

func TestTheLibraryBringsOnlyGoCmp(t *testing.T) {
	t.Parallel()
	got := dependencies(t, "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}",
		".", "./clocktest", "./dispatchtest", "./mvitest", "./storetest", "./streamtest")
	if !slices.Equal(got, []string{"github.com/google/go-cmp"}) {
		t.Errorf("got %v", got)
	}
}

func TestProductionPackagesDoNotImportTesting(t *testing.T) {
	t.Parallel()
	got := dependencies(t, "{{.ImportPath}}", "./clock", "./dispatch", "./entropy", "./mvi", "./store")
	if slices.Contains(got, "testing") || !slices.Contains(got, "context") {
		t.Errorf("got %v", got)
	}
}
