package testrun

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/launch"
	"github.com/detent/detent/cmd/detent/internal/quarantine"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/suite"
)

// ciRunVariables are equal in all jobs of one CI run, and in retries of those jobs.
var ciRunVariables = []string{"GITHUB_RUN_ID", "CI_PIPELINE_ID", "BUILDKITE_BUILD_ID", "CIRCLE_PIPELINE_ID", "BUILD_BUILDID"}

// newFingerprint describes the shard that is about to run. It returns nil for a
// run that is neither a shard nor one of several parts.
func newFingerprint(ctx context.Context, launcher *launch.Launcher, plan *build.Plan, opts suite.Options) *results.Fingerprint {
	if opts.Shard.Total == 0 && len(opts.Parts) == 0 {
		return nil
	}
	root := opts.Config.Dir
	f := &results.Fingerprint{Origin: findOrigin(ctx, root), Settings: describeSettings(launcher, plan, opts), Sources: make(map[string]string)}
	for name, value := range f.Settings {
		f.Settings[name] = launcher.Redactor().Redact(strings.ReplaceAll(value, root, "."))
	}
	for _, target := range plan.Targets {
		if target.Loaded() {
			f.Sources[target.ImportPath] = target.Code()
		}
	}
	if opts.Shard.Total > 0 {
		f.Files = digestDataFiles(root, launcher)
	}
	return f
}

// attachFingerprint sets run.Fingerprint to f, which may be nil, without the files that the tests wrote.
func attachFingerprint(run *results.Run, f *results.Fingerprint, root string) {
	run.Fingerprint = f
	if f == nil {
		return
	}
	for _, p := range run.Packages {
		for _, name := range p.Inputs {
			if before, ok := f.Files[name]; ok && before != digestFile(filepath.Join(root, name)) {
				delete(f.Files, name)
			}
		}
	}
}

func findOrigin(ctx context.Context, root string) map[string]string {
	origin := make(map[string]string)
	for _, name := range ciRunVariables {
		if value := os.Getenv(name); value != "" {
			origin[name] = value
		}
	}
	// The tree covers the committed files that only a child process or a service reads.
	if tree, err := exec.CommandContext(ctx, "git", "-C", root, "rev-parse", "HEAD:./").Output(); err == nil {
		origin["git tree"] = fmt.Sprintf("%.12s", tree)
	}
	return origin
}

func describeSettings(launcher *launch.Launcher, plan *build.Plan, opts suite.Options) map[string]string {
	var buildFlags, testFlags []string
	for _, name := range []string{"race", "msan", "asan"} {
		if plan.Enabled(name) {
			buildFlags = append(buildFlags, "-"+name)
		}
	}
	for _, name := range []string{"tags", "gcflags", "asmflags", "ldflags", "mod", "modfile"} {
		if value, _ := plan.Flag(name); value != "" {
			buildFlags = append(buildFlags, "-"+name+"="+value)
		}
	}
	buildFlags = append(buildFlags, launcher.Environment.GoVars()...)
	for _, arg := range opts.Args {
		// Package testing's other flags change only the output or the speed.
		if !strings.HasPrefix(arg, "-test.") || strings.HasPrefix(arg, "-test.short") {
			testFlags = append(testFlags, arg)
		}
	}
	processSettings, _ := json.Marshal(opts.Settings)
	return map[string]string{
		results.BuildSetting:          strings.Join(buildFlags, " "),
		"test flags":                  strings.Join(testFlags, " "),
		"isolation and -timeout-each": string(processSettings),
		"engine":                      strconv.FormatBool(plan.Engine),
		"-run":                        opts.Run,
		"-skip":                       opts.Skip,
		"-order":                      strings.Join(opts.Order, ","),
		"-count":                      strconv.Itoa(opts.Count),
		"-cpu":                        opts.CPU,
		"-timeout":                    opts.Timeout.String(),
		"-quarantined":                strconv.FormatBool(opts.OnlyQuarantined),
		"-env":                        launcher.EnvironmentName,
		config.FileName:               digestFile(filepath.Join(opts.Config.Dir, config.FileName)),
		quarantine.FileName:           digestFile(filepath.Join(opts.Config.Dir, quarantine.FileName)),
	}
}

// digestDataFiles returns the digests of the files below root that are not Go
// sources. Which of them other shards will read is not known here.
func digestDataFiles(root string, launcher *launch.Launcher) map[string]string {
	// These bound the size of the results and the delay before the first test.
	const maxFiles, maxBytes = 10_000, 256 << 20
	digests, totalBytes := make(map[string]string), int64(0)
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || filepath.Ext(name) == ".go":
			return nil
		case len(digests) == maxFiles:
			return fs.SkipAll
		case entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "node_modules" || entry.Name() == "vendor"):
			return fs.SkipDir
		}
		path := filepath.Join(root, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && totalBytes+info.Size() <= maxBytes {
			totalBytes += info.Size()
			digests[launcher.Redactor().Redact(name)] = digestFile(path)
		}
		return nil
	})
	return digests
}

// digestFile returns "" for a file that cannot be opened.
func digestFile(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	_, _ = io.Copy(hash, file) // a partial read gives a digest that matches no other
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}
