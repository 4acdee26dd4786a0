package failure

import (
	"path"
	"testing"
)

func TestReportMatchesAcrossMachines(t *testing.T) {
	newAssertion := func(message, detail string) Report {
		return Report{Failure: Failure{Sites: []string{"a_test.go:2"}, Message: message, Detail: detail}}
	}
	newRace := func(sites ...string) Report { return Report{Failure: Failure{Kind: DataRace, Sites: sites}} }
	timeout := Report{Failure: Failure{Kind: Hang}, BlockedSites: []string{"/ci/a.go:3"}}
	newDeadlock := func(site string) Report {
		return NewReport(Failure{Kind: Deadlock}, "detent: deadlock: all\n    goroutine 1 waits in chan receive at "+site+"\n", "m")
	}
	newLeak := func(creator string) Report {
		return NewReport(Failure{Kind: Exit}, "goleak: found unexpected goroutines:\ncreated by "+creator+" in goroutine 7\n", "m")
	}
	for _, c := range []struct {
		logged, found Report
		expected      bool
	}{
		{newAssertion("dial 10.0.0.1:4312 after 1.5s: refused", ""), newAssertion("dial 127.0.0.1:80 after 20ms: refused", ""), true},
		{newAssertion(`open C:\Temp\TestA12\x: 0xc0001f gone`, ""), newAssertion("open /tmp/TestA9/001/x: 0xc00abc gone", ""), true},
		{newAssertion("got [a b c]", ""), newAssertion("got [c a b]", ""), true},
		{newAssertion("got alice", ""), newAssertion("got carol", ""), true},
		{newAssertion("call failed: EOF", ""), newAssertion("call failed: timeout", ""), false},
		{newAssertion("cannot open the store", ""), newAssertion("the count is wrong", ""), false},
		{newAssertion("Received unexpected error:", "EOF"), newAssertion("Received unexpected error:", "context deadline exceeded"), false},
		{newRace("/ci/a.go:1", "/ci/b.go:2"), newRace("/m/b.go:2", "/m/a.go:1"), true},
		{newRace("/ci/a.go:1", "/ci/b.go:2"), newRace("/m/a.go:1", "/m/c.go:2"), false},
		{timeout, newDeadlock("/m/a.go:3"), true},
		{timeout, newDeadlock("/m/a.go:9"), false},
		{timeout, newAssertion("timed out", ""), false},
		{newLeak("m.Dial"), newLeak("m.Dial"), true},
		{newLeak("m.Dial"), newLeak("m.Listen"), false},
	} {
		if actual := c.logged.Matches(c.found, func(a, b string) bool { return path.Base(a) == path.Base(b) }); actual != c.expected {
			t.Errorf("%+v matches %+v: %t, expected %t", c.logged, c.found, actual, c.expected)
		}
	}
}
