package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
)

var htmlFormat = format{flag: "html", usage: "write one self-contained page to `file`", usesHistory: true, write: writeHTML}

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
)

// What a page shows at most. The rest is counted.
const (
	pageFailures = 200
	pageFlaky    = 500
	pageBars     = 90
)

// writeHTML writes a page that needs no other file, no network and no script.
func writeHTML(w io.Writer, p *page) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"plain": Plain, "count": count, "percent": formatPercent, "interval": formatInterval, "diagnose": FormatDiagnoseCommand,
		"css":   func() template.CSS { return template.CSS(pageCSS) },
		"date":  func(t time.Time) string { return t.Format("2006-01-02 15:04") },
		"short": func(d time.Duration) time.Duration { return roundDuration(results.SecondsOf(d)) },
		"share": func(part, whole time.Duration) string {
			return fmt.Sprintf("%.1f", 100*float64(part)/float64(max(whole, 1)))
		},
		"outcome":  func(o history.Outcome) string { return []string{"passed", "flaked", "failed"}[o] },
		"timeline": newTimeline,
		"replay":   func(token string) string { return self.Command("replay", token) },
		"isLink": func(text string) bool {
			u, err := url.Parse(text)
			return err == nil && (u.Scheme == "https" || u.Scheme == "http")
		},
	}).Parse(pageHTML)
	if err != nil {
		return err
	}
	view := pageView{page: p, Name: filepath.Base(p.Root), Bars: newBars(p.Trends.Runs), Flaky: p.Trends.Flaky[:min(len(p.Trends.Flaky), pageFlaky)]}
	view.Odds, _ = p.Trends.Odds()
	for _, b := range view.Bars {
		view.Longest = max(view.Longest, b.Mean)
	}
	if p.Run != nil {
		view.Tally = formatCounts(p.Run)
		view.addFailures()
	}
	return t.Execute(w, view)
}

type pageView struct {
	*page
	Name, Tally  string
	Odds         float64
	Flaky        []*history.Test
	Bars         []bar
	Longest      time.Duration // of the bars
	Failures     []pageFailure
	MoreFailures int
}

type pageFailure struct {
	failureEntry
	Headline string
	Files    []attachment
}

func (v *pageView) addFailures() {
	reader, entries := newArtifactReader(v.Root, v.Downloads, v.redactor), listFailures(v.Run)
	for _, entry := range entries[:min(len(entries), pageFailures)] {
		v.Failures = append(v.Failures, pageFailure{entry, Headline(entry.Text), reader.readArtifacts(entry.Artifacts)})
	}
	v.MoreFailures = len(entries) - len(v.Failures)
}

// A bar is some consecutive runs in the charts.
type bar struct {
	Started  time.Time
	Outcomes [3]int // by history.Outcome
	Mean     time.Duration
}

func newBars(runs []history.Run) (bars []bar) {
	for group := range slices.Chunk(runs, max(1, (len(runs)+pageBars-1)/pageBars)) {
		b := bar{Started: group[0].Started}
		for _, r := range group {
			b.Outcomes[r.Outcome]++
			b.Mean += r.Elapsed / time.Duration(len(group))
		}
		bars = append(bars, b)
	}
	return bars
}

// A timeline is the steps of a finding, with a lane for each goroutine.
type timeline struct {
	Lanes []int // goroutine numbers
	// Origins names their goroutines.
	Origins map[int]string
}

func newTimeline(steps []history.Step) timeline {
	t := timeline{Origins: make(map[int]string)}
	for _, s := range steps {
		t.Lanes = append(t.Lanes, s.Goroutine)
		t.Origins[s.Goroutine] += s.Origin
	}
	slices.Sort(t.Lanes)
	t.Lanes = slices.Compact(t.Lanes)
	return t
}
