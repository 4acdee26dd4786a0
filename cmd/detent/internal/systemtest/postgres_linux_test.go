package systemtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	postgresTestFile = "orders_test.go"
	// postgresStall exceeds the fixture's deadlines, which allow for a busy machine.
	postgresStall = "-stall=400ms"
)

// copyPostgresModule returns a temporary copy of the fixture, and the text of its test file.
func copyPostgresModule(t *testing.T) (dir, source string) {
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/postgres")); err != nil {
		t.Fatal(err)
	}
	return dir, read(t, dir, postgresTestFile)
}

func TestPostgresFlakesAreDiagnosedReplayedAndVerified(t *testing.T) {
	install(t, "DETENT_SYSTEM_TESTS", "PostgreSQL 15")
	for test, cause := range map[string]string{"TestTightDeadline": "time", "TestReadAfterSleep": "time", "TestReadWithoutWaiting": "race"} {
		t.Run(test, func(t *testing.T) {
			dir, source := copyPostgresModule(t)
			var diagnosis struct {
				Cause, Replay string
				Culprits      []string
			}
			out := run(t, 1, dir, "detent", "diagnose", "-json", "-env=local", postgresStall, "-run="+test)
			if err := json.Unmarshal([]byte(regexp.MustCompile(`(?m)^\{.*`).FindString(out)), &diagnosis); err != nil || diagnosis.Cause != cause {
				t.Fatalf("error %v, expected cause %s in:\n%s", err, cause, out)
			}
			for index, line := range strings.Split(source, "\n") {
				_, tests, _ := strings.Cut(line, "// culprit:")
				if site := fmt.Sprint(postgresTestFile, ":", index+1); strings.Contains(tests, test) && !slices.Contains(diagnosis.Culprits, site) {
					t.Errorf("culprits %v, expected %s among them", diagnosis.Culprits, site)
				}
			}
			run(t, 1, dir, "detent", "replay", diagnosis.Replay)

			fixed := regexp.MustCompile(`(?m)^\t.* // fix: `).ReplaceAllString(source, "\t")
			if err := os.WriteFile(filepath.Join(dir, postgresTestFile), []byte(fixed), 0o666); err != nil {
				t.Fatal(err)
			}
			run(t, 0, dir, "detent", "verify", "-runs=20", diagnosis.Replay)
		})
	}
}

func TestCorrectPostgresTestIsNotReported(t *testing.T) {
	install(t, "DETENT_SYSTEM_TESTS", "PostgreSQL 15")
	dir, _ := copyPostgresModule(t)
	wantIn(t, run(t, 0, dir, "detent", "explore", "-env=local", "-stall=100ms", "-schedules=30", "-run=TestCorrect"), "30 schedules")
}
