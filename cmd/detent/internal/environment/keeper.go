package environment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/detent/detent/cmd/detent/internal/procgroup"
)

// A service is the child of a keeper, which is this same executable in a session of its own. The
// keeper reads a keeperRequest from standard input, and takes the service down when that closes, as it
// does however detent ends. The service's output goes to the keeper's standard error.
const keeperArgument = "-detent.keeper"

// stopGrace is how long a service gets to obey its stop signal.
const stopGrace = 5 * time.Second

var stopSignals = map[string]syscall.Signal{
	"": syscall.SIGTERM, "TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "KILL": syscall.SIGKILL,
}

type keeperRequest struct {
	Dir              string
	Init, Command    []string
	Env              []string
	User, StopSignal string
}

func init() {
	if len(os.Args) == 2 && os.Args[1] == keeperArgument {
		fmt.Print(runKeeper())
		os.Exit(0)
	}
}

// runKeeper returns why the service ended.
func runKeeper() error {
	var request keeperRequest
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	d := &serviceDir{path: request.Dir}
	lock := d.keeperLock()
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() {
		_ = os.RemoveAll(d.path)
		_ = lock.Close()
	}()
	adoptOrphans()
	defer killOrphans()

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop <- syscall.SIGTERM
	}()
	if request.Init != nil {
		if err := request.run(request.Init, d, stop); err != nil {
			return fmt.Errorf("init: %w", err)
		}
	}
	if err := request.run(request.Command, d, stop); err != nil {
		return err
	}
	return errors.New("exit status 0, though its command must stay in the foreground")
}

func (request keeperRequest) run(words []string, d *serviceDir, stop <-chan os.Signal) error {
	cmd := exec.Command(words[0], words[1:]...) //nolint:noctx // stop ends it
	cmd.Env, cmd.Stdout, cmd.Stderr = request.Env, os.Stderr, os.Stderr
	sig := stopSignals[request.StopSignal]
	if err := configureServiceProcess(cmd, sig, request.User, d.dataPath()); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer procgroup.Kill(cmd.Process)
	var err error
	exited := make(chan struct{})
	go func() {
		err = cmd.Wait()
		close(exited)
	}()
	select {
	case <-exited:
		if err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(words[0]), err)
		}
		return nil
	case <-stop:
	}
	signalGroup(cmd.Process, sig)
	select {
	case <-exited:
	case <-time.After(stopGrace):
		procgroup.Kill(cmd.Process)
		<-exited
	}
	return errors.New("it was told to stop")
}
