package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	libraryModulePath = "github.com/detent/detent"
	commandModulePath = libraryModulePath + "/cmd/detent"
)

// importOrder lists every package of this module below its root. A package may
// import only those after it. Test files are exempt.
var importOrder = strings.Fields(`
	internal/systemtest internal/testrun internal/lintrun internal/report
	internal/diagnose internal/explore internal/trial/trialtest internal/trial
	internal/suite internal/launch internal/framework internal/cilog
	internal/history internal/results internal/quarantine internal/artifacts
	internal/token internal/trace internal/failure internal/testproc
	internal/build/buildtest internal/build
	internal/engine internal/engine/memnet internal/engine/wire internal/engine/choose
	internal/config internal/environment lint/golangci lint
	internal/ci internal/shard internal/tomlfile
	internal/english internal/outfile internal/procgroup internal/redact
	internal/self internal/spelling internal/spool internal/textfile internal/lazyregexp
`)

func TestImportsFollowOrder(t *testing.T) {
	order := []string{commandModulePath}
	for _, dir := range importOrder {
		order = append(order, commandModulePath+"/"+dir)
	}
	graph := listImports(t, ".Imports")
	for _, path := range order {
		if _, exists := graph[path]; !exists {
			t.Errorf("importOrder lists %s, which does not exist", path)
		}
	}
	for path, imports := range graph {
		index := slices.Index(order, path)
		if index < 0 {
			t.Errorf("%s is missing from importOrder", path)
			continue
		}
		for _, imported := range imports {
			if slices.Contains(order[:index], imported) {
				t.Errorf("%s imports %s, which precedes it in importOrder", path, imported)
			}
		}
	}
}

func TestCommandDoesNotImportLibrary(t *testing.T) {
	isWithin := func(path, module string) bool { return strings.HasPrefix(path+"/", module+"/") }
	for path, imports := range listImports(t, ".Imports", ".TestImports", ".XTestImports") {
		for _, imported := range imports {
			if isWithin(imported, libraryModulePath) && !isWithin(imported, commandModulePath) {
				t.Errorf("%s imports %s, which is outside the command's module", path, imported)
			}
		}
	}
}

// listImports maps each package of this module to the import paths in the given fields of go list.
func listImports(t *testing.T, fields ...string) map[string][]string {
	t.Helper()
	format := "-f={{.ImportPath}}"
	for _, field := range fields {
		format += "{{range " + field + "}} {{.}}{{end}}"
	}
	cmd := exec.CommandContext(t.Context(), "go", "list", "-e", format, "./...")
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	graph := make(map[string][]string)
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		graph[paths[0]] = paths[1:]
	}
	return graph
}
