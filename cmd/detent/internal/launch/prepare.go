package launch

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// A Mode says how much of a process the engine controls.
type Mode int

// The modes.
const (
	EngineOff Mode = iota // nothing: no engine variable is set
	Bubbles               // the bubbles that tests open themselves
	Virtual               // every test but those in [[realtime]]
)

// Engine holds the engine's settings for one process.
type Engine struct {
	Mode Mode
	Seed uint64
	Salt uint32 // only for Virtual
}

// A Request describes a test process to [Launcher.Prepare].
type Request struct {
	Binary *build.Binary
	// Tests lists all the top-level tests that the process will run. They decide its groups.
	Tests []string
	// GroupsAcquired says that the caller has acquired those groups from
	// [Launcher.Groups], and will release them.
	GroupsAcquired bool

	Engine Engine
	// Settings override those that the configuration has for the package.
	Settings config.Settings
	// Exec, if not nil, replaces the environment's exec command, as go test's -exec.
	Exec []string

	// Env holds KEY=value settings that win over all others.
	Env []string
	// Unset names variables to remove, whoever set them, unless Env has them.
	Unset []string
	// EmptyHome and EmptyTemp give the process an empty HOME or TMPDIR. Isolation implies both.
	EmptyHome, EmptyTemp bool
	// NoRaceExitDelay turns off the race detector's one-second sleep at exit. Isolation implies it.
	NoRaceExitDelay bool
	// ExclusiveServices gives the process sole use of the services, freshly reset.
	// Isolation implies it if a service has a reset command.
	ExclusiveServices bool
	// SkipServices overrides both, for a process that is not expected to use the services.
	SkipServices bool
}

// A Process is a test process that is ready to start.
type Process struct {
	// Spec lacks the flags, the order and the overall timeout, which are the caller's to add.
	Spec testproc.Spec
	// Isolated is the isolate setting that applied.
	Isolated bool
	// Engine is the request's, with the Mode Bubbles if [[realtime]] covers the whole package.
	Engine Engine

	launcher *Launcher
	tempDir  string
	cleanups []func()
}

// Prepare waits until the request's groups and services have capacity, and returns
// the process's description. Unless there is an error, the caller must call
// [Process.Release] once the process has ended.
func (l *Launcher) Prepare(ctx context.Context, req Request) (*Process, error) {
	b := req.Binary
	settings := l.Config.For(b.ImportPath, b.Dir).Override(req.Settings)
	p := &Process{launcher: l, Isolated: isTrue(settings.Isolate), Engine: req.Engine}
	p.Spec = testproc.Spec{
		Binary: b, Launcher: req.Exec, PrivateNetwork: isTrue(settings.PrivateNetwork),
		BaseEnv: slices.Clip(l.inheritedEnv),
	}
	p.Spec.Suites = framework.ListSuites(b.Target)
	if req.Exec == nil {
		p.Spec.Launcher = l.exec
	}
	if settings.TimeoutEach != nil {
		p.Spec.TimeoutEach = settings.TimeoutEach.Duration
	}
	err := p.acquireResources(ctx, req)
	if err == nil {
		err = p.setEnv(req)
	}
	if err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}

// TempDir returns a directory for the caller's files, which Release removes. The
// first call creates it.
func (p *Process) TempDir() (string, error) {
	if p.tempDir == "" {
		dir, err := p.launcher.scratch.createDir()
		if err != nil {
			return "", err
		}
		p.tempDir = dir
		p.onRelease(func() { removeAll(dir) })
	}
	return p.tempDir, nil
}

// Release removes the process's directories and frees its groups and services.
func (p *Process) Release() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
	p.cleanups = nil
}

func (p *Process) onRelease(cleanup func()) { p.cleanups = append(p.cleanups, cleanup) }

func (p *Process) acquireResources(ctx context.Context, req Request) error {
	l := p.launcher
	if !req.GroupsAcquired {
		groups := FilterGroups(l.Config.GroupsFor(req.Binary.ImportPath, req.Binary.Dir), req.Tests)
		if err := l.Groups.Acquire(ctx, groups); err != nil {
			return err
		}
		p.onRelease(func() { l.Groups.Release(groups) })
	}
	if req.SkipServices {
		return nil
	}
	release, err := l.services.Acquire(ctx, req.ExclusiveServices || p.Isolated && l.services.HasReset())
	if err == nil {
		p.onRelease(release)
	}
	return err
}

