package history

import "math"

// Interval returns Wilson's 95% interval for a rate of failures in runs.
func Interval(failures, runs int) (low, high float64) {
	if runs == 0 {
		return 0, 1
	}
	const z = 1.959964
	n, p := float64(runs), float64(failures)/float64(runs)
	center, spread := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return max(0, (center-spread)/(1+z*z/n)), min(1, (center+spread)/(1+z*z/n))
}

// Odds returns the chance that tests with these flake rates all pass, if they flake independently.
func Odds(rates []float64) float64 {
	odds := 1.0
	for _, rate := range rates {
		odds *= 1 - rate
	}
	return odds
}
