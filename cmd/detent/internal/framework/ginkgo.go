package framework

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/detent/detent/cmd/detent/internal/build"
)

// ginkgo supports the tests that call RunSpecs. Only Ginkgo 2 has a shim, so a suite of Ginkgo 1 is one test.
var ginkgo = adapter{
	findShim:       findGinkgoShim,
	findSuites:     findGinkgoSuites,
	formatSeedFlag: func(seed uint64) string { return fmt.Sprint("-ginkgo.seed=", 1+seed%(1<<31)) },
}

const ginkgoPath = "github.com/onsi/ginkgo"

//go:embed _shim/ginkgo.go
var ginkgoShimSource string

var getGinkgoShim = sync.OnceValue(func() build.Shim { return build.Shim{Name: "ginkgo", Source: prefixImports(ginkgoShimSource)} })

// isWithinPath reports whether importPath, as go list -test gives it, is root or below it.
func isWithinPath(importPath, root string) bool {
	importPath, _, _ = strings.Cut(importPath, " ")
	return strings.HasPrefix(importPath+"/", root+"/")
}

// listImporters returns the target's packages that are outside root and import a package within it.
func listImporters(target *build.Target, root string) []*build.Package {
	return slices.DeleteFunc(target.ListPackages(), func(pkg *build.Package) bool {
		return isWithinPath(pkg.ImportPath, root) || !slices.ContainsFunc(pkg.Imports, func(path string) bool { return isWithinPath(path, root) })
	})
}

func listFiles(pkgs []*build.Package) (paths []string) {
	for _, pkg := range pkgs {
		for _, name := range pkg.GoFiles {
			paths = append(paths, filepath.Join(pkg.Dir, name))
		}
	}
	return paths
}

func findGinkgoShim(target *build.Target) (build.Shim, bool) {
	importers := listImporters(target, ginkgoPath+"/v2")
	// Before Go 1.17 a go.mod need not list the modules of indirect imports, which the shim could then not import.
	if own := target.ListPackages()[0].Module; own != nil && version.Compare("go"+own.GoVersion, "go1.17") < 0 {
		importers = slices.DeleteFunc(importers, func(pkg *build.Package) bool { return pkg.Module == nil || pkg.Module.Path != own.Path })
	}
	callsRunSpecs := slices.ContainsFunc(listFiles(importers), func(path string) bool {
		source, _ := os.ReadFile(path) // the compiler reports a file that cannot be read
		return bytes.Contains(source, []byte("RunSpecs"))
	})
	if !callsRunSpecs {
		return build.Shim{}, false
	}
	return getGinkgoShim(), true
}

func findGinkgoSuites(target *build.Target) []string {
	importers := listImporters(target, ginkgoPath)
	if len(importers) == 0 {
		return nil
	}
	own := slices.DeleteFunc(target.ListPackages(), func(pkg *build.Package) bool { return pkg.Dir != target.Dir })
	index := IndexSources(slices.Compact(slices.Sorted(slices.Values(listFiles(append(importers, own...))))))
	return slices.DeleteFunc(slices.Clone(target.Tests), func(test string) bool {
		return !index.refersTo(test, func(name string) bool { return strings.HasPrefix(name, "RunSpecs") })
	})
}
