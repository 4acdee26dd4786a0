package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
)

func init() {
	register(&command{
		name:    "completion",
		args:    "bash|zsh|fish",
		summary: "print a script that completes commands, flags and test names",
		help: `
Prints a script for your shell's start-up file.

Examples:
  source <(detent completion bash)
  source <(detent completion zsh)       after compinit
  detent completion fish | source`,
		ownParsing: true,
		setup:      func(*flag.FlagSet) action { return runCompletion },
	})
}

// Each script hands the words up to the cursor to "detent completion words",
// and falls back on file names if that prints nothing.
var completionScripts = map[string]string{
	"bash": `_detent() {
	local IFS=$'\n'
	COMPREPLY=($(detent completion words "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _detent detent
`,
	"zsh": `_detent() {
	local -a found
	found=(${(f)"$(detent completion words "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
compdef _detent detent
`,
	"fish": `function __detent_words
	set -l current (commandline -ct)
	detent completion words (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c detent -a '(__detent_words)'
`,
}

func runCompletion(ctx context.Context, args []string) (int, error) {
	switch {
	case len(args) == 1 && completionScripts[args[0]] != "":
		fmt.Print(completionScripts[args[0]])
	case len(args) > 1 && args[0] == "words":
		for _, word := range candidates(ctx, args[1:]) {
			if strings.HasPrefix(word, args[len(args)-1]) {
				fmt.Println(word)
			}
		}
	case len(args) == 1 && isFlag(args[0]):
		return exitOK, flag.ErrHelp
	default:
		return exitUsage, errors.New("want one of " + strings.Join(slices.Sorted(maps.Keys(completionScripts)), ", "))
	}
	return exitOK, nil
}

// candidates returns what the last of words could be.
func candidates(ctx context.Context, words []string) []string {
	last, c := len(words)-1, commands[words[0]]
	if last == 0 || words[0] == "help" {
		return commandNames()
	}
	if c == nil {
		return nil
	}
	switch previous := words[last-1]; {
	case previous == "-run" || previous == "-skip" || previous == "-order":
		return testNames(ctx, words)
	case strings.HasPrefix(words[last], "-"):
		fs, _ := c.flags()
		names := flagNames(fs)
		for i := range names {
			names[i] = "-" + names[i]
		}
		return names
	}
	return nil
}

// testNames lists the tests of the directories among words, or else of this one.
func testNames(ctx context.Context, words []string) []string {
	dirs := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, ".") })
	plan, err := build.Load(ctx, build.Options{Patterns: dirs})
	if err != nil {
		return nil
	}
	defer plan.Close()
	var names []string
	for _, t := range plan.Targets {
		names = append(names, t.Tests...)
	}
	return names
}
