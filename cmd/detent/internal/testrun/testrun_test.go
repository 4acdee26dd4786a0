package testrun

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/suite"
)

func TestRunRepeatsInOneProcess(t *testing.T) {
	dir := t.TempDir()
	writeFile := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GOWORK", "off")
	writeFile("go.mod", "module example.com/m\n\ngo 1.27\n")
	writeFile("m_test.go", `package m

import (
	"os"
	"testing"
)

func TestA(t *testing.T) {
	if verdict, _ := os.ReadFile("verdict"); string(verdict) != "pass" {
		t.Fail()
	}
}`)
	toolchain, err := build.FindToolchain(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	call := Call{Toolchain: toolchain, Stdout: &stdout, Stderr: &stderr, Options: Options{
		Build: build.Options{Dir: dir}, Suite: suite.Options{Count: 1}, Outputs: report.Outputs{Results: "r.json"},
	}}
	for _, expected := range []Status{Passed, Failed, Passed} {
		writeFile("verdict", map[Status]string{Passed: "pass", Failed: "fail"}[expected])
		if status, err := Run(t.Context(), call); status != expected || err != nil {
			t.Fatalf("status %d and error %v, expected status %d\n%s%s", status, err, expected, &stdout, &stderr)
		}
		if run, err := results.Read(filepath.Join(dir, "r.json")); err != nil || run.Failed() != (expected == Failed) {
			t.Fatalf("results %+v and error %v, expected status %d", run, err, expected)
		}
	}
	if saved := results.Saved(filepath.Join(dir, ".detent", results.DirName)); len(saved) != 3 {
		t.Errorf("saved %q, expected the three runs and no placeholder", saved)
	}
}
