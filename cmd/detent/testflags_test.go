package main

import (
	"flag"
	"os/exec"
	"regexp"
	"testing"
)

// A flag that a new Go release adds would otherwise go to the tests as their own.
func TestFlagsCoverGoHelp(t *testing.T) {
	flags := newTestFlags(new(flag.FlagSet))
	documentedFlag := regexp.MustCompile(`(?m)^\t-(\w+)( \S.*)?$`)
	for _, topic := range []string{"testflag", "test", "build"} {
		help, err := exec.CommandContext(t.Context(), "go", "help", topic).Output()
		documented := documentedFlag.FindAllStringSubmatch(string(help), -1)
		if err != nil || len(documented) < 3 {
			t.Fatalf("go help %s lists %d flags; error: %v", topic, len(documented), err)
		}
		for _, match := range documented {
			name, takesValue := match[1], match[2] != ""
			switch f := flags.fs.Lookup(name); {
			case name == "args":
			case f == nil:
				t.Errorf("go help %s has -%s, and detent test lacks it", topic, name)
			case isBoolFlag(f) == takesValue:
				t.Errorf("-%s: takes a value is %t, expected %t as in go help %s", name, !takesValue, takesValue, topic)
			case topic == "testflag" && flags.goTestFlags.Lookup(name) == nil && !buildFlagInTestflag.MatchString(name):
				t.Errorf("-%s is not read from GOFLAGS", name)
			}
		}
	}
}

// buildFlagInTestflag matches the flags that the go command applies from GOFLAGS as it builds.
var buildFlagInTestflag = regexp.MustCompile(`^(cover|covermode|coverpkg|vet)$`)
