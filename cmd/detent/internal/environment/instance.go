package environment

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/detent/detent/cmd/detent/internal/redact"
)

// An Instance is a service that has been started.
type Instance struct {
	Name string
	// Version is what the version command printed, if the version is pinned.
	Version string

	spec         Service
	root         string
	redactor     *redact.Redactor
	addr         string
	dir          *serviceDir
	placeholders *strings.Replacer
	path         []string // spec.Path, absolute
	env          []string // of its commands
	log          *os.File
	listens      bool        // on addr, when it became ready
	unresponsive atomic.Bool // it stopped answering, yet lived on

	keeperStdin io.Closer     // closing it stops the service
	ended       chan struct{} // closed once the keeper has exited
	exitReason  bytes.Buffer  // why the service ended, from the keeper; read it once ended
}

// A ServiceError says that a service is at fault, and not the tests.
type ServiceError struct {
	Service string
	Problem string
	Log     string // its last lines
}

func (e *ServiceError) Error() string {
	text := fmt.Sprintf("service %s %s", e.Service, e.Problem)
	if e.Log != "" {
		text += "\nthe end of its log:\n    " + strings.ReplaceAll(e.Log, "\n", "\n    ")
	}
	return text
}

func (in *Instance) errorf(format string, args ...any) error {
	const tailBytes, tailLines = 8 << 10, 30
	err := &ServiceError{Service: in.Name, Problem: in.redactor.Redact(fmt.Sprintf(format, args...))}
	if in.log != nil {
		// Twice as much is redacted as is kept, so that the cut falls inside no secret.
		end := in.LogSize()
		data, _ := io.ReadAll(in.Log(max(0, end-2*tailBytes), end))
		tail := in.redactor.Redact(string(data))
		lines := strings.Split(strings.TrimSpace(tail[max(0, len(tail)-tailBytes):]), "\n")
		err.Log = strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
	}
	return err
}

// LogSize returns how much the service has printed so far.
func (in *Instance) LogSize() int64 {
	info, err := in.log.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// Log returns what the service printed between two results of LogSize.
func (in *Instance) Log(from, to int64) io.Reader { return io.NewSectionReader(in.log, from, to-from) }

// exports returns the KEY=value settings that tell tests where the service is.
func (in *Instance) exports() []string {
	name := strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(in.Name))
	return append([]string{"DETENT_" + name + "_ADDR=" + in.addr}, in.expand(FormatVars(in.spec.Export))...)
}

func (in *Instance) expand(words []string) (expanded []string) {
	for _, word := range words {
		expanded = append(expanded, in.placeholders.Replace(word))
	}
	return expanded
}

// slowStart is how long a service may take to start before the wait is announced.
const slowStart = 5 * time.Second

// start returns once the service is ready. The caller must call stop, whatever the result.
func (in *Instance) start(ctx context.Context, registry string, env []string, log io.Writer) error {
	if err := in.prepare(ctx, registry, env); err != nil {
		return in.errorf("cannot start: %v", err)
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, in.spec.timeout())
	defer cancel()
	if err := in.checkVersion(timeoutCtx); err != nil {
		return err
	}
	if err := in.launch(); err != nil {
		return in.errorf("cannot start: %v", err)
	}
	var notReady error
	slow := time.After(slowStart)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := in.probe(timeoutCtx)
		if err == nil {
			in.listens = in.dial(timeoutCtx) == nil
			return nil
		}
		if notReady == nil || timeoutCtx.Err() == nil {
			notReady = err
		}
		select {
		case <-in.ended:
			return in.errorf("ended before it was ready: %s", &in.exitReason)
		case <-timeoutCtx.Done():
			return cmp.Or(context.Cause(ctx), in.errorf("was not ready after %v: %v", in.spec.timeout(), notReady))
		case <-slow:
			fmt.Fprintf(log, "detent: waiting up to %v for service %s to be ready\n", in.spec.timeout(), in.Name)
		case <-time.After(pause):
		}
	}
}

