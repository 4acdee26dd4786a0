package diagnose

import "testing"

// computeAcceptance returns the exact probability that the stopping rule accepts within
// maxPairs, given each side's probability of failure. Abandoning early can only lower it.
func computeAcceptance(failing, control float64) (accepted float64) {
	states := map[stoppingRule]float64{{}: 1}
	for range maxPairs {
		next := make(map[stoppingRule]float64)
		for state, probability := range states {
			addPair := func(failingFailed, controlFailed bool, pairProbability float64) {
				rule := state
				rule.add(failingFailed, controlFailed)
				next[rule] += probability * pairProbability
			}
			addPair(true, false, failing*(1-control))
			addPair(false, true, (1-failing)*control)
			addPair(true, true, failing*control)
			addPair(false, false, (1-failing)*(1-control))
		}
		for state, probability := range next {
			if state.accepts(true) {
				accepted += probability
				delete(next, state)
			}
		}
		states = next
	}
	return accepted
}

func TestStoppingRuleRejectsEqualSides(t *testing.T) {
	const limit = 1.0 / 2000
	for _, p := range []float64{0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98} {
		accepted := computeAcceptance(p, p)
		t.Logf("p = %v: accepted with probability %.3g", p, accepted)
		if accepted >= limit {
			t.Errorf("p = %v: expected a probability below %v", p, limit)
		}
	}
}

func TestStoppingRuleAcceptsRealDifference(t *testing.T) {
	const minimum = 0.99
	for _, test := range []struct{ failing, control float64 }{{1, 0}, {0.2, 0}, {0.9, 0.1}} {
		if accepted := computeAcceptance(test.failing, test.control); accepted < minimum {
			t.Errorf("%+v: accepted with probability %.3g, expected at least %v", test, accepted, minimum)
		}
	}
}
