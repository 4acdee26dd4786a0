package failure

import (
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

var raceAccess = lazyregexp.MustCompile(`^(?i:(previous )?(atomic )?(read|write) at )`)

// IsRaceHeader reports whether line starts a report of the race detector.
func IsRaceHeader(line string) bool { return strings.TrimSuffix(line, "\n") == "WARNING: DATA RACE" }

func recognizeRace(line string, following []string, opts Options) (Failure, bool) {
	if !IsRaceHeader(line) {
		return Failure{}, false
	}
	f := Failure{Kind: DataRace, Message: "data race"}
	for i, line := range following {
		if strings.HasPrefix(line, "=====") {
			break
		}
		if raceAccess.MatchString(line) {
			f.Sites = append(f.Sites, parseStack(following[i:]).findUserSite(opts.Package)...)
		}
	}
	return f, true
}
