package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/ci"
	"github.com/detent/detent/cmd/detent/internal/outfile"
)

func init() {
	register(&command{
		name:    "ci",
		args:    "[flags] github|gitlab|kubernetes",
		summary: "write a sharded pipeline for a CI system",
		help: `
Writes a pipeline that runs the tests in shards, keeps the artifacts of failures,
and merges the results. What runs for a pull request, on the main branch and
nightly is up to the [event.NAME] tables of detent.toml.

Examples:
  detent ci github -shards 8
  detent ci gitlab -setup 'apt-get update && apt-get install -y postgresql'
  detent ci kubernetes -image registry.example.com/app-tests -event main -o -`,
		setup: func(fs *flag.FlagSet) action {
			var c ciCommand
			fs.IntVar(&c.pipeline.Shards, "shards", 4, "how many machines share the tests")
			fs.StringVar(&c.pipeline.Event, "event", "", "always run the event with this `name`")
			fs.StringVar(&c.pipeline.Image, "image", "", "the container `image`, for gitlab and kubernetes")
			fs.Func("setup", "a shell `command` to run before the tests; may be repeated", func(line string) error {
				c.pipeline.Setup = append(c.pipeline.Setup, line)
				return nil
			})
			fs.StringVar(&c.file, "o", "", "write to this `file` and not the usual one; - is standard output")
			fs.BoolVar(&c.force, "force", false, "replace the file if it exists")
			return c.run
		},
	})
}

type ciCommand struct {
	pipeline ci.Pipeline
	file     string
	force    bool
}

func (c *ciCommand) run(ctx context.Context, args []string) (int, error) {
	if len(args) != 1 {
		return exitUsage, errors.New("name one system: github, gitlab or kubernetes")
	}
	toolchain, conf, err := openProject(ctx)
	if err != nil {
		return exitUsage, err
	}
	p := c.pipeline
	if p.Event != "" {
		if _, err := conf.Event(p.Event); err != nil {
			return exitUsage, err
		}
	}
	top, branch := ci.Repository(ctx, conf.Dir)
	dir, _ := filepath.Rel(top, conf.Dir)
	p.System, p.Branch, p.Dir = strings.ToLower(args[0]), branch, filepath.ToSlash(dir)
	p.Go, p.Install = strings.TrimPrefix(toolchain.Release(), "go"), ci.InstallCommand(toolchain.GOMOD, detentVersion())
	text, err := p.Render()
	if err != nil {
		return exitUsage, err
	}
	if c.file == "-" {
		_, err := os.Stdout.Write(text)
		return exitOK, err
	}

	file := cmp.Or(c.file, filepath.Join(top, ci.Files[p.System]))
	if old, err := os.ReadFile(file); err == nil && !bytes.Equal(old, text) && !c.force {
		return exitUsage, fmt.Errorf("%s exists; replace it with -force, or write elsewhere with -o", file)
	}
	if err := outfile.Write(file, text); err != nil {
		return exitUsage, err
	}
	fmt.Println("wrote", file)
	return exitOK, nil
}
