package environment

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func signalOnParentDeath(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }

// adoptOrphans makes this process the parent of any descendant that loses its own, which is how
// it finds those that left their process group, as PostgreSQL's do.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killOrphans returns once this process has no descendant.
func killOrphans() {
	for {
		options := syscall.WNOHANG
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(child); err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil {
					options = 0
				}
			}
		}
		if pid, err := syscall.Wait4(-1, nil, options, nil); pid <= 0 && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
