// Package environment gives tests the conditions that detent.toml declares, instead of
// those that they would inherit: variables, a toolchain, a platform, and running services.
package environment

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Environment is one [env.NAME] table. The zero value changes nothing.
type Environment struct {
	// Vars are set for the tests.
	Vars map[string]string `toml:"vars" json:"vars,omitempty"`
	// Clean keeps from the tests all inherited variables but the essential ones and those in Allow.
	Clean bool `toml:"clean" json:"clean,omitempty"`
	// Allow and Secrets hold names of variables, in which * matches anything.
	Allow   []string `toml:"allow" json:"allow,omitempty"`
	Secrets []string `toml:"secrets" json:"secrets,omitempty"`

	Timezone string `toml:"timezone" json:"timezone,omitempty"`
	Locale   string `toml:"locale" json:"locale,omitempty"`
	Cores    int    `toml:"cores" json:"cores,omitempty"`

	// Flags are go's build flags, one word each.
	Flags []string `toml:"flags" json:"flags,omitempty"`
	// Go is an exact release, such as 1.27.3.
	Go string `toml:"go" json:"go,omitempty"`
	// Platform is GOOS/GOARCH, and Exec the command that runs its binaries.
	Platform string   `toml:"platform" json:"platform,omitempty"`
	Exec     []string `toml:"exec" json:"exec,omitempty"`

	// Services names [service.NAME] tables, which are started in this order.
	Services []string `toml:"services" json:"services,omitempty"`
}

// Validate reports the first setting that is wrong on any machine, as "key: why".
func (e Environment) Validate(services map[string]Service) error {
	if err := cmp.Or(validateNames("vars", e.Vars), validatePatterns("allow", e.Allow), validatePatterns("secrets", e.Secrets)); err != nil {
		return err
	}
	for i, name := range e.Services {
		if _, ok := services[name]; !ok {
			return fmt.Errorf("services: there is no [service.%s]", name)
		}
		if slices.Contains(e.Services[:i], name) {
			return fmt.Errorf("services: %s is listed twice", name)
		}
	}
	goos, goarch, _ := strings.Cut(e.Platform, "/")
	switch {
	case len(e.Allow) > 0 && !e.Clean:
		return errors.New("allow: has no effect without clean = true")
	case e.Cores < 0:
		return errors.New("cores: expected 1 or more")
	case e.Platform != "" && (goos == "" || goarch == ""):
		return fmt.Errorf(`platform: %q is not GOOS/GOARCH, such as "linux/arm64"`, e.Platform)
	case e.Go != "" && !release.MatchString(e.Go):
		return fmt.Errorf(`go: %q is not an exact release, such as "1.27.3"`, e.Go)
	case slices.ContainsFunc(e.Flags, func(flag string) bool { return !strings.HasPrefix(flag, "-") }):
		return errors.New(`flags: write each flag as one word, such as "-tags=integration"`)
	}
	return nil
}

var release = regexp.MustCompile(`^(go)?1\.\d+(\.|rc)\d+$`)

func validatePatterns(key string, patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%s: %q is not a variable's name or a pattern such as AWS_*", key, pattern)
		}
	}
	return nil
}

func validateNames(key string, vars map[string]string) error {
	for name := range vars {
		if name == "" || strings.ContainsAny(name, "= \x00") {
			return fmt.Errorf("%s: %q is not a variable's name", key, name)
		}
	}
	return nil
}

// GoVars returns the KEY=value settings for the go command: the toolchain, the platform, and those
// of Vars that are go's own.
func (e Environment) GoVars() []string {
	var vars []string
	if e.Go != "" {
		vars = append(vars, "GOTOOLCHAIN=go"+strings.TrimPrefix(e.Go, "go"))
	}
	if goos, goarch, ok := strings.Cut(e.Platform, "/"); ok {
		vars = append(vars, "GOOS="+goos, "GOARCH="+goarch)
	}
	for _, v := range FormatVars(e.Vars) {
		if matchesName(v, goBuildVars) {
			vars = append(vars, v)
		}
	}
	return vars
}

var goBuildVars = []string{"CGO_*", "CC", "CXX", "GOFLAGS", "GOEXPERIMENT", "GOFIPS140", "GOAMD64", "GOARM", "GOARM64", "GO386", "GORISCV64", "GOWASM"}

