package bubble

import (
	"testing"
	"testing/synctest"
)

// withTwoBubbles issues a badge in one bubble, and calls second in another meanwhile.
func withTwoBubbles(t *testing.T, first, second func(t *testing.T, b *badge)) {
	b := new(badge)
	defer b.revoke()
	ready, done := make(chan bool), make(chan bool)
	go func() {
		defer close(done)
		<-ready
		synctest.Test(t, func(t *testing.T) { second(t, b) })
	}()
	synctest.Test(t, func(t *testing.T) {
		b.issue()
		close(ready)
		<-done
		first(t, b)
	})
}

// These fail on a release of Go whose WaitGroup no longer works as a badge.

func TestABadgeFitsOnlyItsBubble(t *testing.T) {
	withTwoBubbles(t, func(t *testing.T, b *badge) {
		if once, again := b.fitsCaller(), b.fitsCaller(); !once || !again {
			t.Errorf("in its own bubble, the badge fits: %v, then %v", once, again)
		}
	}, func(t *testing.T, b *badge) {
		if b.fitsCaller() {
			t.Error("the badge fits another bubble")
		}
	})
}

func TestAnotherBadgeGivesACallerAway(t *testing.T) {
	second := new(badge)
	defer second.revoke()
	withTwoBubbles(t, func(t *testing.T, _ *badge) {
		if !second.anotherFitsCaller() {
			t.Error("a caller from the first bubble passes for one from the second")
		}
	}, func(t *testing.T, _ *badge) {
		if second.issue(); second.anotherFitsCaller() {
			t.Error("a caller from the second bubble is taken for one from the first")
		}
	})
}
