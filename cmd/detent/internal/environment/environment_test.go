package environment

import "testing"

func TestHasVersion(t *testing.T) {
	for _, c := range []struct {
		output, expected string
		ok               bool
	}{
		{"postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)", "15", true},
		{"postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)", "15.1", false},
		{"postgres (PostgreSQL) 16.2 (built on 15.4)", "15", false},
		{"Redis server v=7.0.15 sha=00000000:0", "7.0", true},
		{"s3 server v2.1.0", "v2.1.0", true},
		{"tool 42", "42", true},
		{"no number", "1", false},
	} {
		if got := hasVersion(c.output, c.expected); got != c.ok {
			t.Errorf("hasVersion(%q, %q) = %t", c.output, c.expected, got)
		}
	}
}
