package cilog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/tools/txtar"
)

// A fixture is a log, and what [formatFailures] returns for it.
type fixture struct{ name, log, expected string }

func readFixtures(t testing.TB) (fixtures []fixture) {
	archive, err := txtar.ParseFile("testdata/logs.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(archive.Files, 2) {
		fixtures = append(fixtures, fixture{pair[0].Name, string(pair[0].Data), string(pair[1].Data)})
	}
	return fixtures
}

func mustRead(t *testing.T, text string) *Log {
	t.Helper()
	log, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func formatFailures(log *Log) string {
	var b strings.Builder
	for _, f := range log.Failures {
		fmt.Fprintf(&b, "package=%q test=%q spec=%q elapsed=%v before=%v\n", f.Package, f.Test, f.Spec, f.Elapsed, f.Predecessors)
		for _, m := range f.Messages {
			r := m.Report
			var sites []string
			for _, site := range slices.Concat(r.Failure.Sites, r.BlockedSites, r.LeakCreators) {
				sites = append(sites, path.Base(site))
			}
			fmt.Fprintf(&b, "\tcertain=%t %v %s\n", m.IsCertain, sites, strings.TrimSpace(r.Failure.Message+" "+r.Failure.Detail))
		}
	}
	return b.String()
}

func TestReadFormats(t *testing.T) {
	for _, f := range readFixtures(t) {
		if diff := cmp.Diff(f.expected, formatFailures(mustRead(t, f.log))); diff != "" {
			t.Errorf("%s (-expected +actual):\n%s", f.name, diff)
		}
	}
}

func TestReadRemovesWrappers(t *testing.T) {
	const timestamp = "2026-03-04T05:06:07.1234567Z"
	lineFormats := map[string]string{
		"GitHub Actions":  timestamp + " %s\n",
		"annotation":      timestamp + " ##[error]%s\n",
		"GitHub CLI":      "test (1.27, linux)\tRun tests\t\ufeff" + timestamp + " ^[[31m%s^[[0m\n",
		"GitLab":          timestamp + " 01O section_start:1:step\r\x1b[0K%s\n",
		"Jenkins":         "[" + timestamp + "] [unit] \x1b[8mha:////4abc=\x1b[0m%s\n",
		"time of day":     "05:06:07 %s\n",
		"Buildkite":       "\x1b_bk;t=1772600767000\a%s\r\n",
		"docker compose":  "\x1b[36mtests-1  | \x1b[0m%s\n",
		"BuildKit":        "#12 3.456 %s\n",
		"trailing spaces": "%s  \n",
		"CRLF":            "%s\r\n",
	}
	for _, f := range readFixtures(t) {
		for name, format := range lineFormats {
			if path.Ext(f.name) != ".log" {
				continue
			}
			var wrapped strings.Builder
			for text := range strings.Lines(f.log) {
				fmt.Fprintf(&wrapped, format, strings.TrimSuffix(text, "\n"))
			}
			if diff := cmp.Diff(f.expected, formatFailures(mustRead(t, wrapped.String()))); diff != "" {
				t.Errorf("%s in %s (-expected +actual):\n%s", f.name, name, diff)
			}
		}
	}
}

func TestReadDecodesFiles(t *testing.T) {
	for _, f := range readFixtures(t) {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(f.log)
		var compressed bytes.Buffer
		w := gzip.NewWriter(&compressed)
		_, _ = io.WriteString(w, f.log)
		_ = w.Close()
		for name, text := range map[string]string{"BOM": byteOrderMark + f.log, "UTF-16": utf16, "gzip": compressed.String(), "no final newline": strings.TrimSuffix(f.log, "\n")} {
			if diff := cmp.Diff(f.expected, formatFailures(mustRead(t, text))); diff != "" {
				t.Errorf("%s with %s (-expected +actual):\n%s", f.name, name, diff)
			}
		}
	}
}

func TestReadAcceptsTruncatedLogs(t *testing.T) {
	for _, f := range readFixtures(t) {
		for end := 0; end < len(f.log) && path.Ext(f.name) != ".json"; end += 13 {
			checkInvariants(t, mustRead(t, f.log[:end]))
		}
	}
}

func TestReadSeparatesContainers(t *testing.T) {
	log := mustRead(t, "a-1 | --- FAIL: TestA (0.00s)\nb-1 | --- FAIL: TestB (0.00s)\na-1 |     a_test.go:1: one\nb-1 | FAIL\tm/b\t1s\na-1 | FAIL\tm/a\t1s\n")
	if a := log.Failures[1]; len(log.Failures) != 2 || a.Package != "m/a" || a.Messages[0].Report.Failure.Message != "one" {
		t.Errorf("failures:\n%s", formatFailures(log))
	}
}

func TestReadHints(t *testing.T) {
	log := mustRead(t, "HEAD is now at 0123abc Fix\n##[group]Run go test -race ./...\n-test.shuffle 42\n2026-03-04T23:59:59.5Z --- FAIL: TestA (1.50s)\n")
	f, ended := log.Failures[0], time.Date(2026, 3, 4, 23, 59, 59, 5e8, time.UTC)
	if log.Commit != "0123abc" || !log.Race || *f.ShuffleSeed != 42 || !f.Ended.Equal(ended) || f.Elapsed != 1500*time.Millisecond {
		t.Errorf("log = %+v, failure = %+v", log, f)
	}
}

// A heapProbe is an empty reader that records the size of the live heap.
type heapProbe struct{ size *uint64 }

func (p heapProbe) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	*p.size = stats.HeapAlloc
	return 0, io.EOF
}

func TestReadRetainsFailureAmongNoise(t *testing.T) {
	noise := strings.Repeat("    logger.go:9: INFO "+strings.Repeat("x", 1000)+"\n", 100)
	var heapSize uint64
	parts := []io.Reader{strings.NewReader("=== RUN   TestA\n")}
	for i := range 400 {
		if i == 200 {
			parts = append(parts, strings.NewReader("    a_test.go:2: got 1\n"))
		}
		parts = append(parts, strings.NewReader(noise))
	}
	log, err := Read(io.MultiReader(append(parts, heapProbe{&heapSize}, strings.NewReader("--- FAIL: TestA (1.00s)\n"))...))
	if err != nil || !strings.Contains(formatFailures(log), "[a_test.go:2] got 1") || heapSize > 10<<20 {
		t.Errorf("reading 40 MB: error %v, %d bytes of heap, failures:\n%.2000s", err, heapSize, formatFailures(log))
	}
}

func checkInvariants(t *testing.T, log *Log) {
	t.Helper()
	for _, f := range log.Failures {
		if len(f.Messages) == 0 || len(f.Test) > maxNameBytes || len(log.Failures) > maxFailures {
			t.Errorf("failure %+v has no message, or exceeds a limit", f)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, fixture := range readFixtures(f) {
		f.Add(fixture.log)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if log, err := Read(strings.NewReader(text)); err == nil {
			checkInvariants(t, log)
		}
	})
}
