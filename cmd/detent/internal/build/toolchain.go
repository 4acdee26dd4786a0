package build

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Toolchain is what go env says in one directory.
type Toolchain struct {
	GOROOT, GOVERSION, GOTOOLDIR       string
	GOOS, GOARCH                       string
	GOFLAGS                            string
	GOMOD, GOWORK                      string
	GOCACHE, GOMODCACHE, GOPATH, GOENV string

	// Vars holds every variable, those above included.
	Vars map[string]string `json:"-"`
}

// minGoRelease is the oldest toolchain that detent supports.
const minGoRelease = "go1.27"

// FindToolchain asks go for its settings in dir, with env added to the environment.
// A toolchain older than Go 1.27 is an error.
func FindToolchain(ctx context.Context, dir string, env []string) (*Toolchain, error) {
	out, err := goOutput(goCommand(ctx, dir, env, "env", "-json"), io.Discard)
	if err != nil {
		return nil, err
	}
	t := new(Toolchain)
	if err := errors.Join(json.Unmarshal(out, t), json.Unmarshal(out, &t.Vars)); err != nil {
		return nil, fmt.Errorf("reading the output of go env: %w", err)
	}
	if version.Compare(version.Lang(t.Release()), minGoRelease) < 0 {
		return nil, OldToolchainError(cmp.Or(t.Release(), "an older release"))
	}
	return t, nil
}

// OldToolchainError returns the error for an unsupported toolchain, which found describes.
func OldToolchainError(found string) error {
	return fmt.Errorf("%s or later is required, and the go command here is %s; install it from https://go.dev/dl, or set GOTOOLCHAIN=%[1]s.0", minGoRelease, found)
}

var releasePattern = regexp.MustCompile(`go\d+(\.\d+)*((rc|beta)\d+)?`)

// ParseRelease returns the release in a GOVERSION, without experiments or a vendor's
// suffix: "go1.27.5" for "go1.27.5-X:nodwarf5". It returns "" if there is none.
func ParseRelease(goVersion string) string { return releasePattern.FindString(goVersion) }

// Release returns [ParseRelease] of t.GOVERSION.
func (t *Toolchain) Release() string { return ParseRelease(t.GOVERSION) }

// Root returns the directory of the workspace or else the main module, or ""
// outside both.
func (t *Toolchain) Root() string {
	for _, file := range []string{t.GOWORK, t.GOMOD} {
		if filepath.IsAbs(file) && file != os.DevNull {
			return filepath.Dir(file)
		}
	}
	return ""
}

// digest covers the settings that may change a package's binary.
func (t *Toolchain) digest() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t.Vars)) {
		if name != "GOGCCFLAGS" && name != "GOMOD" { // a random directory; the caller's module
			parts = append(parts, name, t.Vars[name])
		}
	}
	return Digest(parts...)
}

// isExternal reports whether pkg is part of Go or of a downloaded module. Their files
// are many, and seldom edited.
func (t *Toolchain) isExternal(pkg *Package) bool {
	return pkg.Standard || isWithin(t.GOMODCACHE, pkg.Dir)
}

// Flags returns the words of GOFLAGS.
func (t *Toolchain) Flags() []string { return SplitWords(t.GOFLAGS) }

// launcher returns the program through which go runs a foreign platform's binaries.
func (t *Toolchain) launcher() []string {
	if t.GOOS == runtime.GOOS && t.GOARCH == runtime.GOARCH {
		return nil
	}
	name := "go_" + t.GOOS + "_" + t.GOARCH + "_exec"
	for _, candidate := range []string{name, filepath.Join(t.GOROOT, "lib", "wasm", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return []string{path}
		}
	}
	return nil
}

// SplitWords splits s as go splits GOFLAGS and -exec: at spaces, except in a
// word that is wrapped in single or double quotes.
func SplitWords(s string) []string {
	var words []string
	for s = strings.TrimSpace(s); s != ""; s = strings.TrimSpace(s) {
		var word string
		if s[0] == '"' || s[0] == '\'' {
			word, s, _ = strings.Cut(s[1:], s[:1])
		} else if i := strings.IndexAny(s, " \t\r\n"); i >= 0 {
			word, s = s[:i], s[i:]
		} else {
			word, s = s, ""
		}
		words = append(words, word)
	}
	return words
}

// Go runs the go command with the caller's standard streams, for the jobs that
// detent leaves to it. It returns go's exit status.
func Go(ctx context.Context, args ...string) (int, error) {
	cmd := goCommand(ctx, "", nil, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

func goCommand(ctx context.Context, dir string, env []string, args ...string) *exec.Cmd {
	program := "go"
	for _, setting := range env {
		if root, ok := strings.CutPrefix(setting, "GOROOT="); ok && root != "" {
			program = filepath.Join(root, "bin", "go") // the one in PATH may be of another release
		}
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	if runtime.GOOS != "windows" {
		// An interrupt lets go wait for its compilers and remove its work directory.
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// goOutput runs cmd and returns its standard output. What go says on standard
// error becomes the error if it fails, and goes to log if not.
func goOutput(cmd *exec.Cmd, log io.Writer) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, goError(err, stderr.String())
	}
	_, _ = stderr.WriteTo(log)
	return out, nil
}

func goError(err error, stderr string) error {
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("the go command is not in PATH; install Go from https://go.dev/dl")
	}
	return errors.New(cmp.Or(strings.TrimSpace(stderr), "go: "+err.Error()))
}

// SplitFlag takes apart a one-word flag such as -tags=x or --race.
func SplitFlag(word string) (name, value string, hasValue bool) {
	return strings.Cut(strings.TrimPrefix(strings.TrimPrefix(word, "-"), "-"), "=")
}

// lastFlag returns the value that go would use for the named flag.
func lastFlag(flags []string, name string) (value string, set bool) {
	for _, word := range slices.Backward(flags) {
		if n, v, _ := SplitFlag(word); n == name {
			return v, true
		}
	}
	return "", false
}

func withoutFlags(flags []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(flags), func(word string) bool {
		name, _, _ := SplitFlag(word)
		return slices.Contains(names, name)
	})
}

// Flag returns the value of one of the user's build flags, GOFLAGS included.
func (p *Plan) Flag(name string) (value string, set bool) {
	return lastFlag(append(p.Toolchain.Flags(), p.opts.Flags...), name)
}

// Enabled reports whether one of the user's boolean build flags, such as race, is on.
func (p *Plan) Enabled(name string) bool {
	value, set := p.Flag(name)
	on, _ := strconv.ParseBool(cmp.Or(value, "true"))
	return set && on
}

// getenv returns the value of a variable in the environment of go and of the tests.
func (p *Plan) getenv(name string) string {
	if value, set := lastFlag(p.opts.Env, name); set {
		return value
	}
	return os.Getenv(name)
}

// abs resolves a path as go will, in the directory where it runs.
func (p *Plan) abs(path string) string {
	path = resolve(p.opts.Dir, path)
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// resolve takes path as relative to dir, unless it is absolute.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (p *Plan) logNotice(format string, args ...any) {
	fmt.Fprintf(p.opts.Log, "detent: "+format+"\n", args...)
}

// isWithin reports whether path is dir or lies under it.
func isWithin(dir, path string) bool {
	return dir != "" && (path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator))+string(filepath.Separator)))
}