// prepare finds a port, a directory and the programs.
func (in *Instance) prepare(ctx context.Context, registry string, env []string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	in.addr = listener.Addr().String()
	if err := listener.Close(); err != nil {
		return err
	}
	if in.dir, err = createServiceDir(registry); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(in.addr)
	in.placeholders = strings.NewReplacer("{port}", port, "{addr}", in.addr, "{data}", in.dir.dataPath(), "{root}", in.root)
	for _, dir := range in.spec.Path {
		in.path = append(in.path, resolvePath(in.root, dir))
	}
	searchPath := strings.Join(append(slices.Clip(in.path), os.Getenv("PATH")), string(filepath.ListSeparator))
	in.env = slices.Concat(env, []string{"PATH=" + searchPath}, in.expand(FormatVars(in.spec.Vars)))
	in.redactor.Add(slices.Concat(in.expand(FormatVars(in.spec.Vars)), in.exports()), nil)

	for _, command := range []*[]string{&in.spec.Command, &in.spec.Init, &in.spec.Ready, &in.spec.Reset, &in.spec.VersionCommand} {
		if *command = in.expand(*command); len(*command) > 0 {
			if (*command)[0], err = findProgram((*command)[0], in.root, in.path); err != nil {
				return err
			}
		}
	}
	in.log, err = os.OpenFile(filepath.Join(in.dir.path, "log"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

// run runs one of the service's short commands. Its error includes what that printed.
func (in *Instance) run(ctx context.Context, words []string) (string, error) {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = in.root, in.env, time.Second
	endWithParent(cmd)
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return "", errors.New(strings.TrimSuffix(fmt.Sprintf("%s: %v: %s", filepath.Base(words[0]), cmp.Or(ctx.Err(), err), text), ": "))
	}
	return text, nil
}

func (in *Instance) checkVersion(ctx context.Context) (err error) {
	if in.spec.Version == "" {
		return nil
	}
	command := in.spec.VersionCommand
	if command == nil {
		command = []string{in.spec.Command[0], "--version"}
	}
	if in.Version, err = in.run(ctx, command); err != nil {
		return in.errorf("does not tell its version: %v", err)
	}
	if !hasVersion(in.Version, in.spec.Version) {
		return in.errorf("is pinned to version %s, but %s says %q", in.spec.Version, command[0], in.Version)
	}
	return nil
}

func (in *Instance) launch() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, keeperArgument) //nolint:noctx // it ends when its standard input closes
	cmd.Dir, cmd.Stdout, cmd.Stderr = in.root, &in.exitReason, in.log
	detach(cmd)
	keeperStdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	in.keeperStdin, in.ended = keeperStdin, make(chan struct{})
	go func() {
		if err := cmd.Wait(); in.exitReason.Len() == 0 {
			fmt.Fprintf(&in.exitReason, "its keeper ended: %v", err)
		}
		close(in.ended)
	}()
	return json.NewEncoder(keeperStdin).Encode(keeperRequest{
		Dir: in.dir.path, Init: in.spec.Init, Command: in.spec.Command, Env: in.env,
		User: in.spec.User, StopSignal: in.spec.StopSignal,
	})
}

// probe returns why the service is not ready, or nil.
func (in *Instance) probe(ctx context.Context) error {
	spec := in.spec
	if spec.Ready == nil && spec.ReadyURL == "" && spec.ReadyLog == "" {
		return in.dial(ctx)
	}
	if spec.ReadyLog != "" && !regexp.MustCompile("(?m)"+spec.ReadyLog).MatchReader(bufio.NewReader(in.Log(0, in.LogSize()))) {
		return fmt.Errorf("its log does not match %q", spec.ReadyLog)
	}
	if spec.ReadyURL != "" {
		if err := checkURL(ctx, in.placeholders.Replace(spec.ReadyURL)); err != nil {
			return err
		}
	}
	if spec.Ready != nil {
		_, err := in.run(ctx, spec.Ready)
		return err
	}
	return nil
}

func (in *Instance) dial(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", in.addr)
	if err != nil {
		return fmt.Errorf("nothing listens on its port, %s", in.addr)
	}
	return conn.Close()
}

// died reports whether the service has ended. A client can see that before the keeper does, so a
// service that no longer answers is given time to finish dying.
func (in *Instance) died() bool {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	if !in.unresponsive.Load() && (in.listens && in.dial(ctx) != nil || in.probe(ctx) != nil) {
		select {
		case <-in.ended:
		case <-ctx.Done():
			in.unresponsive.Store(true)
		}
	}
	select {
	case <-in.ended:
		return true
	default:
		return false
	}
}

func (in *Instance) deathError() error { return in.errorf("died during the run: %s", &in.exitReason) }

func checkURL(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return nil
}

func (in *Instance) reset(ctx context.Context) error {
	if in.spec.Reset == nil {
		return nil
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, in.spec.timeout())
	defer cancel()
	if _, err := in.run(timeoutCtx, in.spec.Reset); err != nil {
		return cmp.Or(context.Cause(ctx), in.errorf("could not be reset: %v", err))
	}
	return nil
}

// stop returns once the service's processes and directory are gone.
func (in *Instance) stop() {
	if in.keeperStdin != nil {
		_ = in.keeperStdin.Close()
		<-in.ended
	}
	if in.log != nil {
		_ = in.log.Close()
	}
	if in.dir != nil {
		in.dir.remove()
	}
}
