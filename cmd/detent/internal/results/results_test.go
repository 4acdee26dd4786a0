package results

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/detent/detent/cmd/detent/internal/outfile"
	"github.com/detent/detent/cmd/detent/internal/shard"
)

// The files in testdata were written by earlier releases, and must never change.
func TestFormat1RoundTrips(t *testing.T) {
	path := filepath.Join("testdata", "format1.json")
	run, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	again := filepath.Join(t.TempDir(), "again.json")
	if err := run.Write(again, nil); err != nil {
		t.Fatal(err)
	}
	expected, _ := os.ReadFile(path)
	actual, _ := os.ReadFile(again)
	squeeze := strings.NewReplacer("\r", "", "\n", "", "\t", "")
	if diff := cmp.Diff(squeeze.Replace(string(expected)), squeeze.Replace(string(actual))); diff != "" {
		t.Errorf("(-read +written):\n%s", diff)
	}
}

func TestBadFiles(t *testing.T) {
	for text, expected := range map[string]string{
		`{"name":"a package.json"}`:            ErrNotResults.Error(),
		`{"Action":"start"}` + "\n" + `{}`:     ErrNotResults.Error(),
		`{"detentResults":2,"packages":"new"}`: "format 2 needs a newer detent",
		`{"detentResults":1,"packages":[{"pa`:  "damaged",
		`{"detentResults":1,"packages":[{"status":"pass","tests":[{"name":"A","status":"pass","subtests":[{"name":"A/b","status":"pass","subtests":[]}]}]}]}`: "has a list of subtests",

		`{"detentResults":"1"}`:                      "damaged",
		`{"detentResults":1,"packages":[null]}`:      "damaged",
		`{"detentResults":1,"shard":{"total":1e99}}`: "damaged",
		`{"detentResults":1,"packages":[{"status":"pass","tests":[{"name":"A","status":"ok"}]}]}`: `has the status "ok"`,
		`{"detentResults":1,"packages":[{"status":"pass","tests":[null]}]}`:                       "has no name",
	} {
		if _, err := Decode([]byte(text)); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %s", text, err, expected)
		}
	}
}

func TestSavePrunesOnlyItsOwnOldestFiles(t *testing.T) {
	dir := t.TempDir()
	old := &Run{Started: time.Unix(0, 0)}
	foreign := []string{"baseline.json", old.Name() + "-keep.json", "19600101T000000.000000Z.json", old.Name() + ".json"}
	errs := []error{os.WriteFile(filepath.Join(dir, foreign[3]), []byte("{}"), 0o666)}
	for _, name := range foreign[:3] {
		errs = append(errs, old.Write(filepath.Join(dir, name), nil))
	}
	for i := range maxSavedRuns + 3 {
		errs = append(errs, (&Run{Started: time.Unix(int64(i+1), 0), Seed: uint64(i)}).Save(dir, nil))
	}
	for _, name := range foreign {
		_, err := os.Stat(filepath.Join(dir, name))
		errs = append(errs, err)
	}
	latest, err := ReadLatest(dir)
	if err := errors.Join(append(errs, err)...); err != nil {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != maxSavedRuns+len(foreign) || len(latest) != 1 || latest[0].Seed != maxSavedRuns+2 {
		t.Errorf("%d files are kept; the latest runs are %+v", len(entries), latest)
	}
}

func TestCoverageAddsUpByMode(t *testing.T) {
	for mode, expected := range map[string]string{"set": "1", "count": "2"} {
		var c Coverage
		for range 2 {
			if err := c.AddProfile("mode: " + mode + "\na b.go:1.1,2.2 3 1\na b.go:3.1,4.2 1 0\n"); err != nil {
				t.Fatal(err)
			}
		}
		expected = "mode: " + mode + "\na b.go:1.1,2.2 3 " + expected + "\na b.go:3.1,4.2 1 0\n"
		if actual := string(c.Profile()); actual != expected || c.FormatSummary() != "coverage: 75.0% of statements" {
			t.Errorf("got %q, %q", actual, c.FormatSummary())
		}
	}
}

func TestUpdateTimingsDropsOnlyTestsThatAreGone(t *testing.T) {
	unit := func(pkg, test string) shard.Unit { return shard.Unit{Package: pkg, Test: test} }
	timings := shard.Timings{unit("a", "TestGone"): 1, unit("a", "TestElsewhere"): 2, unit("a", "TestRan"): 3, unit("b", "TestOther"): 4}
	run := Run{Packages: []*Package{{Path: "a", Elsewhere: []string{"TestElsewhere"}, Tests: []*Test{{Name: "TestRan", Status: Passed, Wall: 1}}}}}
	run.UpdateTimings(timings)
	if expected := (shard.Timings{unit("a", "TestElsewhere"): 2, unit("a", "TestRan"): time.Second, unit("b", "TestOther"): 4}); !maps.Equal(timings, expected) {
		t.Errorf("got %v, expected %v", timings, expected)
	}
}

// FuzzDecode checks that whatever reads as results can be merged, and that no
// failure in it is lost on the way.
func FuzzDecode(f *testing.F) {
	seed, _ := os.ReadFile(filepath.Join("testdata", "format1.json"))
	f.Add(seed)
	f.Add([]byte(`{"detentResults":1,"packages":[{"status":"pass","remark":"in other shards","tests":[{"name":"A","status":"fail"}]}]}`))
	f.Add([]byte(`{"detentResults":1,"packages":[{"path":"a","status":"pass","tests":[{"name":"b\nc","status":"pass"},{"name":"d","status":"pass","wall":-1}]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		run, err := Decode(text)
		if err != nil {
			return
		}
		merged := Merge([]*Run{run})
		timings, path := shard.Timings{}, filepath.Join(t.TempDir(), shard.TimingsFile)
		merged.UpdateTimings(timings)
		if err := outfile.Write(path, timings.Encode()); err != nil {
			t.Fatal(err)
		}
		if _, err := shard.ReadTimings(path); err != nil {
			t.Errorf("its timings do not read back: %v", err)
		}
		if Count(run.Packages...)[Failed] > 0 && !merged.Failed() {
			t.Error("the merge lost a failure")
		}
	})
}

func TestReadLatestIgnoresShardsOfEarlierRuns(t *testing.T) {
	// Each digit is the index of a shard of 2, oldest first. The result is newest first.
	for saved, expected := range map[string]string{"12": "21", "21": "12", "121": "1", "122": "2", "212": "21", "2121": "12", "112": "21"} {
		dir := t.TempDir()
		for i, digit := range saved {
			run := &Run{Started: time.Unix(int64(i), 0), Shard: shard.Shard{Index: int(digit - '0'), Total: 2}}
			if err := run.Save(dir, nil); err != nil {
				t.Fatal(err)
			}
		}
		runs, err := ReadLatest(dir)
		actual := ""
		for _, run := range runs {
			actual += fmt.Sprint(run.Shard.Index)
		}
		if err != nil || actual != expected {
			t.Errorf("after shards %s: read %s (error %v), expected %s", saved, actual, err, expected)
		}
	}
}

func TestMergeRejectsDifferentCodeWithoutFingerprints(t *testing.T) {
	var shards []*Run
	for i, code := range []string{"", "old", "new"} {
		shards = append(shards, &Run{Shard: shard.Shard{Index: i + 1, Total: 3}, Packages: []*Package{{Path: "a", Status: Passed, Code: code}}})
	}
	expected := []string{"shard 2/3 and shard 3/3 differ in the sources, test data or flags of: a"}
	if diff := cmp.Diff(expected, Merge(shards).Problems); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}
