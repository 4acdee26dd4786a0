package build

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/detent/detent/cmd/detent/internal/procgroup"
)

// A goTest is a go test command that builds binaries and captures them.
type goTest struct {
	cmd    *exec.Cmd
	events io.Reader
	stderr bytes.Buffer
	kill   context.CancelFunc
	// dir holds all that the command writes: its work, the binaries that it
	// captures and its coverage profile. It is in the cache, so that a binary
	// becomes an entry by a rename.
	dir string
}

func (g *goTest) profile() string { return filepath.Join(g.dir, "profile") }

// startGoTest starts building the packages that args name. The command must be closed.
func (p *Plan) startGoTest(ctx context.Context, setup engineSetup, args []string) (g *goTest, err error) {
	g = new(goTest)
	if g.dir, err = p.cache.createTempDir(); err != nil {
		return nil, wrapCacheError(err)
	}
	ctx, g.kill = context.WithCancel(ctx)
	execFlag, err := formatExecFlag()
	if err != nil {
		g.close()
		return nil, err
	}
	flags := slices.Concat([]string{"test"}, setup.Flags, []string{"-json", "-count=1", "-failfast=false", execFlag})
	if p.opts.Debug {
		flags = append(flags, "-o="+os.DevNull) // go strips a binary that nobody asks for
	}
	if p.Covered() {
		flags = append(flags, "-coverprofile="+g.profile())
	}
	env := slices.Concat(p.opts.Env, setup.GoEnv, []string{captureDirVariable + "=" + g.dir})
	// With gotestjsonbuildtext=1, go omits the events that identify a failed build.
	env = append(env, "GODEBUG="+p.getenv("GODEBUG")+",gotestjsonbuildtext=0")
	if !p.Enabled("work") {
		env = append(env, "GOTMPDIR="+g.dir)
	}
	if p.Targets == nil {
		env = append(env, "GOPROXY=off") // this is a speculative build, and downloads are go list's job
	}

	cmd := goCommand(ctx, p.opts.Dir, env, append(flags, args...)...)
	procgroup.Lead(cmd)
	cmd.Cancel = func() error {
		procgroup.Kill(cmd.Process)
		return nil
	}
	cmd.Stderr = &g.stderr
	if g.events, err = cmd.StdoutPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		g.close()
		return nil, goError(err, "")
	}
	g.cmd = cmd
	return g, nil
}

// close ends the command if it still runs, and removes what it left.
func (g *goTest) close() {
	g.kill()
	if g.cmd != nil && g.cmd.ProcessState == nil {
		_ = g.cmd.Wait()
	}
	_ = os.RemoveAll(g.dir)
}
