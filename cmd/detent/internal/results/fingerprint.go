package results

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// A Fingerprint records what a shard ran, in terms that are equal on every
// machine and in every checkout. Two shards conflict if a key that both have
// differs.
type Fingerprint struct {
	// Origin identifies the CI run and the commit. All parts of a run share it.
	Origin map[string]string `json:"origin,omitempty"`
	// Settings holds the flags and the configuration. All shards of a part share it.
	Settings map[string]string `json:"settings,omitempty"`
	// Sources holds a digest of each package's sources, imports and testdata, by import path.
	Sources map[string]string `json:"sources,omitempty"`
	// Files holds a digest of the project's other files, by relative path. Only
	// those in some Package.Inputs are compared: the rest may be outputs.
	Files map[string]string `json:"files,omitempty"`
}

// findConflicts returns why shards a and b of one part cannot belong to one run.
// inputs is the set of files that the tests of any shard read.
func findConflicts(a, b *Run, inputs map[string]bool) (conflicts []string) {
	add := func(what string, names []string) {
		if len(names) > 0 {
			conflicts = append(conflicts, fmt.Sprintf("%s and %s differ in %s: %s", a.describe(), b.describe(), what, JoinTruncated(names)))
		}
	}
	add("their settings", describeDifferences(a.collectSettings(), b.collectSettings()))
	if a.Shard.Total > 0 {
		add("the packages that they select", slices.Concat(listMissingPackages(a, b), listMissingPackages(b, a)))
	}
	if a.Fingerprint == nil || b.Fingerprint == nil {
		add("the sources, test data or flags of", listDifferingKeys(a.collectCodes(), b.collectCodes()))
		return conflicts
	}
	add("the sources or test data of", listDifferingKeys(a.Fingerprint.Sources, b.Fingerprint.Sources))
	add("files that tests read", slices.DeleteFunc(listDifferingKeys(a.Fingerprint.Files, b.Fingerprint.Files), func(path string) bool { return !inputs[path] }))
	return conflicts
}

// findPartConflicts is findConflicts for shards of different parts, whose settings may differ.
func findPartConflicts(a, b *Run) []string {
	if a.Fingerprint == nil || b.Fingerprint == nil {
		return nil
	}
	differences := describeDifferences(a.Fingerprint.Origin, b.Fingerprint.Origin)
	// The platform and the build flags decide which files a package's digest covers.
	if a.Platform == b.Platform && a.GoVersion == b.GoVersion && a.Fingerprint.Settings[BuildSetting] == b.Fingerprint.Settings[BuildSetting] {
		for _, path := range listDifferingKeys(a.Fingerprint.Sources, b.Fingerprint.Sources) {
			differences = append(differences, "the sources of "+path)
		}
	}
	if differences == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s and %s are from different runs; they differ in %s", a.Part, b.Part, JoinTruncated(differences))}
}

// BuildSetting is the key, in Fingerprint.Settings, of all that affects which files are compiled.
const BuildSetting = "build flags"

// collectSettings includes those that every release records outside the fingerprint.
func (r *Run) collectSettings() map[string]string {
	settings := map[string]string{
		"Go version": r.GoVersion, "platform": r.Platform, "-virtual": strconv.FormatBool(r.Virtual),
		"use of -run, -skip or -order": strconv.FormatBool(r.Filtered), "coverage": strconv.FormatBool(r.Coverage != nil),
	}
	if r.Fingerprint != nil {
		maps.Copy(settings, r.Fingerprint.Origin)
		maps.Copy(settings, r.Fingerprint.Settings)
	}
	return settings
}

func (r *Run) collectCodes() map[string]string {
	codes := make(map[string]string)
	for _, p := range r.Packages {
		if p.Code != "" {
			codes[p.Path] = p.Code
		}
	}
	return codes
}

// listMissingPackages returns the packages of a that b lacks. A shard lists even those that it leaves to others.
func listMissingPackages(a, b *Run) (paths []string) {
	listed := make(map[string]bool)
	for _, p := range b.Packages {
		listed[p.Path] = true
	}
	for _, p := range a.Packages {
		if !listed[p.Path] {
			paths = append(paths, p.Path)
		}
	}
	return paths
}

func listDifferingKeys(a, b map[string]string) (keys []string) {
	for key, value := range a {
		if other, ok := b[key]; ok && other != value {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func describeDifferences(a, b map[string]string) (differences []string) {
	for _, key := range listDifferingKeys(a, b) {
		differences = append(differences, fmt.Sprintf("%s (%q and %q)", key, a[key], b[key]))
	}
	return differences
}