// TestVars returns the KEY=value settings for the tests.
func (e Environment) TestVars() ([]string, error) {
	var vars []string
	if e.Timezone != "" {
		// Go would take an unknown zone for UTC, and say nothing.
		if _, err := time.LoadLocation(e.Timezone); err != nil {
			return nil, fmt.Errorf(`timezone: this machine has no zone %q; names look like "Asia/Tokyo", and come with the tzdata package`, e.Timezone)
		}
		vars = append(vars, "TZ="+e.Timezone)
	}
	if e.Locale != "" {
		vars = append(vars, "LANG="+e.Locale, "LC_ALL="+e.Locale, "LANGUAGE=")
	}
	if e.Cores > 0 {
		vars = append(vars, "GOMAXPROCS="+strconv.Itoa(e.Cores))
	}
	return append(vars, FormatVars(e.Vars)...), nil
}

// essentialVars say where things are on this machine, and so survive Clean.
var essentialVars = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOCOVERDIR",
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// Inherited returns the variables of this process that the tests get.
func (e Environment) Inherited() []string {
	// Go's WebAssembly launcher has 12 kB for arguments and variables, less than many machines have set.
	if !e.Clean && !strings.HasSuffix(e.Platform, "/wasm") {
		return os.Environ()
	}
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return !matchesName(v, essentialVars) && !matchesName(v, e.Allow) })
}

// matchesName reports whether the name in KEY=value fits one of the patterns, in any letter case.
func matchesName(variable string, patterns []string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name))
		return ok
	})
}

// FormatVars returns vars as KEY=value settings, sorted by name.
func FormatVars(vars map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		list = append(list, name+"="+vars[name])
	}
	return list
}

// qemuNames gives qemu's names for the architectures that Go calls something else.
var qemuNames = map[string]string{"arm64": "aarch64", "amd64": "x86_64", "386": "i386", "loong64": "loongarch64", "mipsle": "mipsel", "mips64le": "mips64el"}

// Launcher returns the command that goes before a test binary. It is nil if the binary runs by
// itself, or through the wrapper that comes with Go. Relative paths start from dir.
func (e Environment) Launcher(dir string) ([]string, error) {
	goos, goarch, _ := strings.Cut(e.Platform, "/")
	switch {
	case len(e.Exec) > 0:
		program, err := findProgram(e.Exec[0], dir, nil)
		if err != nil {
			return nil, fmt.Errorf("exec: %w", err)
		}
		return append([]string{program}, e.Exec[1:]...), nil
	case e.Platform == "" || goos == runtime.GOOS && (goarch == runtime.GOARCH || goarch == "386" && runtime.GOARCH == "amd64"):
		return nil, nil
	case e.Platform == "js/wasm":
		if _, err := exec.LookPath("node"); err != nil {
			return nil, errors.New("js/wasm tests run under Node.js, and node is not in PATH")
		}
		return nil, nil
	case goos == "linux" && runtime.GOOS == "linux":
		name := "qemu-" + cmp.Or(qemuNames[goarch], goarch)
		for _, candidate := range []string{name, name + "-static"} {
			if program, err := exec.LookPath(candidate); err == nil {
				return []string{program}, nil
			}
		}
		return nil, fmt.Errorf("%s tests run under %s, which is not in PATH; install the qemu-user package, or set exec", e.Platform, name)
	}
	return nil, fmt.Errorf("this machine cannot run %s binaries by itself; set exec to the command that can", e.Platform)
}

// findProgram returns the absolute path of a program, looking in the directories of first before PATH.
func findProgram(name, dir string, first []string) (string, error) {
	if strings.ContainsAny(name, `/\`) {
		program, err := exec.LookPath(resolvePath(dir, name))
		if err != nil {
			return "", fmt.Errorf("%s is missing, or is not executable", name)
		}
		return program, nil
	}
	for _, searchDir := range first {
		if program, err := exec.LookPath(filepath.Join(searchDir, name)); err == nil {
			return program, nil
		}
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not installed: it is not in %s", name, strings.Join(append(slices.Clip(first), "PATH"), " or "))
	}
	return program, nil
}

func resolvePath(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}
