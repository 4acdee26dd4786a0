package shard

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/detent/detent/cmd/detent/internal/textfile"
)

// TimingsFile is the name of the committed file of timings, beside detent.toml.
const TimingsFile = "detent.timings"

const (
	timingsVersion = 1
	timingsMaxMiB  = 256
	maxSeconds     = 1e6
)

// Timings says how long tests take. It also names the subtests of split tests.
type Timings map[Unit]time.Duration

// ReadTimings reads a timings file. One that is not there has no timings.
func ReadTimings(path string) (Timings, error) {
	text, err := textfile.Read(path, timingsMaxMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return Timings{}, nil
	}
	if err != nil {
		return nil, err
	}
	timings, err := parseTimings(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return timings, nil
}

func parseTimings(text string) (Timings, error) {
	timings := Timings{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 0 || fields[0][0] == '#':
		case len(fields) == 2 && strings.EqualFold(fields[0], "version"):
			if fields[1] != strconv.Itoa(timingsVersion) {
				return nil, fmt.Errorf("%d: format %q needs a newer detent; this one reads format %d", i+1, fields[1], timingsVersion)
			}
		case len(fields) != 3:
			return nil, fmt.Errorf("%d: want a package, a test and its seconds, not %.60q", i+1, line)
		default:
			seconds, err := strconv.ParseFloat(strings.TrimSuffix(fields[2], "s"), 64)
			if err != nil || !(seconds >= 0 && seconds <= maxSeconds) {
				return nil, fmt.Errorf("%d: want seconds, such as 1.5, not %.20q", i+1, fields[2])
			}
			timings[Unit{fields[0], fields[1]}] = time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
		}
	}
	return timings, nil
}

// Encode returns the contents of a timings file. Times keep two digits, so that
// noise changes few lines.
func (t Timings) Encode() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "# Seconds that each test takes, to balance shards. Written by -update-timings; commit it.\nversion %d\n", timingsVersion)
	for _, u := range slices.SortedFunc(maps.Keys(t), Unit.compare) {
		if len(strings.Fields(u.Package+" "+u.Test)) != 2 || strings.ContainsFunc(u.Package+u.Test, unicode.IsSpace) {
			continue // no name that Go gives, and it would break the file
		}
		took, precision := min(max(t[u], 0), maxSeconds*time.Second), time.Millisecond
		for took >= 100*precision {
			precision *= 10
		}
		fmt.Fprintln(&b, u.Package, u.Test, strconv.FormatFloat(float64(took.Round(precision))/1e9, 'f', -1, 64))
	}
	return b.Bytes()
}
