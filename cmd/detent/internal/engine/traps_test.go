//go:build unix

package engine_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/build/buildtest"
	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// built returns a function that builds one package under testdata/traps with the engine, once.
func built(dir string, flags ...string) func(*testing.T) *build.Binary {
	once := buildtest.Once(build.Options{
		Dir: filepath.Join("testdata", "traps", dir), Flags: append(flags, "-vet=off"), Engine: build.EngineRequired,
	})
	return func(t *testing.T) *build.Binary {
		t.Helper()
		t.Parallel()
		return once(t)
	}
}

var (
	traps    = built(".")
	noDot    = built("nodot", "-trimpath")
	virtual  = built("virtual")
	clock    = built("clock")
	external = built("external")
	races    = built("races", "-race")
)

// run runs b with the words that hold an = and no dash as its environment, and the rest as its flags.
func run(b *build.Binary, words ...string) (output string, err error) {
	cmd := exec.Command(b.Path, "-test.timeout=5m")
	cmd.Dir, cmd.Env = b.Dir, append(os.Environ(), wire.SeedVar+"=", wire.VirtualVar+"=")
	for _, word := range words {
		if flag, ok := strings.CutPrefix(word, "-"); ok {
			cmd.Args = append(cmd.Args, "-test."+flag)
		} else {
			cmd.Env = append(cmd.Env, word)
		}
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func pass(t *testing.T, b *build.Binary, words ...string) string {
	t.Helper()
	output, err := run(b, words...)
	if err != nil || strings.Contains(output, "no tests to run") {
		t.Fatalf("%v: %v\n%s", words, err, output)
	}
	return output
}

func follow(t *testing.T, b *build.Binary, plan wire.Plan, words ...string) wire.Report {
	t.Helper()
	dir := t.TempDir()
	plan.ReportFile = filepath.Join(dir, "report")
	if err := os.WriteFile(filepath.Join(dir, "plan"), plan.Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	startup := ""
	if slices.Contains(words, "DETENT_VIRTUAL=1") {
		startup = plan.Startup()
	}
	output, _ := run(b, append(words, "-run=^"+plan.Test+"$", wire.StartupVar+"="+startup, wire.PlanVar+"="+filepath.Join(dir, "plan"))...)
	_, _ = io.WriteString(t.Output(), output[max(0, len(output)-2000):])
	text, err := os.ReadFile(plan.ReportFile)
	if err != nil {
		t.Fatal(err)
	}
	report, err := wire.DecodeReport(text)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// A second CPU profile in one process is fatal in a bubble, on stock Go too.
const unrepeatable = "TestOKCPUProfile|TestOKUniqueWithCleanups"

func TestSoundTestsPassUnderEveryStrategy(t *testing.T) {
	b := traps(t)
	pass(t, b, "-run=^TestOK", "-skip="+unrepeatable, "-count=10")
	pass(t, b, "-run="+unrepeatable, "DETENT_SEED=1")
	pass(t, b, "-run=^Test(OK|Wrap)", "-skip="+unrepeatable, "-count=3", "DETENT_VIRTUAL=1")
}

var digestLine = regexp.MustCompile(`(?m)^(?:(\s+detent: escape: ).*\n)*D (\S+) (\w+)$`)

func TestOneSeedGivesOneResultOrAnEscape(t *testing.T) {
	b := traps(t)
	escapes := []string{"TestDetExec", "TestDetFinalizer", "TestDetGOMAXPROCS", "TestDetOSPipe", "TestDetWeak"}
	bySeed := map[string]bool{}
	for _, seed := range []string{"0", "1", "3"} {
		digests := map[string]string{}
		for i, setting := range []string{"GOMAXPROCS=1", "GOMAXPROCS=8", "GOGC=5", "DETENT_VIRTUAL=1"} {
			output := pass(t, b, "-run=^Test(Det|Seed)", "-v", fmt.Sprint("-shuffle=", i+1), "DETENT_SEED="+seed, setting)
			for _, m := range digestLine.FindAllStringSubmatch(output, -1) {
				escaped, name, digest := m[1] != "", m[2], m[3]
				if slices.Contains(escapes, name) {
					if !escaped {
						t.Errorf("%s reported no escape", name)
					}
				} else if first, seen := digests[name]; seen && first != digest && !escaped {
					t.Errorf("seed %s: %s gave %s and, with %s, %s", seed, name, first, setting, digest)
				} else if !escaped {
					digests[name] = digest
				}
			}
		}
		if len(digests) < 40 {
			t.Errorf("seed %s: only %d tests ran without an escape", seed, len(digests))
		}
		bySeed[digests["TestDetBase"]] = true
	}
	if len(bySeed) != 3 {
		t.Errorf("three seeds gave %d orders", len(bySeed))
	}
}

func TestLaterRunsHaveTheFirstOnesSchedule(t *testing.T) {
	b := traps(t)
	for _, name := range []string{"TestDetFirstTimer", "TestDetHTTP4", "TestDetContextChildren", "TestDetRandAfterJSON"} {
		plan := wire.Plan{Test: name, Forcing: choose.Forcing{Seed: 9, Vary: choose.Everything}, Stride: 1, Runs: 1}
		first := follow(t, b, plan)
		plan.Seed, plan.Runs = 1, 9
		if later := follow(t, b, plan); later.Seed != 9 || later.Hash != first.Hash || first.Hash == 0 {
			t.Errorf("%s: hash %x at first, and %x as run %d", name, first.Hash, later.Hash, later.Runs)
		}
	}
}

func TestARecordedRunRepeatsFromItsScript(t *testing.T) {
	b := traps(t)
	for seed := range uint64(9) {
		plan := wire.Plan{Test: "TestDetTimers", Forcing: choose.Forcing{Seed: seed + 1, Vary: choose.Everything}, Runs: 1, Record: true}
		recorded := follow(t, b, plan)
		plan.Scripted = true
		for _, d := range recorded.Decisions {
			plan.Script = append(plan.Script, d.Decision)
		}
		if again := follow(t, b, plan); again.Hash != recorded.Hash || len(plan.Script) == 0 {
			t.Errorf("seed %d: hash %x, and %x from its %d decisions", plan.Seed, recorded.Hash, again.Hash, len(plan.Script))
		}
	}
}

func checkReached(t *testing.T, output string) {
	t.Helper()
	counts := regexp.MustCompile(`(?m)^S (\S+) (\d+)/`).FindAllStringSubmatch(output, -1)
	for _, m := range counts {
		if m[2] == "0" {
			t.Errorf("%s never reached its outcome", m[1])
		}
	}
	if len(counts) == 0 {
		t.Errorf("no counts in:\n%s", output)
	}
}

func TestRareOutcomesAreReached(t *testing.T) {
	checkReached(t, pass(t, traps(t), "-run=^TestSee[^d]", "-skip=PlainRace", "DETENT_SEED=1"))
}

func TestUserCodeIsKnownWithoutDotsOrPaths(t *testing.T) {
	checkReached(t, pass(t, noDot(t), "DETENT_SEED=1"))
}

func TestRaceDetectorStaysTruthful(t *testing.T) {
	b := races(t)
	for _, mode := range []string{"DETENT_VIRTUAL=0", "DETENT_VIRTUAL=1"} {
		pass(t, b, "-run=Clean", "-count=20", mode)
		for _, name := range []string{"TestRaceTrue$", "TestRaceTrueAcrossSwitch"} {
			if output, _ := run(b, "-run="+name, mode); !strings.Contains(output, "DATA RACE") {
				t.Errorf("%s, %s: no race reported:\n%s", name, mode, output)
			}
		}
	}
	checkReached(t, pass(t, b, "-run=^TestSee", "DETENT_SEED=1"))
}

func TestVirtualMode(t *testing.T) {
	b := virtual(t)
	if output := pass(t, b, "-run=^TestQuick", "-v", "-count=10", "DETENT_VIRTUAL=1"); strings.Contains(output, "escape: a") {
		t.Errorf("a test that needs nothing outside escaped:\n%s", output)
	}
	for _, name := range b.Tests {
		if strings.HasPrefix(name, "TestEscape") {
			if output := pass(t, b, "-run=^"+name+"$", "-v", "-count=3", "DETENT_VIRTUAL=1"); !strings.Contains(output, "detent: escape: ") {
				t.Errorf("%s reported no escape:\n%s", name, output)
			}
		}
	}
	pass(t, b, "-shuffle=1", "DETENT_VIRTUAL=1")
}

func TestPlansInVirtualMode(t *testing.T) {
	b := virtual(t)
	record := func(name string, seed uint64, runs int) wire.Report {
		forcing := choose.Forcing{Seed: seed, Vary: choose.Everything &^ choose.Start}
		return follow(t, b, wire.Plan{Test: name, Forcing: forcing, Stride: 1, Runs: runs, Record: runs == 1}, "DETENT_VIRTUAL=1")
	}
	if r := record("TestPlanRunsTestsItself", 0, 5); !r.Done || r.Runs != 5 || r.Failures != 0 {
		t.Errorf("a test that calls RunTests: %+v", r)
	}
	if r := record("TestPlanParallel", 1, 1); len(r.Decisions) == 0 {
		t.Error("a parallel test's decisions were not recorded")
	}
	const draws = "TestPlanDrawsFromTheClock"
	if first, again, other := record(draws, 1, 1).Hash, record(draws, 1, 1).Hash, record(draws, 2, 1).Hash; first != again || first == other {
		t.Errorf("a source seeded by the clock gave %x and %x under one seed, and %x under another", first, again, other)
	}
}

func TestPlanEndsOnTooManySkips(t *testing.T) {
	b := virtual(t)
	plan := wire.Plan{Test: "TestPlanSkips", Forcing: wire.SeedForcing(1), Stride: 1, Runs: 200, AllowedSkips: 1}
	if r := follow(t, b, plan, "DETENT_VIRTUAL=1"); !r.Skipped || r.Skips != 2 || r.Runs == 200 || r.Seed != uint64(r.Runs) {
		t.Errorf("1 skip allowed: %+v", r)
	}
	plan.AllowedSkips = 2
	if r := follow(t, b, plan, "DETENT_VIRTUAL=1"); r.Skipped || r.Runs != 200 {
		t.Errorf("2 skips allowed: %+v", r)
	}
}

func TestPlanSetsParallelLimit(t *testing.T) {
	b := virtual(t)
	plan, env := wire.Plan{Test: "TestPlanParallelLimit", Runs: 1, Trace: true}, []string{"DETENT_VIRTUAL=1", "EXPECT_FAILURE=1"}
	byDefault, byFlag := follow(t, b, plan, env...), follow(t, b, plan, append(env, "-parallel=8")...)
	plan.Parallel = 8
	byPlan := follow(t, b, plan, env...)
	if byDefault.Failures != 0 || byPlan.Failures != 1 || byPlan.Hash != byFlag.Hash {
		t.Errorf("default: %d failures; Parallel=8: %d failures, hash %x; -parallel=8: hash %x", byDefault.Failures, byPlan.Failures, byPlan.Hash, byFlag.Hash)
	}
	if !slices.ContainsFunc(byPlan.Trace, func(s wire.Step) bool { return s.Kind == wire.StepSleep && s.Event == choose.Blocked }) {
		t.Errorf("no blocked sleep in %+v", byPlan.Trace)
	}
}

func TestDrawSeedVariesDrawsAndKeepsSchedule(t *testing.T) {
	b := virtual(t)
	printDraws := func(seed uint64) []string {
		return strings.Split(pass(t, b, "-run=^TestPlanPrintsDraws$", "DETENT_VIRTUAL=1", fmt.Sprint("DETENT_SEED=", seed)), "\n")[:4]
	}
	const seed = 1<<63 + choose.DrawSeedSpan
	first, again, other := printDraws(seed), printDraws(seed), printDraws(seed+choose.DrawSeedSpan)
	if !slices.Equal(first, again) {
		t.Errorf("one seed printed %q, then %q", first, again)
	}
	for line := range 3 {
		if a, b := strings.Fields(first[line]), strings.Fields(other[line]); a[1] == b[1] || a[2] == b[2] {
			t.Errorf("two seeds printed %q and %q", a, b)
		}
	}
	if expected := printDraws(0)[3]; first[3] != expected || other[3] != expected {
		t.Errorf("goroutine orders %s and %s, expected %s", first[3], other[3], expected)
	}
	if fresh := wire.NewDrawSeed(); !choose.IsDrawSeed(fresh) || fresh%choose.DrawSeedSpan != 0 {
		t.Errorf("NewDrawSeed() = %x", fresh)
	}
}

func TestClockIsMonotonicAndStartsInThePresent(t *testing.T) {
	b := clock(t)
	for _, readers := range []string{"READERS=", "READERS=init", "READERS=main", "READERS=init,main", "READERS=poller"} {
		pass(t, b, "-run=Start", "DETENT_VIRTUAL=1", "DETENT_SEED=3", readers)
		pass(t, b, "-skip=Start|Crash", "-count=3", "DETENT_VIRTUAL=1", "DETENT_REALTIME=TestRealTime,TestRealTimeParallel", readers)
		for _, name := range []string{"TestStart", "TestSleep"} {
			plan := wire.Plan{Test: name, Forcing: wire.SeedForcing(1), Stride: 1, Runs: 20}
			if r := follow(t, b, plan, "DETENT_VIRTUAL=1", readers); !r.Done || r.Runs != 20 || r.Failures != 0 {
				t.Errorf("%s, %s: %+v", name, readers, r)
			}
		}
	}
}

func TestPlanReportsItsStartInstant(t *testing.T) {
	b := clock(t)
	const instant = 4e18 + 1
	for _, name := range []string{"TestSleep", "TestCrash"} {
		if r := follow(t, b, wire.Plan{Test: name, Runs: 1, Instant: instant}, "DETENT_VIRTUAL=1", "READERS=init"); r.Instant != instant {
			t.Errorf("%s started at %d, expected %d", name, r.Instant, int64(instant))
		}
	}
}

func TestVirtualModeAddsNoHappensBeforeEdge(t *testing.T) {
	b := races(t)
	for _, name := range b.Tests {
		if !strings.HasPrefix(name, "TestHidden") {
			continue
		}
		if output, _ := run(b, "-run=^"+name+"$", "-v", "DETENT_VIRTUAL=1"); !strings.Contains(output, "DATA RACE") {
			t.Errorf("%s: no race reported:\n%s", name, output)
		}
	}
	pass(t, b, "-run=TestHiddenByParallel|Clean", "-parallel=1", "-v", "DETENT_VIRTUAL=1")
	pass(t, b, "-run=Clean", "-v", "-count=5", "DETENT_VIRTUAL=1")
}

func TestClockWaitsForExternalThreadsAndTimers(t *testing.T) {
	b := external(t)
	pass(t, b, "-run=Slow", "DETENT_VIRTUAL=1", "SLOW_TIMERS=1")
	pass(t, b, "-run=WithoutThread", "-count=3", "DETENT_VIRTUAL=1")
	if runtime.GOOS != "linux" {
		return
	}
	if output := pass(t, b, "-run=TestThread", "-v", "-count=3", "DETENT_VIRTUAL=1"); !strings.Contains(output, "escape: a thread that C code started") {
		t.Errorf("no escape reported:\n%s", output)
	}
}

func TestCleanupsRunAfterDeadlock(t *testing.T) {
	const expected = `detent: deadlock: every goroutine is blocked, and no timer is set
detent: a cleanup of TestDeadlock/blocked panicked after the deadlock: boom
detent: a cleanup of TestDeadlock/blocked is blocked too; running the remaining cleanups
cleanup: blocked
cleanup: paused
cleanup: parent true
`
	b := races(t)
	output, err := run(b, "-run=TestDeadlock", "DETENT_VIRTUAL=1")
	if actual := regexp.MustCompile(`(?m)^    goroutine .*\n`).ReplaceAllString(output, ""); err == nil || actual != expected {
		t.Errorf("error %v, output:\n%s\nexpected:\n%s", err, actual, expected)
	}
	if r := follow(t, b, wire.Plan{Test: "TestDeadlock", Runs: 2}, "DETENT_VIRTUAL=1"); !r.Crashed || r.Failures != 1 {
		t.Errorf("under a plan: %+v", r)
	}
}
