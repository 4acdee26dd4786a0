package tomlfile

import (
	"fmt"
	"strings"
	"testing"
)

func repeatFormat(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	type entry struct {
		Name string `toml:"name"`
	}
	type document struct {
		Env   map[string]string `toml:"env"`
		Tests []entry           `toml:"test"`
	}
	for name, test := range map[string]struct{ text, expectedSuffix string }{
		"unknown keys":         {repeatFormat("k%d=1\n", 50_000), "21: more than 20 unknown keys; the rest are not listed"},
		"one unknown key":      {repeatFormat("[[test]]\nnames='%d'\n", 40_000), "42: more than 20 unknown keys; the rest are not listed"},
		"unknown inline key":   {"test=[{name='a'},\n{names='b'}]", "2: unknown key; did you mean name?"},
		"unknown table":        {"[envs]\na=1\nb={c=1}", "1: unknown key; did you mean env?"},
		"map keys":             {"[env]\n" + repeatFormat("k%d=''\n", 50_000), "10001: more than 10000 distinct keys in one file"},
		"inline keys":          {"env={" + repeatFormat("k%d='',", 50_000) + "z=''}", "1: more than 10000 distinct keys in one file"},
		"entries":              {strings.Repeat("[[test]]\n", 50_001), "50001: more than 50000 [[table]] entries in one file"},
		"dotted key":           {strings.Repeat("a.", 500_000) + "a=1", "1: more than 16 levels of nesting"},
		"nested arrays":        {"env=" + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "1: more than 16 levels of nesting"},
		"long key":             {strings.Repeat("k", 1<<20) + "=1", "1: more than 1024 bytes in one key"},
		"many entries is fine": {repeatFormat("[[test]]\nname='%d'\n", 50_000), "<nil>"},
	} {
		err := Decode([]byte(test.text), new(document), func(line int, _, message string) error {
			return fmt.Errorf("%d: %s", line, message)
		})
		if !strings.HasSuffix(fmt.Sprint(err), test.expectedSuffix) {
			t.Errorf("%s: error %.2000v, expected one that ends in %q", name, err, test.expectedSuffix)
		}
	}
}
