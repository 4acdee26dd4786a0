// Package english formats counts and lists for messages.
package english

import (
	"strconv"
	"strings"
)

// Plural returns a count, with thousands separators, and the form of its noun that agrees with it.
func Plural[N int | int64](count N, singular, plural string) string {
	if count == 1 {
		return "1 " + singular
	}
	digits := strconv.FormatInt(int64(count), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits + " " + plural
}

// List joins items as a sentence does: "a, b and c".
func List(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
