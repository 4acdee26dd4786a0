package lintrun

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sourcegraph/go-diff/diff"
)

// Since keeps the findings on lines that were added or changed after the history of dir's work tree left
// that of a git revision. Untracked files are new throughout; a file that only moved is not new.
func Since(ctx context.Context, dir, revision string, findings []Finding) ([]Finding, error) {
	up, err := git(ctx, dir, "rev-parse", "--show-cdup")
	if err != nil {
		return nil, err
	}
	root, err := filepath.Abs(filepath.Join(dir, strings.TrimSpace(string(up))))
	if err != nil {
		return nil, err
	}
	patch, err := git(ctx, root, "diff", "--merge-base", "--unified=0", "--inter-hunk-context=0", "--find-renames", "--ignore-all-space",
		"--no-color", "--no-ext-diff", "--no-textconv", "--text", "--src-prefix=a/", "--dst-prefix=b/", "--end-of-options", revision, "--", "*.go")
	if err != nil {
		return nil, err
	}
	untracked, err := git(ctx, root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.go")
	if err != nil {
		return nil, err
	}
	files, err := diff.ParseMultiFileDiff(patch)
	if err != nil {
		return nil, fmt.Errorf("reading the output of git diff: %w", err)
	}
	hunks, whole := map[string][]*diff.Hunk{}, map[string]bool{}
	for _, file := range files {
		hunks[filepath.Join(root, strings.TrimPrefix(file.NewName, "b/"))] = file.Hunks
	}
	for name := range strings.SplitSeq(string(untracked), "\x00") {
		whole[filepath.Join(root, name)] = true
	}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		return !whole[f.File] && !slices.ContainsFunc(hunks[f.File], func(h *diff.Hunk) bool {
			return int(h.NewStartLine) <= f.Line && f.Line < int(h.NewStartLine+h.NewLines)
		})
	}), nil
}

func git(ctx context.Context, dir string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("-since: git %s: %s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return out, nil
}
