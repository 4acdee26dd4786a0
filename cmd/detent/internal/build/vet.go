package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Vet runs go vet -json with another vet tool on the packages that opts selects, and returns the
// tool's reports. If some package cannot be analysed, ok is false and opts.Log has go's message.
// opts.Toolchain must be set.
func Vet(ctx context.Context, tool string, opts Options) (reports []byte, ok bool, err error) {
	project := newProject(opts.Dir, opts.Toolchain)
	s, err := project.selectModules(opts)
	if err != nil {
		return nil, false, err
	}
	if s == nil {
		s = selection{"": opts.Patterns}
	}
	ok, emptyCount := true, 0
	for _, dir := range s.listDirs() {
		var output []byte
		moduleOpts, err := project.newModuleOptions(ctx, opts, s, dir)
		if err == nil {
			output, err = runVet(ctx, tool, moduleOpts)
		}
		reports = append(reports, output...)
		switch {
		case err == nil:
			continue
		case dir == "":
			err = project.addModulesHint(err, moduleOpts)
		case errors.Is(err, errNoPackages):
			if emptyCount++; emptyCount < len(s) {
				continue
			}
		default:
			err = fmt.Errorf("in the module %s:\n%w", project.formatDir(dir), err)
		}
		ok = false
		fmt.Fprintln(opts.Log, err)
	}
	return reports, ok, context.Cause(ctx)
}

// runVet returns go's message as the error, with the reports on the packages that it could analyse.
func runVet(ctx context.Context, tool string, opts Options) ([]byte, error) {
	patterns := (&Plan{Toolchain: opts.Toolchain, opts: opts}).expandWorkspace()
	// Under -trimpath go would serve another checkout's reports, with that checkout's paths.
	args := slices.Concat([]string{"vet", "-json", "-vettool=" + tool}, opts.Flags, []string{"-trimpath=false"}, patterns)
	cmd := goCommand(ctx, opts.Dir, opts.Env, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	reports, err := cmd.Output()
	switch {
	case err == nil:
		_, _ = stderr.WriteTo(opts.Log)
		return reports, nil
	case bytes.HasSuffix(stderr.Bytes(), []byte("no packages to vet\n")):
		return nil, errNoPackages
	}
	return reports, goError(err, stderr.String())
}
