// Package spelling suggests what a mistyped name was meant to be.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name that typed is most likely a slip for, or "" if none is close.
func Nearest(typed string, names []string) string {
	best, limit := "", min(2, (len(typed)+1)/2-1)
	for _, name := range names {
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); d <= limit {
			best, limit = name, d-1
		}
	}
	return best
}
