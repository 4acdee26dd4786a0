package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/bench/internal/measure"
)

const thirty = dozen + ` bufio cmp encoding/ascii85 encoding/binary encoding/pem encoding/xml flag fmt go/scanner
	hash/crc32 io io/fs log maps mime net/url text/scanner text/template`

// address matches a pointer in the name of a subtest, which differs on every run.
var address = regexp.MustCompile(`0x[0-9a-f]{8,}`)

// parity lists where detent test's verdicts and covered blocks are not go test's.
func parity() {
	dir, packages := *repoDir, *pattern
	if dir == "" {
		dir, packages = measure.Work, thirty
	}
	wantVerdicts, wantBlocks := observe(dir, "go test", packages)
	for _, runner := range []string{"detent test", "detent test -isolate"} {
		verdicts, blocks := observe(dir, runner, packages)
		fmt.Println(runner)
		compare("verdicts", wantVerdicts, verdicts)
		compare("blocks", wantBlocks, blocks)
	}
}

func observe(dir, runner, packages string) (verdicts, blocks map[string]string) {
	profile := filepath.Join(measure.Must(os.MkdirTemp(measure.Work, "")), "cover.out")
	out, _ := measure.Words("%s -count=1 -json -coverprofile=%s %s", runner, profile, packages).In(dir).Output()
	verdicts, blocks = make(map[string]string), make(map[string]string)
	for line := range bytes.Lines(out) {
		var e struct{ Action, Package, Test string }
		measure.Check(json.Unmarshal(line, &e))
		if e.Action == "pass" || e.Action == "fail" || e.Action == "skip" {
			verdicts[e.Package+" "+address.ReplaceAllString(e.Test, "0x")] += e.Action
		}
	}
	for line := range strings.Lines(string(measure.Must(os.ReadFile(profile)))) {
		if fields := strings.Fields(line); len(fields) == 3 && blocks[fields[0]] != "1" {
			blocks[fields[0]] = fields[2]
		}
	}
	return verdicts, blocks
}

func compare(what string, want, got map[string]string) {
	all := maps.Clone(want)
	maps.Copy(all, got)
	var differences []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if want[key] != got[key] {
			differences = append(differences, fmt.Sprintf("%s: go test %q, detent %q", key, want[key], got[key]))
		}
	}
	fmt.Printf("  %d of %d %s differ\n", len(differences), len(all), what)
	for _, d := range differences[:min(len(differences), 10)] {
		fmt.Println("   ", d)
	}
}
