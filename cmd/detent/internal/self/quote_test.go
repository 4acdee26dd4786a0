package self

import "testing"

func TestQuoteForWindows(t *testing.T) {
	for word, expected := range map[string]string{
		"./...":             `./...`,
		"-count=1":          `-count=1`,
		`C:\bin\detent.exe`: `C:\bin\detent.exe`,
		"":                  `""`,
		"^TestA$/^(a|b)$":   `"^TestA$/^(a|b)$"`,
		"-test.short":       `"-test.short"`,
		`C:\my dir\`:        `"C:\my dir\\"`,
		`a"b&c`:             `"a"\^""b&c"`,
		`a\"b`:              `"a\\"\^""b"`,
		"%PATH%":            `""^%"PATH"^%""`,
	} {
		if actual := quoteForWindows(word); actual != expected {
			t.Errorf("quoteForWindows(%q) = %s, expected %s", word, actual, expected)
		}
	}
}
