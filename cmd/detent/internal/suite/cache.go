package suite

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/testproc"
)

const (
	cacheFormat         = "outcome 2"
	maxCachedEventBytes = 16 << 20 // bytes, roughly; a package that prints more is not cached
	// minFileAge is settings old a file must be for its time to show a later change.
	minFileAge = 2 * time.Second
)

// A resultCache caches a package's passing outcome by go test's rule: it is valid while
// the binary and its flags are the same, and so are the environment variables
// and the files in the module that the tests read. A nil resultCache caches nothing.
type resultCache struct {
	pkg *pkg
	key string

	inputs      map[testproc.Input]bool
	events      []testproc.Event
	size        int
	uncacheable bool
}

// A cacheEntry is what the cache holds.
type cacheEntry struct {
	Saved    time.Time
	Inputs   []testproc.Input
	State    string // digest of the inputs as they were
	Result   *results.Package
	Coverage *results.Coverage
	Events   []testproc.Event
	RanTests bool
}

func (p *pkg) newResultCache() *resultCache {
	o := p.opts
	if !o.Cache || o.Exec != nil || p.binary.Launcher != nil || p.target.Root == "" {
		return nil
	}
	settings := fmt.Sprint(o.Replay, o.FailFast, o.Timeout, p.timeoutEach, p.isolate, p.privateNetwork)
	key := build.Digest(cacheFormat, p.target.Key, settings, p.runPattern, p.skipPattern, o.CPU,
		build.Digest(p.tests...), build.Digest(p.split...),
		build.Digest(p.formatPatterns(p.tests, "")), build.Digest(p.listShareFlags(p.tests)...), build.Digest(o.Args...), p.engineCacheKey())
	// The runtime reads these without logging them.
	inputs := map[testproc.Input]bool{}
	for _, variable := range []string{"GODEBUG", "GORACE", "TZ"} {
		inputs[testproc.Input{Op: "getenv", Name: variable}] = true
	}
	return &resultCache{pkg: p, key: key, inputs: inputs}
}

// load returns the cached outcome, if it is still valid.
func (c *resultCache) load() *cacheEntry {
	if c == nil {
		return nil
	}
	e, ok := c.pkg.plan.CacheGet[*cacheEntry](c.key)
	if !ok || e.Result == nil || e.Saved.Before(c.readExpiry()) {
		return nil
	}
	if state, ok := c.digestInputs(e.Inputs); !ok || state != e.State {
		return nil
	}
	return e
}

// readExpiry returns when "go clean -testcache" was last run.
func (c *resultCache) readExpiry() time.Time {
	text := readOptionalFile(filepath.Join(c.pkg.plan.Toolchain.GOCACHE, "testexpire.txt"))
	nanos, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return time.Unix(0, nanos)
}

// replayCached makes a cached outcome the package's.
func (p *pkg) replayCached(e *cacheEntry) {
	p.cache = nil
	p.emitStart()
	e.Result.Elsewhere, e.Result.Share = p.result.Elsewhere, p.result.Share
	e.Result.Path, e.Result.Dir, e.Result.Cached = p.result.Path, p.result.Dir, true
	*p.result, p.coverage, p.calledRun = *e.Result, e.Coverage, e.RanTests
	for _, event := range e.Events {
		if event.Action.Ends() && event.Elapsed == nil {
			event.Elapsed = new(float64) // gob drops a pointer to zero
		}
		p.emit(event)
	}
}

// containsSecret reports whether text must stay out of the cache, which CI uploads.
func (c *resultCache) containsSecret(text string) bool { return c.pkg.redactor.Redact(text) != text }

func (c *resultCache) record(e testproc.Event) {
	if c == nil || c.uncacheable {
		return
	}
	if !c.pkg.opts.Replay {
		c.uncacheable = e.Action == testproc.Started && c.containsSecret(e.Test)
		return
	}
	c.uncacheable = c.containsSecret(e.Output + e.Value)
	e.Time, e.Package = time.Time{}, ""
	c.events = append(c.events, e)
	if c.size += 200 + len(e.Output); c.size > maxCachedEventBytes {
		c.events, c.uncacheable = nil, true
	}
}

// addInputs adds the inputs that one process logged.
func (c *resultCache) addInputs(log *testproc.TestLog) {
	if c == nil {
		return
	}
	c.uncacheable = c.uncacheable || !log.Complete
	for _, input := range log.Inputs {
		if input.Op == "getenv" || c.isWatched(input.Name) {
			c.inputs[input] = true
		}
	}
}

// isWatched reports whether a file is in the module, by any path.
func (c *resultCache) isWatched(path string) bool {
	isInside := func(root, path string) bool {
		rel, err := filepath.Rel(root, path)
		return err == nil && filepath.IsLocal(rel)
	}
	if isInside(c.pkg.opts.Config.StateDir(), path) {
		return false
	}
	if isInside(c.pkg.target.Root, path) {
		return true
	}
	root, errRoot := filepath.EvalSymlinks(c.pkg.target.Root)
	real, err := filepath.EvalSymlinks(path)
	return errRoot == nil && (isInside(root, path) || err == nil && isInside(root, real))
}

// digestInputs digests the inputs as they are now. It fails if a file is too new for its time to show a change.
func (c *resultCache) digestInputs(inputs []testproc.Input) (digest string, ok bool) {
	env := make(map[string]string)
	for _, pair := range slices.Concat(os.Environ(), c.pkg.binary.Env) {
		name, _, _ := strings.Cut(pair, "=")
		env[name] = pair
	}
	describeFile := func(info os.FileInfo, err error) string {
		if err != nil {
			return "absent"
		}
		return fmt.Sprint(info.Name(), info.Size(), info.Mode(), info.ModTime().UnixNano())
	}
	var parts []string
	for _, in := range inputs {
		if in.Op == "getenv" {
			parts = append(parts, env[in.Name], os.Getenv(in.Name))
			continue
		}
		info, err := os.Stat(in.Name)
		parts = append(parts, describeFile(info, err), describeFile(os.Lstat(in.Name)))
		switch {
		case err != nil || in.Op != "open":
		case info.IsDir():
			entries, _ := os.ReadDir(in.Name)
			for _, entry := range entries {
				parts = append(parts, describeFile(entry.Info()))
			}
		case time.Since(info.ModTime()) < minFileAge || info.ModTime().After(c.pkg.record.Started):
			return "", false
		}
	}
	return build.Digest(parts...), true
}

// save caches the package's outcome if it passed.
func (c *resultCache) save() {
	if c == nil || c.uncacheable || c.pkg.result.Status != results.Passed {
		return
	}
	p := c.pkg
	if c.containsSecret(strings.Join(p.result.Warnings, "\n")) {
		return
	}
	e := cacheEntry{
		Saved: time.Now(), Inputs: slices.Collect(maps.Keys(c.inputs)),
		Result: p.result, Coverage: p.coverage, Events: c.events, RanTests: p.calledRun,
	}
	var ok bool
	if e.State, ok = c.digestInputs(e.Inputs); ok {
		p.plan.CachePut(c.key, e)
	}
}