// setEnv fills in Spec.Env, in which a later setting wins.
func (p *Process) setEnv(req Request) error {
	l, spec := p.launcher, &p.Spec
	if len(l.services.Instances) > 0 {
		// What a killed test leaves in TMPDIR, such as a browser's profile, is then removed with the run.
		dir, err := l.SharedDir()
		if err != nil {
			return err
		}
		spec.Env = tempDir.formatEnv(dir)
	}
	spec.Env = slices.Concat(spec.Env, l.declaredEnv, l.services.Vars)
	p.addEngineEnv()
	if err := p.addPrivateDirs(req); err != nil {
		return err
	}
	if p.Isolated || req.NoRaceExitDelay {
		if options := p.Getenv("GORACE"); !strings.Contains(options, "atexit_sleep_ms") {
			spec.Env = append(spec.Env, "GORACE="+strings.TrimSpace(options+" atexit_sleep_ms=0"))
		}
	}
	if len(req.Unset) > 0 {
		binary := *spec.Binary
		binary.Env = removeVariables(binary.Env, req.Unset)
		spec.Binary = &binary
		spec.BaseEnv = removeVariables(spec.BaseEnv, req.Unset)
		spec.Env = removeVariables(spec.Env, req.Unset)
	}
	spec.Env = append(spec.Env, req.Env...)
	return nil
}

func (p *Process) addEngineEnv() {
	spec := &p.Spec
	realTimeTests, allRealTime := p.launcher.Config.RealTimeTests(spec.Binary.ImportPath, spec.Binary.Dir)
	if p.Engine.Mode == Virtual && allRealTime {
		p.Engine.Mode = Bubbles
	}
	if p.Engine.Mode != EngineOff {
		spec.Env = append(spec.Env, fmt.Sprint(wire.SeedVar, "=", p.Engine.Seed))
	}
	if p.Engine.Mode == Virtual {
		spec.Env = append(spec.Env,
			wire.VirtualVar+"=1",
			fmt.Sprint(wire.SaltVar, "=", p.Engine.Salt),
			wire.RealTimeVar+"="+strings.Join(realTimeTests, ","))
	}
}

// addPrivateDirs points the process to empty directories: all of them if it is
// isolated, and otherwise those that req asks for.
func (p *Process) addPrivateDirs(req Request) error {
	l, spec := p.launcher, &p.Spec
	if p.Isolated || req.EmptyHome {
		spec.Env = append(spec.Env, l.cacheEnv...)
	}
	if p.Isolated {
		parent, err := l.createIsolationDirs()
		if err != nil {
			return err
		}
		p.onRelease(func() { l.recycleIsolationDirs(parent) })
		for _, dir := range isolationDirs {
			spec.Env = append(spec.Env, dir.formatEnv(filepath.Join(parent, dir.name))...)
		}
		return nil
	}
	if req.EmptyHome {
		if err := p.addEmptyDir(homeDir); err != nil {
			return err
		}
	}
	if req.EmptyTemp {
		return p.addEmptyDir(tempDir)
	}
	return nil
}

func (p *Process) addEmptyDir(dir privateDir) error {
	path, err := p.launcher.scratch.createDir()
	if err != nil {
		return err
	}
	p.onRelease(func() { removeAll(path) })
	p.Spec.Env = append(p.Spec.Env, dir.formatEnv(path)...)
	return nil
}

// Getenv returns the value that the process gets for the variable name, or "".
func (p *Process) Getenv(name string) string {
	value, _ := lookupVariable(name, p.Spec.Env, p.Spec.Binary.Env, p.Spec.BaseEnv)
	return value
}

// LookupEnv returns the variable name as every test gets it: inherited, declared by
// the environment or exported by a service. It must follow Start.
func (l *Launcher) LookupEnv(name string) (value string, ok bool) {
	return lookupVariable(name, l.services.Vars, l.declaredEnv, l.inheritedEnv)
}

// lookupVariable returns the last setting of name in the first of envs that has one.
func lookupVariable(name string, envs ...[]string) (value string, ok bool) {
	for _, env := range envs {
		for _, setting := range slices.Backward(env) {
			if key, value, _ := strings.Cut(setting, "="); equalNames(key, name) {
				return value, true
			}
		}
	}
	return "", false
}

// removeVariables returns a copy of env without the settings of names. The copy
// is never nil, which as a Spec.BaseEnv would stand for this process's variables.
func removeVariables(env, names []string) []string {
	return slices.DeleteFunc(append([]string{}, env...), func(setting string) bool {
		key, _, _ := strings.Cut(setting, "=")
		return slices.ContainsFunc(names, func(name string) bool { return equalNames(key, name) })
	})
}

func equalNames(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

func isTrue(setting *bool) bool { return setting != nil && *setting }
