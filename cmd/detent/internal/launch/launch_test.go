package launch

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

var testBinary = &build.Binary{Target: &build.Target{ImportPath: "example.com/m"}, Env: []string{"FROM_BUILD=1"}}

// startLauncher returns a started Launcher for a detent.toml with the given text.
func startLauncher(t *testing.T, text, envName string) *Launcher {
	t.Setenv("DETENT_CACHE", t.TempDir())
	path := filepath.Join(t.TempDir(), config.FileName)
	requireNoError(t, os.WriteFile(path, []byte(text), 0o666))
	conf, err := config.Read(path)
	requireNoError(t, err)
	l, err := New(conf, envName)
	requireNoError(t, err)
	t.Cleanup(l.Close)
	_, err = l.Start(t.Context(), &build.Toolchain{Vars: map[string]string{"GOCACHE": "/go-cache"}}, nil)
	requireNoError(t, err)
	return l
}

func prepare(t *testing.T, l *Launcher, req Request) *Process {
	req.Binary = testBinary
	p, err := l.Prepare(t.Context(), req)
	requireNoError(t, err)
	t.Cleanup(p.Release)
	return p
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVariablePrecedence(t *testing.T) {
	for _, name := range []string{"INHERITED", "DECLARED", "REQUESTED", "UNSET", "GORACE", wire.SeedVar, wire.VirtualVar} {
		t.Setenv(name, "inherited")
	}
	l := startLauncher(t, `
[env.e]
vars = { DECLARED = "declared", REQUESTED = "declared", UNSET = "declared", GORACE = "halt_on_error=1" }`, "e")
	p := prepare(t, l, Request{Env: []string{"REQUESTED=requested"}, Unset: []string{"UNSET", "FROM_BUILD"}, NoRaceExitDelay: true})
	for name, expected := range map[string]string{
		"INHERITED": "inherited", "DECLARED": "declared", "REQUESTED": "requested", "UNSET": "", "FROM_BUILD": "",
		"GORACE": "halt_on_error=1 atexit_sleep_ms=0", wire.SeedVar: "", wire.VirtualVar: "",
	} {
		if got := p.Getenv(name); got != expected {
			t.Errorf("%s is %q, expected %q", name, got, expected)
		}
	}
	if next := prepare(t, l, Request{}); next.Getenv("UNSET") != "declared" || next.Getenv("FROM_BUILD") != "1" {
		t.Error("Unset affected a later process")
	}
}

func TestRealTimePackageLeavesVirtualMode(t *testing.T) {
	l := startLauncher(t, "[[realtime]]\npackage = \"example.com/m\"\nreason = \"r\"", "")
	p := prepare(t, l, Request{Engine: Engine{Mode: Virtual, Seed: 7}})
	if p.Engine.Mode != Bubbles || p.Getenv(wire.VirtualVar) != "" || p.Getenv(wire.SeedVar) != "7" {
		t.Errorf("mode %d with variables %q, expected Bubbles with seed 7", p.Engine.Mode, p.Spec.Env)
	}
}

func TestPrivateDirsAreEmptyAndRemoved(t *testing.T) {
	l := startLauncher(t, "", "")
	for _, tc := range []struct {
		req      Request
		expected []string
	}{
		{Request{}, nil},
		{Request{EmptyHome: true}, []string{"HOME"}},
		{Request{EmptyTemp: true}, []string{"TMPDIR"}},
		{Request{Settings: config.Settings{Isolate: new(true)}}, []string{"HOME", "TMPDIR", "XDG_DATA_HOME"}},
	} {
		// The first process leaves its directories to be reused, and the second modifies them.
		for i := range 3 {
			p := prepare(t, l, tc.req)
			var private, dirs []string
			for _, name := range []string{"HOME", "TMPDIR", "XDG_DATA_HOME"} {
				if dir := p.Getenv(name); dir != os.Getenv(name) && hasEntryCount(dir, 0) {
					private, dirs = append(private, name), append(dirs, dir)
					if i == 1 {
						requireNoError(t, os.Mkdir(filepath.Join(dir, "leftover"), 0o500))
					}
				}
			}
			if !slices.Equal(private, tc.expected) {
				t.Errorf("%+v, process %d: %q are new and empty, expected %q", tc.req, i, private, tc.expected)
			}
			if slices.Contains(private, "HOME") && p.Getenv("GOCACHE") != "/go-cache" {
				t.Errorf("%+v: GOCACHE is %q, expected the toolchain's", tc.req, p.Getenv("GOCACHE"))
			}
			p.Release()
			for _, dir := range dirs {
				if _, err := os.Stat(dir); err == nil {
					t.Errorf("%s exists after Release", dir)
				}
			}
		}
	}
}

func TestPrepareWaitsForTheGroupOfAnyTest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLauncher(t, "[[group]]\nname = \"db\"\ntests = \"DB\"\nlimit = 2", "")
		first := prepare(t, l, Request{Tests: []string{"TestDB"}})
		prepare(t, l, Request{Tests: []string{"TestDB"}})
		prepare(t, l, Request{Tests: []string{"TestOther"}})

		third := Request{Binary: testBinary, Tests: []string{"TestDB", "TestOther"}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := l.Prepare(ctx, third); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a third process in a group of two: error %v, expected it to wait", err)
		}
		time.AfterFunc(time.Second, first.Release)
		prepare(t, l, third)
	})
}

func TestLimiterProperties(t *testing.T) {
	all := []config.Group{{Name: "a", Limit: 1}, {Name: "b", Limit: 2}, {Name: "c", Limit: 3}}
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) { // fails if a process waits forever
			rng := rand.New(rand.NewPCG(seed, 0))
			var limiter Limiter
			var mu sync.Mutex
			counts := make(map[string]int)
			addCount := func(groups []config.Group, delta int) {
				mu.Lock()
				defer mu.Unlock()
				for _, g := range groups {
					counts[g.Name] += delta
					if counts[g.Name] > g.Limit {
						t.Errorf("seed %d: %d processes in %s, whose limit is %d", seed, counts[g.Name], g.Name, g.Limit)
					}
				}
			}
			var processes sync.WaitGroup
			for range 30 {
				groups := slices.DeleteFunc(slices.Clone(all), func(config.Group) bool { return rng.IntN(2) == 0 })
				duration := time.Duration(1+rng.IntN(10)) * time.Second
				processes.Go(func() {
					if err := limiter.Acquire(t.Context(), groups); err != nil {
						t.Error(err)
					}
					addCount(groups, 1)
					time.Sleep(duration)
					addCount(groups, -1)
					limiter.Release(groups)
				})
			}
			processes.Wait()
		})
	}
}

func TestSweepRemovesOnlyStaleRoots(t *testing.T) {
	parent := t.TempDir()
	var live, killed scratch
	requireNoError(t, errors.Join(live.createRoot(parent), killed.createRoot(parent)))
	defer live.close()
	requireNoError(t, killed.lock.Close())
	// No root has a name that starts with dt0.
	copied, unrelated := filepath.Join(parent, "dt0old"), filepath.Join(parent, "dt0own")
	requireNoError(t, errors.Join(
		os.CopyFS(copied, os.DirFS(killed.root)),
		os.Mkdir(unrelated, 0o777),
		os.WriteFile(filepath.Join(unrelated, lockFile), nil, 0o666)))

	removeStaleRoots(parent)
	for dir, expected := range map[string]bool{live.root: true, killed.root: false, copied: true, unrelated: true} {
		if _, err := os.Stat(dir); (err == nil) != expected {
			t.Errorf("%s: exists is %t, expected %t", dir, err == nil, expected)
		}
	}
}
