package diagnose

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
	"github.com/detent/detent/cmd/detent/internal/trial/trialtest"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC // the zone that the fake test inherits
	os.Exit(m.Run())
}

const clockSite = "fake_test.go:10"

var (
	clockTrace = trace.Trace{{Kind: wire.StepClockRead, Goroutine: 1, Site: clockSite}}
	packageDir = filepath.Join("testdata", "absent") // the fake test has no source files
	sunday     = time.Date(2030, time.June, 2, 0, 0, 0, 0, time.UTC)
)

// diagnoseAt diagnoses the test of runner in a bubble whose clock shows now.
func diagnoseAt(t *testing.T, now time.Time, runner *trialtest.Runner, opts Options) *Diagnosis {
	t.Helper()
	var diagnoses []*Diagnosis
	targets := []trial.Target{runner.NewTarget(packageDir)}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now))
		if err := Run(t.Context(), targets, 1, opts, new(trial.Progress), func(d *Diagnosis) { diagnoses = append(diagnoses, d) }); err != nil {
			t.Fatal(err)
		}
	})
	if len(diagnoses) != 1 {
		t.Fatalf("got %d diagnoses, expected 1", len(diagnoses))
	}
	return diagnoses[0]
}

func TestWeekdayFailureIsTimeOnEveryDate(t *testing.T) {
	offsets := []time.Duration{-2 * time.Second, time.Second, 10 * time.Hour, 12 * time.Hour}
	for runCount := range 30 { // midnight falls after each of the first runs in turn
		offsets = append(offsets, -time.Duration(runCount)*10*time.Millisecond-time.Millisecond)
	}
	expected := []Culprit{{CulpritSite, clockSite}}
	for failingDay := range time.Weekday(7) {
		t.Run(failingDay.String(), func(t *testing.T) {
			runner := &trialtest.Runner{Offered: choose.Start, Trace: clockTrace, Test: func(r trialtest.Run) trial.Outcome {
				return trialtest.FailIf(r.Start.Weekday() == failingDay)
			}}
			for day := range 7 {
				for _, offset := range offsets {
					now := sunday.AddDate(0, 0, day).Add(offset)
					d := diagnoseAt(t, now, runner, Options{Stall: DefaultStall})
					if d.Cause != Time || !slices.Equal(d.Culprits, expected) {
						t.Errorf("on %s %s: got %s %v, expected time %v", now.Weekday(), now.Format("15:04:05.000"), d.Cause, d.Culprits, expected)
					} else if token := d.Finding.Token; !token.DependsOnStartTime || time.Unix(0, token.Conditions.Instant).Weekday() != failingDay {
						t.Errorf("at %v: the token starts at %v with DependsOnStartTime = %t", now, time.Unix(0, token.Conditions.Instant), token.DependsOnStartTime)
					}
				}
			}
		})
	}
}

func TestZoneFailureHasSameCulpritAtEveryHour(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Go ignores TZ on Windows")
	}
	for expected, fails := range map[string]func(local, utc time.Time) bool{
		"TZ=Pacific/Kiritimati":  func(local, utc time.Time) bool { return local.Weekday() == (utc.Weekday()+1)%7 },
		"TZ=America/Los_Angeles": func(local, utc time.Time) bool { return utc.Weekday() == (local.Weekday()+1)%7 },
	} {
		runner := &trialtest.Runner{Offered: choose.Start, Trace: clockTrace, Test: func(r trialtest.Run) trial.Outcome {
			return trialtest.FailIf(fails(r.Start, r.Start.UTC()))
		}}
		for hour := range 24 {
			d := diagnoseAt(t, sunday.Add(time.Duration(hour)*time.Hour), runner, Options{})
			if d.Cause != Environment || !slices.Equal(d.Culprits, []Culprit{{CulpritSetting, expected}}) {
				t.Errorf("at hour %d: got %s %v, expected environment %s", hour, d.Cause, d.Culprits, expected)
			}
		}
	}
}

