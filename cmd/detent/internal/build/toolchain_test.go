package build

import "testing"

func TestParseRelease(t *testing.T) {
	for goVersion, expected := range map[string]string{
		"go1.27.5":                           "go1.27.5",
		"go1.27.5-X:nodwarf5":                "go1.27.5",
		"go1.27.5 X:nodwarf5,jsonv2":         "go1.27.5",
		"go1.27.5 (Red Hat 1.27.5-1.el10)":   "go1.27.5",
		"go1.28rc1-X:simd":                   "go1.28rc1",
		"go1.28-devel_0a1b2c3 Mon Jan 4 UTC": "go1.28",
		"devel go1.28-0a1b2c3 Mon Jan 4 UTC": "go1.28",
		"":                                   "",
	} {
		if actual := ParseRelease(goVersion); actual != expected {
			t.Errorf("ParseRelease(%q) = %q, expected %q", goVersion, actual, expected)
		}
	}
}
