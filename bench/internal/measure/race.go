package measure

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Command is a program and its arguments.
type Command []string

// Words formats a command and splits it at spaces.
func Words(format string, args ...any) Command { return strings.Fields(fmt.Sprintf(format, args...)) }

// In returns the command, ready to run in dir.
func (c Command) In(dir string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), c[0], c[1:]...)
	cmd.Dir = dir
	return cmd
}

// MustRun runs the command, which must succeed.
func (c Command) MustRun(dir string) {
	if out, err := c.In(dir).CombinedOutput(); err != nil {
		log.Panicf("%v: %v\n%s", c, err, out)
	}
}

// A Sample is one run of a command.
type Sample struct {
	Took time.Duration
	// PeakMB is the most memory of the command's own process, and TestsMB that of a
	// test process. Each is 0 if the system does not say, or the process was too brief.
	PeakMB, TestsMB int
	Status          int
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// Time runs the command with its output thrown away.
func (c Command) Time(dir string) Sample { return Watch(c.In(dir)) }

// Watch runs cmd to its end.
func Watch(cmd *exec.Cmd) (s Sample) {
	start := time.Now()
	Check(cmd.Start())
	done := make(chan time.Duration)
	go func() {
		_ = cmd.Wait()
		done <- time.Since(start)
	}()
	// The kernel's figure at exit would include the compiler and the tests.
	own, often, seldom := strconv.Itoa(cmd.Process.Pid), time.Tick(10*time.Millisecond), time.Tick(100*time.Millisecond)
	for {
		select {
		case s.Took = <-done:
			s.Status = cmd.ProcessState.ExitCode()
			return s
		case <-often:
			s.PeakMB = max(s.PeakMB, peakMB(own))
		case <-seldom:
			for _, child := range children(own) {
				if program, _ := os.Readlink("/proc/" + child + "/exe"); strings.HasSuffix(program, ".test") {
					s.TestsMB = max(s.TestsMB, peakMB(child))
				}
			}
		}
	}
}

func peakMB(pid string) int {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	if m := highWater.FindSubmatch(status); m != nil {
		return Must(strconv.Atoi(string(m[1]))) >> 10
	}
	return 0
}

func children(pid string) (pids []string) {
	for _, path := range Must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		list, _ := os.ReadFile(path)
		pids = append(pids, strings.Fields(string(list))...)
	}
	return pids
}

// A Race is commands that do the same job. The first is the one to beat.
type Race struct {
	Title    string
	Dir      string
	Commands []Command
	Rounds   int
	NoWarmUp bool
	Before   func() // runs ahead of each command
}

// Run takes turns between the commands, so that a change of load hits all alike.
func (r Race) Run() {
	samples := make([][]Sample, len(r.Commands))
	for round := -1; round < r.Rounds; round++ {
		for i, c := range r.Commands {
			if round < 0 && r.NoWarmUp {
				continue
			}
			if r.Before != nil {
				r.Before()
			}
			if s := c.Time(r.Dir); round >= 0 {
				samples[i] = append(samples[i], s)
			}
		}
	}
	fmt.Println(r.Title)
	for i, c := range r.Commands {
		s := typical(samples[i])
		fmt.Printf("  %8.3fs %7.2fx %5d MB, tests %4d MB  exit %d  %.60s\n",
			s.Took.Seconds(), typical(samples[0]).Took.Seconds()/s.Took.Seconds(), s.PeakMB, s.TestsMB, s.Status, strings.Join(c, " "))
	}
}

// typical returns the middle time, with the worst memory and status.
func typical(samples []Sample) Sample {
	slices.SortFunc(samples, func(a, b Sample) int { return int(a.Took - b.Took) })
	m := samples[len(samples)/2]
	for _, s := range samples {
		m.PeakMB, m.TestsMB, m.Status = max(m.PeakMB, s.PeakMB), max(m.TestsMB, s.TestsMB), max(m.Status, s.Status)
	}
	return m
}
