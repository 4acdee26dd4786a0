// Package failtest pins the output of tests that are meant to fail.
package failtest

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const childVariable = "FAILTEST_CHILD"

// Output runs scenario as the test t in a process of its own, with extra flags
// for the test binary, and returns what that printed and its exit status. In
// that process, Output does not return. With -short, it skips t.
//
// Places in the package's tests are printed as file:@name when the line has a
// comment "// @name", and as file:N otherwise.
func Output(t *testing.T, scenario func(t *testing.T), flags ...string) (output string, status int) {
	t.Helper()
	if os.Getenv(childVariable) == t.Name() {
		scenario(t)
		t.SkipNow()
	}
	if testing.Short() {
		t.Skip("starts a process")
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, append([]string{"-test.run=" + pattern}, flags...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DETENT_") })
	cmd.Env = append(cmd.Env, childVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return normalize(string(out)), cmd.ProcessState.ExitCode()
}

// Golden checks that scenario fails without ending its process, and prints what
// testdata/NAME.golden holds.
func Golden(t *testing.T, scenario func(t *testing.T)) {
	t.Helper()
	got, status := Output(t, scenario)
	if status != 1 {
		t.Fatalf("exit status %d, want 1:\n%s", status, got)
	}
	file := filepath.Join("testdata", strings.ReplaceAll(strings.TrimPrefix(t.Name(), "Test"), "/", "-")+".golden")
	if *update {
		if err := errors.Join(os.MkdirAll("testdata", 0o777), os.WriteFile(file, []byte(got), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), got); diff != "" {
		t.Errorf("the output differs from %s (-want +got); -update rewrites it:\n%s", file, diff)
	}
}

var (
	place    = regexp.MustCompile(`(\w+\.go):(\d+)`)
	closure  = regexp.MustCompile(` in \w+_test\.(Test\S+|\S+\.func\d\S*)`)
	noise    = regexp.MustCompile(`(?m) \(\d+\.\d+s\)$|^(FAIL|coverage: .*|warning: GOCOVERDIR.*| *detent: escape: .*)\n`)
	lineName = regexp.MustCompile(`// (@\w+)`)
)

func normalize(out string) string {
	out = strings.ReplaceAll(out, "\u00a0", " ") // go-cmp varies its spaces
	out = noise.ReplaceAllString(out, "")
	out = closure.ReplaceAllString(out, " in TEST") // the compiler's names for closures vary
	return place.ReplaceAllStringFunc(out, func(s string) string {
		m := place.FindStringSubmatch(s)
		n, _ := strconv.Atoi(m[2])
		source, _ := os.ReadFile(m[1]) // fails for a file of another package
		if lines := strings.Split(string(source), "\n"); n <= len(lines) {
			if name := lineName.FindStringSubmatch(lines[n-1]); name != nil {
				return m[1] + ":" + name[1]
			}
		}
		return m[1] + ":N"
	})
}
