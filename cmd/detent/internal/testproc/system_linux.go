package testproc

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func setParentDeathSignal(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// Fields of /proc/PID/stat, counted from the one after the command's name.
const (
	statState     = 0
	statGroup     = 2
	statStartTime = 19
	statTick      = 10 * time.Millisecond // the unit of its times
)

func readStat(dir string) []string {
	data, _ := os.ReadFile(dir + "/stat")
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) <= statStartTime {
		return nil
	}
	return fields
}

func listGroupMembers(groups []int) []Child {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	boot := time.Now().Add(-time.Duration(uptime.Nano()))

	var children []Child
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		stat := readStat(dir)
		if stat == nil || stat[statState] == "Z" {
			continue
		}
		if group, _ := strconv.Atoi(stat[statGroup]); !slices.Contains(groups, group) {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(dir))
		ticks, _ := strconv.Atoi(stat[statStartTime])
		command, _ := os.ReadFile(dir + "/cmdline")
		children = append(children, Child{
			PID:     pid,
			Command: strings.TrimSpace(strings.ReplaceAll(string(command), "\x00", " ")),
			Started: boot.Add(time.Duration(ticks) * statTick),
		})
	}
	return children
}

// Busy reports whether a thread of the process, or of a descendant, is running
// or ready to run at this instant.
func (p *Process) Busy() bool { return isBusy(strconv.Itoa(p.PID())) }

func isBusy(pid string) bool {
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	for _, thread := range threads {
		dir := "/proc/" + pid + "/task/" + thread.Name()
		if stat := readStat(dir); stat != nil && (stat[statState] == "R" || stat[statState] == "D") {
			return true
		}
		children, _ := os.ReadFile(dir + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			if isBusy(child) {
				return true
			}
		}
	}
	return false
}

func setUser(cmd *exec.Cmd, id int) error {
	attr := cmd.SysProcAttr
	attr.Cloneflags |= syscall.CLONE_NEWUSER
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getgid(), Size: 1}}
	return nil
}

// CanRunAsUser reports whether [Spec.AsUser] works on this system, where user
// namespaces may be forbidden.
func CanRunAsUser() bool { return canRunAsUser() }

var canRunAsUser = sync.OnceValue(func() bool {
	cmd := exec.Command("true")
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	return setUser(cmd, 0) == nil && cmd.Run() == nil
})

// A new network starts with its loopback down. So the process begins as this
// same executable, which brings it up and then becomes the test.
const loopbackArgument = "-detent.loopback"

func setPrivateNetwork(cmd *exec.Cmd) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd.Args = append([]string{self, loopbackArgument, cmd.Path}, cmd.Args...)
	cmd.Path = self
	attr := cmd.SysProcAttr
	attr.Cloneflags = syscall.CLONE_NEWNET
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return nil
}

func init() {
	if len(os.Args) < 4 || os.Args[1] != loopbackArgument {
		return
	}
	err := raiseLoopback()
	if err == nil {
		_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
		err = syscall.Exec(os.Args[2], os.Args[3:], os.Environ())
	}
	fmt.Println("detent: cannot set up a private network:", err)
	os.Exit(1)
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
