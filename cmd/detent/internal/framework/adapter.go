package framework

import (
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/detent/detent/cmd/detent/internal/build"
)

// An adapter supports a framework that runs its own cases inside one top-level
// test, a suite, and can do so only once in a process. A framework that calls
// t.Run needs none.
type adapter struct {
	// findShim returns the file that makes the target's cases look like subtests, if it needs one.
	// It must define the flags that [FormatShardFlag] and [ListResumeFlags] return.
	findShim func(*build.Target) (build.Shim, bool)
	// findSuites returns the target's top-level tests that are suites.
	findSuites func(*build.Target) []string
	// formatSeedFlag returns the flag that fixes the order of a suite's cases.
	formatSeedFlag func(seed uint64) string
}

var adapters = []*adapter{&ginkgo}

// RerunAttribute is the key of the attribute by which a shim gives a flag that a rerun of its test needs.
const RerunAttribute = "detent.rerun"

// ListShims returns the files that the target's frameworks need. It suits [build.Options.Shims].
func ListShims(target *build.Target) (shims []build.Shim) {
	for _, a := range adapters {
		if shim, ok := a.findShim(target); ok {
			shims = append(shims, shim)
		}
	}
	return shims
}

// RunsOncePerProcess reports whether a top-level test belongs to a framework that
// ends the process if the test runs twice, or if -test.count or -test.parallel is set.
func RunsOncePerProcess(target *build.Target, test string) bool {
	return findAdapters(target)[test] != nil
}

// ListSuites returns the top-level tests whose cases a shim reports as subtests.
func ListSuites(target *build.Target) []string {
	if !target.HasShim() {
		return nil
	}
	return slices.Sorted(maps.Keys(findAdapters(target)))
}

// FormatSeedFlag returns the flag that makes seed decide the order of a top-level
// test's cases, or "" if its framework does not shuffle them.
func FormatSeedFlag(target *build.Target, test string, seed uint64) string {
	if a := findAdapters(target)[test]; a != nil {
		return a.formatSeedFlag(seed)
	}
	return ""
}

// FormatShardFlag returns the flag that selects the cases of a top-level test that belong
// to shard index, from 1, of shardCount. It returns "" if no shim can divide the test.
func FormatShardFlag(target *build.Target, test string, index, shardCount int) string {
	if !slices.Contains(ListSuites(target), test) {
		return ""
	}
	return fmt.Sprintf("-detent.shard=%d/%d", index, shardCount)
}

// ListResumeFlags returns the flags that continue a top-level test after its process
// crashed, without the cases that had started. It returns nil if no shim can do that.
func ListResumeFlags(target *build.Target, test string, started []string) (flags []string) {
	if !slices.Contains(ListSuites(target), test) {
		return nil
	}
	for _, name := range started {
		flags = append(flags, "-detent.started="+name)
	}
	return flags
}

// adapterCache holds the results of findAdapters, by the target's import path and key.
var adapterCache sync.Map

// findAdapters returns the adapter of each of the target's suites.
func findAdapters(target *build.Target) map[string]*adapter {
	key := [2]string{target.ImportPath, target.Key}
	if cached, ok := adapterCache.Load(key); ok {
		return cached.(map[string]*adapter)
	}
	bySuite := make(map[string]*adapter)
	for _, a := range adapters {
		for _, test := range a.findSuites(target) {
			bySuite[test] = a
		}
	}
	adapterCache.Store(key, bySuite)
	return bySuite
}

// prefixImports renames the imports of a shim's source, since the user's package may declare their names.
func prefixImports(source string) string {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ImportsOnly)
	if err != nil {
		panic(err) // source is embedded
	}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		name := path.Base(strings.TrimSuffix(importPath, "/v2"))
		source = strings.Replace(source, "\t"+spec.Path.Value, "\t_detent_"+name+" "+spec.Path.Value, 1)
		source = regexp.MustCompile(`([^\w/.])(`+name+`\.[A-Z])`).ReplaceAllString(source, "${1}_detent_$2")
	}
	return source
}
