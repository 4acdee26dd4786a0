package testrun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/ci"
	"github.com/detent/detent/cmd/detent/internal/config"
	"github.com/detent/detent/cmd/detent/internal/report"
	"github.com/detent/detent/cmd/detent/internal/results"
)

// A step is one line of an event, in one environment. A step that runs tests is a
// part of the call's results.
type step struct {
	name    string
	opts    Options // with its output paths resolved
	command Command // nil for a step that runs tests
}

func (r *runner) planSteps() ([]step, error) {
	switch {
	case r.Options.Event != "":
		return r.planEvent()
	case r.Options.Environments != nil:
		return r.planMatrix("", r.Options.Build.Dir, nil)
	}
	return []step{{opts: r.Options}}, nil
}

// planMatrix returns a step in dir for each environment that stepArgs and the call name, or one for none.
func (r *runner) planMatrix(name, dir string, stepArgs []string) (steps []step, err error) {
	parse := func(goFlags []string) (Options, error) {
		opts, err := r.CommandLine.Parse(goFlags, stepArgs)
		opts.Build.Dir = dir
		opts.Outputs = opts.resolveOutputs()
		return opts, err
	}
	common, err := parse(r.Toolchain.Flags())
	if err != nil || common.Environments == nil {
		return []step{{name: name, opts: common}}, err
	}
	for _, envName := range common.Environments {
		env, err := r.project.Config.Environment(envName)
		if err != nil {
			return nil, err
		}
		goFlags := r.Toolchain.Flags()
		if declared := env.Vars["GOFLAGS"]; declared != "" {
			goFlags = build.SplitWords(declared)
		}
		opts, err := parse(goFlags)
		if err != nil {
			return nil, err
		}
		opts.Environments, opts.Suite.Part = []string{envName}, envName
		opts.Suite.Rerun.Flags = append(opts.Suite.Rerun.Flags, "-env="+envName)
		steps = append(steps, step{name: strings.TrimSpace(name + " " + envName), opts: opts})
	}
	return steps, nil
}

func (r *runner) planEvent() (steps []step, err error) {
	if r.Options.Build.Patterns != nil {
		return nil, errors.New("an event names its own packages; give -event or packages")
	}
	name, event, err := findEvent(r.project.Config, r.Options.Event)
	if err != nil {
		return nil, err
	}
	for i, line := range event.Run {
		lineSteps, err := r.planEventLine(fmt.Sprintf("%s.%d", name, i+1), build.SplitWords(line))
		if err != nil {
			return nil, fmt.Errorf("%s: event.%s: %q: %w", config.FileName, name, line, err)
		}
		steps = append(steps, lineSteps...)
	}
	return steps, nil
}

func (r *runner) planEventLine(name string, words []string) ([]step, error) {
	if words[0] == "detent" && len(words) > 1 {
		words = words[1:]
	}
	shard := r.Options.Suite.Shard
	switch words[0] {
	case "test":
		return r.planMatrix(name, r.project.Config.Dir, words[1:])
	case "explore":
		if shard.Total > 0 {
			words = slices.Insert(words, 1, "-shard="+shard.String())
		}
	case "diagnose", "lint":
	default:
		return nil, errors.New("expected a line that starts with test, explore, diagnose or lint")
	}
	command, err := r.CommandLine.ParseCommand(slices.Insert(slices.Clone(words), 1, "-C="+r.project.Config.Dir))
	if words[0] != "explore" && shard.Index > 1 {
		return nil, err // it cannot be divided, so the first shard runs it
	}
	return []step{{name: name + " " + words[0], command: command}}, err
}

// findEvent lets "auto" fall back on main, and then on all the tests, so that it never runs too little.
func findEvent(conf *config.Config, name string) (string, config.Event, error) {
	if name != "auto" {
		event, err := conf.Event(name)
		return name, event, err
	}
	detected, ok := ci.DetectEvent()
	if !ok {
		return "", config.Event{}, errors.New("-event auto: no CI system says what it is running for; name the event")
	}
	for _, name := range []string{detected, ci.Main} {
		if event, err := conf.Event(name); err == nil {
			return name, event, nil
		}
	}
	return detected, config.Event{Run: []string{"test ./..."}}, nil
}

