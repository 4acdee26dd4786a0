//go:build unix

package environment

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// detach keeps a keeper out of reach of the signals that end detent's process group.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// endWithParent has a short command, and its children, end with its context or with detent.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	signalOnParentDeath(cmd.SysProcAttr, syscall.SIGKILL)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// configureServiceProcess gives a service a process group and, under root, its own user, who then owns data and starts there.
func configureServiceProcess(cmd *exec.Cmd, stop syscall.Signal, username, data string) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	signalOnParentDeath(cmd.SysProcAttr, stop)
	if username == "" || os.Getuid() != 0 {
		return nil
	}
	account, err := user.Lookup(username)
	if err != nil {
		return fmt.Errorf("it runs as %s when detent is root: %w", username, err)
	}
	uid, _ := strconv.ParseUint(account.Uid, 10, 32)
	gid, _ := strconv.ParseUint(account.Gid, 10, 32)
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	cmd.Dir, cmd.Env = data, append(cmd.Env, "HOME="+account.HomeDir, "USER="+username, "PWD="+data)
	return os.Chown(data, int(uid), int(gid))
}

func signalGroup(p *os.Process, sig syscall.Signal) { _ = syscall.Kill(-p.Pid, sig) }
