package engine

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestInstallRepairsDamagedFiles(t *testing.T) {
	cacheDir, toolchain := t.TempDir(), hostToolchain(t)
	install := func(expectedNew bool) *Engine {
		t.Helper()
		e, err := Install(cacheDir, toolchain)
		if err != nil || e.New != expectedNew {
			t.Fatalf("Install returned %+v, %v; expected New to be %v", e, err, expectedNew)
		}
		return e
	}
	e := install(true)
	for _, path := range []string{e.OverlayFile, e.Replace[toolchain.path("runtime/proc.go")]} {
		original, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, make([]byte, len(original)), 0o666); err != nil {
			t.Fatal(err)
		}
		install(true)
		if repaired, _ := os.ReadFile(path); string(repaired) != string(original) {
			t.Errorf("%s was not repaired", path)
		}
		install(false)
	}
}

func TestAliasGOROOTWithoutSymlinkPrivilege(t *testing.T) {
	goroot, alias := t.TempDir(), filepath.Join(t.TempDir(), linkName)
	if err := os.CopyFS(goroot, fstest.MapFS{"VERSION": {}, "bin/go": {}}); err != nil {
		t.Fatal(err)
	}
	if err := aliasGOROOT(goroot, alias, func(_, _ string) error { return fs.ErrPermission }); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(alias, "bin", "go")); err != nil {
		t.Error(err)
	}
}