func TestOnlyNamedVariablesAreChanged(t *testing.T) {
	for _, test := range []struct {
		name             string
		consent          token.Consent
		expectedChanges  []string
		expectedUnvaried []string
	}{
		{"no consent", nil, nil, []string{"DB_NAME", "PURGE_DATA"}},
		{"name", token.Consent{{Name: "DB_NAME"}}, []string{"DB_NAME=<unset>", "DB_NAME=1"}, []string{"PURGE_DATA"}},
		{"value", token.Consent{{Name: "DB_NAME", Value: "other"}}, []string{"DB_NAME=other"}, []string{"PURGE_DATA"}},
	} {
		for _, outcome := range []trial.Outcome{trial.Passed, trial.Failed} {
			t.Run(test.name+"/"+string(outcome), func(t *testing.T) {
				var changes []string
				runner := &trialtest.Runner{
					Offered: choose.Everything, Trace: clockTrace,
					Env: map[string]string{"DB_NAME": "test"}, Variables: []string{"DB_NAME", "PURGE_DATA"},
					Test: func(r trialtest.Run) trial.Outcome {
						for _, setting := range r.Settings {
							if !setting.IsBuiltin() {
								changes = trace.AppendUnique(changes, setting.String())
							}
						}
						return outcome
					},
				}
				d := diagnoseAt(t, sunday, runner, Options{Stall: DefaultStall, Consent: test.consent})
				if !slices.Equal(changes, test.expectedChanges) {
					t.Errorf("changed %q, expected %q", changes, test.expectedChanges)
				}
				if !slices.Equal(d.Variables, test.expectedUnvaried) {
					t.Errorf("Variables = %q, expected %q", d.Variables, test.expectedUnvaried)
				}
			})
		}
	}
}

func TestEssentialTimedOut(t *testing.T) {
	for _, test := range []struct {
		name                string
		budget, runDuration time.Duration
		expected            bool
	}{
		{"no time", time.Nanosecond, time.Millisecond, true},
		{"time for a few runs", time.Second, 100 * time.Millisecond, true},
		{"slow test", 0, 5 * time.Second, true},
		{"default budget", 0, 10 * time.Millisecond, false},
		{"large budget", 5 * time.Minute, 100 * time.Millisecond, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			runner := &trialtest.Runner{Offered: choose.Everything, Trace: clockTrace, RunDuration: test.runDuration, Test: trialtest.Pass}
			d := diagnoseAt(t, sunday, runner, Options{For: test.budget, Stall: DefaultStall})
			if d.Cause != None || d.Unchecked || d.EssentialTimedOut != test.expected {
				t.Errorf("got %s with Unchecked = %t and EssentialTimedOut = %t, expected none, false and %t; timed out: %v",
					d.Cause, d.Unchecked, d.EssentialTimedOut, test.expected, d.TimedOut)
			}
		})
	}
}

// Whichever experiment a single failure falls in, it is reported, and no cause is named.
func TestSingleFailureIsUnknown(t *testing.T) {
	opts := Options{Stall: DefaultStall, Consent: token.Consent{{Name: "LOG_FORMAT"}}}
	runCount := 0
	runner := &trialtest.Runner{Offered: choose.Everything, Trace: clockTrace, RunDuration: 30 * time.Millisecond}
	runner.Files = []string{filepath.Join(packageDir, "absent.json")}
	runner.Test = func(trialtest.Run) trial.Outcome {
		runCount++
		return trial.Passed
	}
	diagnoseAt(t, sunday, runner, opts)
	for index := 0; index < runCount; index += 1 + index/80*5 {
		runner.Test = trialtest.FailOnce(index)
		d := diagnoseAt(t, sunday, runner, opts)
		if d.Cause != Unknown || d.Finding == nil || d.Finding.Reproduced {
			t.Errorf("run %d of %d fails: got %s with finding %v, expected unknown with an unreproduced finding", index, runCount, d.Cause, d.Finding)
		}
	}
}
