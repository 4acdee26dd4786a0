package suite

import (
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// minRecordedDuration is the least time that makes a test worth starting early.
const minRecordedDuration = 50 * time.Millisecond

// estimateDuration guesses how long a top-level test will take, or with "" the package.
// It goes by the last run on this machine, else by the timings file, and may
// decide nothing but which process starts first.
func (p *pkg) estimateDuration(test string) time.Duration {
	if d, ok := p.loadDurations()[test]; ok {
		return d
	}
	return p.timings[p.getUnit(test)]
}

func (p *pkg) durationsKey() string { return build.Digest("durations 1", p.target.Dir) }

func (p *pkg) loadDurations() map[string]time.Duration {
	if p.durations == nil {
		if p.durations, _ = p.plan.CacheGet[map[string]time.Duration](p.durationsKey()); p.durations == nil {
			p.durations = make(map[string]time.Duration)
		}
	}
	return p.durations
}

func (p *pkg) saveDurations() {
	if p.result.Cached || !p.calledRun {
		return
	}
	known, changed := p.loadDurations(), false
	record := func(test string, elapsed results.Seconds) {
		if d := elapsed.Duration(); (d - known[test]).Abs() > max(minRecordedDuration, known[test]/4) {
			known[test], changed = d, true
		}
	}
	if !p.record.Filtered {
		record("", p.result.Elapsed)
	}
	for _, t := range p.result.Tests {
		if t.Status != results.NotRun {
			record(t.Name, t.Wall)
		}
	}
	if changed {
		p.plan.CachePut(p.durationsKey(), known)
	}
}
