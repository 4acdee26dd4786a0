package diagnose

import (
	"maps"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// daylightSavingZone is where the clocks change, for a machine whose own do not.
const daylightSavingZone = "America/New_York"

// listBoundaryTimes returns conditions that start the clock at the next of each kind of
// moment at which arithmetic on times goes wrong. zones are those that the test may load by name.
func listBoundaryTimes(now time.Time, zones []string) (all []token.Conditions) {
	const lead = 500 * time.Microsecond // less than any real sleep
	add := func(t time.Time, settings ...token.Setting) {
		all = append(all, token.Conditions{Instant: t.UnixNano(), Settings: settings})
	}
	// findEndOfDay returns the midnight that ends the next day that matches.
	findEndOfDay := func(matches func(time.Time) bool) time.Time {
		year, month, day := now.Date()
		for day++; !matches(time.Date(year, month, day, 0, 0, 0, 0, now.Location())); {
			day++
		}
		return time.Date(year, month, day+1, 0, 0, 0, 0, now.Location())
	}
	findEndOfDate := func(month time.Month, day int) time.Time {
		return findEndOfDay(func(t time.Time) bool { return t.Month() == month && t.Day() == day })
	}
	add(now.Truncate(time.Minute).Add(2*time.Minute - lead))
	add(findEndOfDay(func(t time.Time) bool { return t.Weekday() == time.Sunday }).Add(-lead))
	add(findEndOfDate(time.May, 31).Add(-lead)) // the months on both sides are shorter
	add(findEndOfDate(time.December, 31).Add(-lead))
	add(findEndOfDate(time.December, 31))
	add(findEndOfDate(time.February, 29).Add(-lead))
	for _, name := range trace.AppendUnique([]string{daylightSavingZone}, zones...) {
		var settings []token.Setting
		if name == daylightSavingZone {
			settings = []token.Setting{{Name: "TZ", Value: name}}
		}
		for _, day := range listTransitionDays(now, name) { // a test may look ahead, or back
			add(day.Add(-lead), settings...)
			add(day.AddDate(0, 0, 1).Add(-lead), settings...)
		}
	}
	return all
}

// listTransitionDays returns the start of each day in the coming year on which a zone's clocks change.
func listTransitionDays(now time.Time, name string) (days []time.Time) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	year, month, today := now.In(zone).Date()
	for ahead := 1; ahead <= 366; ahead++ {
		day := time.Date(year, month, today+ahead, 0, 0, 0, 0, zone)
		if day.AddDate(0, 0, 1).Sub(day) != 24*time.Hour {
			days = append(days, day)
		}
	}
	return days
}

var zoneName = lazyregexp.MustCompile(`^(Africa|America|Asia|Atlantic|Australia|Canada|Europe|Pacific|US)/[\w/-]+$|^(CET|EET|WET|[A-Z]ST\d[A-Z]DT)$`)

// findZones returns the first few zones with daylight saving time that the package's
// source names, and Europe's, which a package that it imports may name.
func (s *source) findZones(now time.Time) (names []string) {
	const maxZones = 4
	for _, text := range slices.Sorted(maps.Keys(s.literals)) {
		if len(names) < maxZones && zoneName.MatchString(text) && len(listTransitionDays(now, text)) > 0 {
			names = append(names, text)
		}
	}
	return trace.AppendUnique(names, "Europe/Berlin")
}
