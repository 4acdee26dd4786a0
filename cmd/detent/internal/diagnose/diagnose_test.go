package diagnose

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestSmallestGroupTakesLogarithmicRuns(t *testing.T) {
	tests := make([]string, 1000)
	for i := range tests {
		tests[i] = fmt.Sprintf("Test%03d", i)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for size := 1; size <= 3; size++ {
		for range 100 {
			var expected []string
			for _, i := range slices.Sorted(slices.Values(random.Perm(len(tests))[:size])) {
				expected = append(expected, tests[i])
			}
			runs := 0
			got := findSmallestGroup(tests, func(before []string) bool {
				runs++
				return !slices.ContainsFunc(expected, func(test string) bool { return !slices.Contains(before, test) })
			})
			if !slices.Equal(got, expected) || runs > 11*size {
				t.Fatalf("got %v in %d runs, expected %v in %d", got, runs, expected, 11*size)
			}
		}
	}
}

func TestBoundaryTimesLieAhead(t *testing.T) {
	newYork, err := time.LoadLocation(daylightSavingZone)
	if err != nil {
		t.Skip(err)
	}
	var got []string
	for _, c := range listBoundaryTimes(time.Date(2030, time.June, 5, 10, 20, 30, 0, newYork), []string{"Asia/Tokyo", "Australia/Sydney"}) {
		got = append(got, time.Unix(0, c.Instant).In(newYork).Format("Mon 2006-01-02 15:04:05"))
	}
	expected := []string{
		"Wed 2030-06-05 10:21:59", "Sun 2030-06-09 23:59:59", "Sat 2031-05-31 23:59:59", "Tue 2030-12-31 23:59:59",
		"Wed 2031-01-01 00:00:00", "Sun 2032-02-29 23:59:59",
		"Sat 2030-11-02 23:59:59", "Sun 2030-11-03 23:59:59", "Sat 2031-03-08 23:59:59", "Sun 2031-03-09 23:59:59",
		"Sat 2030-10-05 09:59:59", "Sun 2030-10-06 08:59:59", "Sat 2031-04-05 08:59:59", "Sun 2031-04-06 09:59:59", // Sydney's midnights
	}
	if !slices.Equal(got, expected) {
		t.Errorf("got  %q\nexpected %q", got, expected)
	}
}
