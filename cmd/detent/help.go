package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/spelling"
)

func init() {
	register(&command{
		name:    "help",
		args:    "[command]",
		summary: "show a command's flags and examples",
		setup:   func(*flag.FlagSet) action { return runHelp },
	})
}

func runHelp(_ context.Context, args []string) (int, error) {
	if len(args) == 0 {
		printOverview(os.Stdout)
		return exitOK, nil
	}
	c, err := findCommand(args[0])
	if err == nil {
		printHelp(os.Stdout, c)
	}
	return exitOK, err
}

func commandNames() []string { return slices.Sorted(maps.Keys(commands)) }

func findCommand(name string) (*command, error) {
	if c := commands[name]; c != nil {
		return c, nil
	}
	if near := spelling.Nearest(name, commandNames()); near != "" {
		return nil, fmt.Errorf("unknown command %q; did you mean %q?", name, near)
	}
	return nil, fmt.Errorf("unknown command %q; \"detent help\" lists the commands", name)
}

func printOverview(w io.Writer) {
	fmt.Fprint(w, "Detent runs Go tests without losing a verdict, and finds out why a test is flaky.\n\n")
	fmt.Fprint(w, "Usage: detent <command> [flags] [arguments]\n\n")
	for _, name := range commandNames() {
		fmt.Fprintf(w, "  %-12s%s\n", name, commands[name].summary)
	}
	fmt.Fprint(w, `
Exit status: 0 all is well; 1 a test or a build failed, or something was found;
2 the call or the configuration is wrong; 3 a replay diverged or a test could
not be checked; 130 interrupted.
`)
}

func printHelp(w io.Writer, c *command) {
	fmt.Fprintf(w, "Usage: %s\n\n", strings.TrimSpace("detent "+c.name+" "+c.args))
	if c.help == "" {
		fmt.Fprintf(w, "%s%s.\n", strings.ToUpper(c.summary[:1]), c.summary[1:])
	} else {
		fmt.Fprintln(w, strings.Trim(c.help, "\n"))
	}

	var own strings.Builder
	var goFlags []string
	fs, _ := c.flags()
	fs.VisitAll(func(f *flag.Flag) {
		if f.Usage == goFlagUsage {
			goFlags = append(goFlags, "-"+f.Name)
			return
		}
		value, usage := flag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "0", "0s", "false"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(&own, "  %-20s %s\n", "-"+f.Name+" "+value, usage)
	})
	if own.Len() > 0 {
		fmt.Fprintf(w, "\nFlags:\n%s", &own)
	}
	if len(goFlags) > 0 {
		fmt.Fprintf(w, "\nGo's own flags (%s):\n", goFlagUsage)
		for line := range slices.Chunk(goFlags, 8) {
			fmt.Fprintln(w, " ", strings.Join(line, " "))
		}
	}
}
