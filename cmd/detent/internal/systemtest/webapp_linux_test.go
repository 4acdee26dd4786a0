package systemtest

import (
	"cmp"
	"image/png"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/detent/detent/cmd/detent/internal/history"
)

// install builds detent into a directory at the front of PATH, if the variable opts in to the test.
func install(t *testing.T, variable, needs string) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skipf("needs %s; set %s=1", needs, variable)
	}
	bin := t.TempDir()
	run(t, 0, ".", "go", "build", "-o", bin, "../..")
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
}

func command(t *testing.T, dir string, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = dir
	return cmd
}

// run returns the output of a command that must exit with the given status.
func run(t *testing.T, status int, dir string, words ...string) string {
	t.Helper()
	cmd := command(t, dir, words...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v, want exit status %d\n%s", words, err, status, out)
	}
	return string(out)
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

const webapp = "../../../../examples/webapp"

func TestFailureInBrowserLeavesEvidence(t *testing.T) {
	install(t, "DETENT_SYSTEM_TESTS", "PostgreSQL 15 and Chromium")
	t.Setenv("GUESTBOOK_EXPECT", "goodbye")
	out := run(t, 1, webapp, "detent", "test", "-env", "local")
	wantIn(t, out, "2 passed, 1 failed", "files: ")
	_, rest, _ := strings.Cut(out, "files: ")
	directory, _, _ := strings.Cut(rest, "\n")

	wantIn(t, read(t, webapp, directory, "report.txt"), "TestSignInBrowser", "-env=local")
	wantIn(t, read(t, webapp, directory, "output.txt"), `want "goodbye"`)
	wantIn(t, read(t, webapp, directory, "files/console.log"), "entries shown: 1")
	log := read(t, webapp, directory, "postgres.log")
	wantIn(t, log, "hello from the browser")
	for _, foreign := range []string{"'early'", "bold", "DROP SCHEMA", "ready to accept"} {
		if strings.Contains(log, foreign) {
			t.Errorf("the log has %q, from outside the test:\n%s", foreign, log)
		}
	}
	if image, err := png.DecodeConfig(strings.NewReader(read(t, webapp, directory, "files/screenshot.png"))); image.Width != 1280 {
		t.Errorf("the screenshot is %d wide, %v; want 1280", image.Width, err)
	}
}

func TestPlatforms(t *testing.T) {
	install(t, "DETENT_SYSTEM_TESTS", "PostgreSQL 15, Chromium, qemu-user and Node.js")
	for env, want := range map[string]string{"local": "DONE: 3 passed in", "arm64": "DONE: 3 passed in", "wasm": "DONE: 2 passed in"} {
		t.Run(env, func(t *testing.T) { wantIn(t, run(t, 0, webapp, "detent", "test", "-env", env), want) })
	}
}

func TestKilledRunsLeaveNothing(t *testing.T) {
	install(t, "DETENT_SYSTEM_TESTS", "PostgreSQL 15 and Chromium")
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("DETENT_KILLS"), "6"))
	if err != nil {
		t.Fatal(err)
	}
	// Whatever a dead run leaves running becomes a child of this process.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	temp, err := os.MkdirTemp("/tmp", "k") // short, and open to the database's user
	if err != nil || os.Chmod(temp, 0o755) != nil {
		t.Fatal("no temporary directory: ", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(temp) })
	t.Setenv("TMPDIR", temp)

	args := []string{"detent", "test", "-env", "local"}
	run(t, 0, webapp, args...) // builds
	start := time.Now()
	run(t, 0, webapp, args...)
	whole := time.Since(start)

	recorded := 0
	wantInHistory := func(runs int) {
		past, err := history.Open(webapp+"/.detent", nil).Summarize(100 * 365 * 24 * time.Hour)
		if recorded = len(past.Runs); err != nil || recorded < runs {
			t.Fatalf("the history has %d runs, %v; want %d or more", recorded, err, runs)
		}
	}
	wantInHistory(2)

	random := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < kills; {
		signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM}[i%3]
		moment := time.Duration(random.Int64N(int64(whole)))
		cmd := command(t, webapp, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(moment)                                      // any moment must do
		target := []int{cmd.Process.Pid, -cmd.Process.Pid}[i%2] // alone, or with its group as from a terminal
		_ = syscall.Kill(target, signal)
		if cmd.Wait() != nil {
			i++
		} else {
			whole = moment // it had finished, so it does not count, and runs have become quicker
		}
		if status := cmd.ProcessState.ExitCode(); status > 0 && status != 130 {
			t.Errorf("%v after %v gave exit status %d, want 130", signal, moment, status)
		}

		run(t, 0, webapp, "detent", "test", "-run", "TestNewestFirst", "-count=1") // skips: it has no database
		directories, _ := filepath.Glob(temp + "/d*")
		if left := append(directories, orphans()...); len(left) > 0 {
			t.Fatalf("%v after %v left:\n%s", signal, moment, strings.Join(left, "\n"))
		}
		wantInHistory(recorded)
	}
	wantIn(t, run(t, 0, webapp, args...), "DONE: 3 passed")
	wantInHistory(recorded + 1)
	wantIn(t, run(t, 0, webapp, "detent", "report"), "3 passed")
}

// orphans returns the command lines of this process's living children, and reaps the dead.
func orphans() (alive []string) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			pid, _ := strconv.Atoi(child)
			if line, _ := os.ReadFile("/proc/" + child + "/cmdline"); len(line) > 0 {
				alive = append(alive, strings.ReplaceAll(string(line), "\x00", " "))
			} else {
				_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
			}
		}
	}
	return alive
}
