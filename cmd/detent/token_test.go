package main

import (
	"regexp"

	"github.com/rogpeppe/go-internal/testscript"
)

// The script command "token NAME" sets $NAME to the first token in the last stdout,
// and "id NAME" to the first short ID in its JSON.
func init() {
	for command, pattern := range map[string]string{"token": `(dt1_[\w-]+)`, "id": `"id":"(\w+)"`} {
		scriptCommands[command] = func(ts *testscript.TestScript, _ bool, args []string) {
			match := regexp.MustCompile(pattern).FindStringSubmatch(ts.ReadFile("stdout"))
			if match == nil || len(args) != 1 {
				ts.Fatalf("usage: %s NAME, after a command that printed one", command)
			}
			ts.Setenv(args[0], match[1])
		}
	}
}