// assignParts names the parts among steps, and gives each its share of the call's outputs.
func (r *runner) assignParts(steps []step) (partNames []string) {
	for _, s := range steps {
		if s.command == nil {
			partNames = append(partNames, s.name)
		}
	}
	callOutputs := r.Options.Outputs
	for i, s := range steps {
		if s.command != nil {
			continue
		}
		opts := &steps[i].opts
		opts.Suite.Part, opts.Suite.Parts = s.name, partNames
		if callOutputs.Results != "" {
			opts.Outputs.Results = formatPartPath(callOutputs.Results, s.name)
		}
		// The other files that the call asks for are written from all the parts together.
		for format := range callOutputs.Files {
			delete(opts.Outputs.Files, format)
		}
		if callOutputs.Coverage != "" {
			opts.Outputs.Coverage = ""
			opts.Build.Flags = append(opts.Build.Flags, "-cover")
		}
		unfinished := results.Run{Started: time.Now(), Shard: opts.Suite.Shard, Part: s.name, Parts: partNames, Problems: r.placeholder.run.Problems}
		writeFailedOutputs(r.project, opts.Outputs, unfinished, false)
	}
	return partNames
}

// runSteps runs the steps in order, whether or not earlier ones fail.
func (r *runner) runSteps(ctx context.Context, steps []step) (Status, error) {
	partNames := r.assignParts(steps)
	if partNames != nil {
		r.placeholder.removeResultsFile() // each part now has a placeholder of its own
	}
	var runs []*results.Run
	var finished []report.Step
	var problems []string
	worst, savedCount := Passed, 0
	// A step that runs no tests has no results file, so the first part's has its failure.
	var firstPart step
	saveProblems := func(problems []string) {
		if runs != nil {
			if err := r.saveWithProblems(*runs[0], firstPart.opts.Outputs.Results, problems); err != nil {
				fmt.Fprintf(r.Stderr, "detent: %s: %v\n", firstPart.name, err)
				worst = Invalid
			}
		}
	}
	for _, s := range steps {
		if ctx.Err() != nil || worst != Passed && r.Options.Suite.FailFast {
			break
		}
		fmt.Fprintf(r.Stderr, "detent: %s\n", s.name)
		if s.command != nil {
			saveProblems(append(slices.Clip(problems), s.name+" did not finish"))
		}
		outcome := r.runStep(ctx, s)
		if outcome.run != nil {
			if runs == nil {
				firstPart = s
			}
			runs = append(runs, outcome.run)
		} else if outcome.status != Passed || ctx.Err() != nil {
			problems = append(problems, s.name+" failed")
		}
		if s.command != nil || problems != nil {
			saveProblems(problems)
		}
		if outcome.saved {
			savedCount++
		}
		worst = max(worst, outcome.status)
		finished = append(finished, report.Step{Name: s.name, ExitStatus: int(outcome.status)})
	}
	report.WriteSteps(r.Stderr, finished)

	joined := results.Join(runs)
	joined.Problems = slices.Concat(joined.Problems, problems)
	joined.Interrupted = joined.Interrupted || ctx.Err() != nil
	outputs := r.Options.Outputs
	if partNames == nil { // the job that merges shards still expects results
		joined.Started, joined.Shard = time.Now(), r.Options.Suite.Shard
		saved, err := saveResults(r.project, outputs, joined, r.Stderr)
		if saved {
			r.placeholder.removeLastRun()
		}
		return worst, err
	}
	// While the placeholder stays, an earlier call's parts cannot fill in for those that are missing.
	if savedCount == len(partNames) {
		r.placeholder.removeLastRun()
	}
	outputs.Results = "" // each part has written its own
	return worst, r.project.WriteOutputs(outputs, joined)
}

// saveWithProblems saves a part's results again, with further problems. path may be "".
func (r *runner) saveWithProblems(run results.Run, path string, problems []string) error {
	run.Problems = slices.Concat(run.Problems, problems)
	_ = r.project.SaveRun(&run) // the part has reported a state directory that cannot be written
	if path == "" || isStream(path) {
		return nil
	}
	return r.project.WriteOutputs(report.Outputs{Results: path}, &run)
}

// runStep prints the step's error, if it has one.
func (r *runner) runStep(ctx context.Context, s step) (outcome stepOutcome) {
	if s.command == nil {
		outcome = r.runTests(ctx, s.opts)
	} else {
		outcome.status, outcome.err = s.command(ctx)
	}
	if outcome.err != nil {
		fmt.Fprintf(r.Stderr, "detent: %s: %s\n", s.name, r.project.Redactor.Redact(outcome.err.Error()))
		if outcome.status == Passed {
			outcome.status = Invalid
		}
	}
	return outcome
}
