// Package launch turns the configuration, an environment and isolation settings
// into a [testproc.Spec]. Every test process of every command is prepared here,
// so a search runs a test under the same conditions as detent test does.
//
// The order of calls is [New], [Launcher.ConfigureBuild], [Launcher.Start], any
// number of concurrent calls of [Launcher.Prepare], and [Launcher.Close].
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/environment"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/redact"
)

// A Launcher prepares the test processes of one run. It owns the run's services
// and temporary directories.
type Launcher struct {
	Config *config.Config
	// EnvironmentName is the NAME of the [env.NAME] table Environment, or "" for none.
	EnvironmentName string
	Environment     environment.Environment
	// Groups counts the processes that run in each [[group]].
	Groups Limiter

	inheritedEnv []string // this process's variables that tests get
	declaredEnv  []string // the environment's own
	exec         []string
	redactor     *redact.Redactor

	// Start sets these.
	services    *environment.Services
	servicesCtx context.Context
	cacheEnv    []string

	scratch   scratch
	sharedDir func() (string, error)
	spareDirs chan string // see recycleIsolationDirs
}

// New checks that this machine can provide the environment envName, which may be "" for none.
func New(conf *config.Config, envName string) (*Launcher, error) {
	env, err := conf.Environment(envName)
	if err != nil {
		return nil, err
	}
	l := &Launcher{
		Config: conf, EnvironmentName: envName, Environment: env,
		inheritedEnv: removeVariables(env.Inherited(), append([]string{build.OrderVariable}, wire.Variables...)),
		spareDirs:    make(chan string, maxSpareDirs),
	}
	l.sharedDir = sync.OnceValues(l.scratch.createDir)
	if l.declaredEnv, err = env.TestVars(); err == nil {
		l.exec, err = env.Launcher(conf.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("environment %s: %w", envName, err)
	}
	l.redactor = NewRedactor(conf)
	return l, nil
}

// NewRedactor returns a redactor for the secrets of this process and of every
// environment and service in conf. A variable that one environment declares secret
// is inherited in the others too.
func NewRedactor(conf *config.Config) *redact.Redactor {
	vars := os.Environ()
	var secretNames []string
	for _, env := range conf.Environments {
		vars = append(vars, environment.FormatVars(env.Vars)...)
		secretNames = append(secretNames, env.Secrets...)
	}
	for _, service := range conf.Services {
		vars = slices.Concat(vars, environment.FormatVars(service.Vars), environment.FormatVars(service.Export))
	}
	return redact.New(vars, secretNames)
}

// Redactor returns the run's redactor. Start adds the services' variables to it.
func (l *Launcher) Redactor() *redact.Redactor { return l.redactor }

// ConfigureBuild adds the environment's toolchain, platform and flags to opts; the
// flags already in opts win. It replaces opts.Toolchain if that is nil or the
// environment may select another.
func (l *Launcher) ConfigureBuild(ctx context.Context, opts *build.Options) (err error) {
	opts.Shims = framework.ListShims
	goVars := l.Environment.GoVars()
	opts.Env = slices.Concat(opts.Env, goVars)
	opts.Flags = slices.Concat(l.Environment.Flags, opts.Flags)
	if opts.Toolchain != nil && len(goVars) == 0 {
		return nil
	}
	opts.Toolchain, err = build.FindToolchain(ctx, opts.Dir, opts.Env)
	if err != nil && l.EnvironmentName != "" {
		return fmt.Errorf("environment %s: %w", l.EnvironmentName, err)
	}
	return err
}

// Start starts the environment's services and returns once they are ready. The
// returned context ends when ctx does or a service fails; see [Launcher.ServiceError].
// toolchain is the one that builds the tests. log receives notices and may be nil.
func (l *Launcher) Start(ctx context.Context, toolchain *build.Toolchain, log io.Writer) (context.Context, error) {
	cacheDir, err := build.CacheDir()
	if err != nil {
		return nil, err
	}
	// These follow HOME unless they are set, and a test that runs go would start with empty caches.
	l.cacheEnv = []string{"DETENT_CACHE=" + cacheDir}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		l.cacheEnv = append(l.cacheEnv, name+"="+toolchain.Vars[name])
	}

	registry := filepath.Join(cacheDir, "services")
	environment.Sweep(ctx, registry)
	l.servicesCtx, l.services, err = environment.Start(ctx, l.Environment.Services, l.Config.Services, environment.Options{
		Root: l.Config.Dir, Registry: registry, Env: slices.Concat(l.inheritedEnv, l.declaredEnv), Log: log, Redactor: l.redactor,
	})
	return l.servicesCtx, err
}

// Services returns the services that Start started.
func (l *Launcher) Services() *environment.Services { return l.services }

// ServiceError returns the failure of a service that ended Start's context, or nil.
// A test that fails after one has no verdict.
func (l *Launcher) ServiceError() error {
	if failure, ok := errors.AsType[*environment.ServiceError](context.Cause(l.servicesCtx)); ok {
		return failure
	}
	return nil
}

// SharedDir returns a temporary directory that lasts until Close.
func (l *Launcher) SharedDir() (string, error) { return l.sharedDir() }

// Close stops the services and removes the temporary directories.
func (l *Launcher) Close() {
	if l.services != nil {
		l.services.Stop()
	}
	l.scratch.close()
}
