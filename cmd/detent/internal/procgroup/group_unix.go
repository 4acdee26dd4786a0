//go:build unix

package procgroup

import (
	"os"
	"os/exec"
	"syscall"
)

// A Group is a process group that its first member does not lead. A leader
// cannot call setsid, which a test can under go test.
//
// The leader is a shell that exits at once and is not waited for. As a zombie
// it keeps the group's ID valid, and costs nothing more when it is reused.
type Group struct {
	leader *exec.Cmd // nil if there is no shell; the member then leads
}

var idleLeaders = make(chan *exec.Cmd, 256)

// Join has cmd start in a group that has no other live process. The group does
// not get the terminal's signals. The caller must call [Group.Close].
func Join(cmd *exec.Cmd) Group {
	Lead(cmd)
	var leader *exec.Cmd
	select {
	case leader = <-idleLeaders:
	default:
		leader = exec.Command("/bin/sh", "-c", "") //nolint:noctx // it exits at once
		Lead(leader)
		if leader.Start() != nil {
			return Group{}
		}
	}
	cmd.SysProcAttr.Pgid = leader.Process.Pid
	return Group{leader}
}

// IDs returns the IDs of the groups that the member's children can have
// inherited: g, and the one that the member leads after setsid or setpgid.
func (g Group) IDs(member *os.Process) []int {
	if g.leader == nil {
		return []int{member.Pid}
	}
	return []int{g.leader.Process.Pid, member.Pid}
}

// Kill ends the member and its children.
func (g Group) Kill(member *os.Process) {
	g.signal(member, syscall.SIGKILL)
	_ = member.Kill() // it may have joined a third group
}

// Interrupt sends the member and its children what Ctrl-C would.
func (g Group) Interrupt(member *os.Process) { g.signal(member, syscall.SIGINT) }

func (g Group) signal(member *os.Process, signal syscall.Signal) {
	for _, id := range g.IDs(member) {
		_ = syscall.Kill(-id, signal)
	}
}

// Close releases a group whose processes have been killed.
func (g Group) Close() {
	if g.leader == nil {
		return
	}
	select {
	case idleLeaders <- g.leader:
	default:
		_ = g.leader.Wait()
	}
}
