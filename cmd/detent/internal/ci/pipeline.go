package ci

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

//go:embed templates
var templates embed.FS

// Files gives each system's usual file, relative to the top of the repository.
var Files = map[string]string{
	"github":     ".github/workflows/detent.yml",
	"gitlab":     ".gitlab-ci.yml",
	"kubernetes": "detent-job.yml",
}

// maxShards is the most that GitLab runs in parallel. GitHub's limit is 256.
const maxShards = 200

// A Pipeline runs a project's tests in shards, and merges their results.
type Pipeline struct {
	System string // a key of Files
	Shards int
	Event  string   // empty for the one that the system reports, or on Kubernetes for all the tests
	Setup  []string // shell commands that come before the tests
	Image  string   // for GitLab, where it defaults to Go's own, and for Kubernetes
	Branch string   // the main one, for GitHub

	Dir     string // of the project, from the top of the repository, with slashes
	Go      string // a release, such as 1.26.8
	Install string // the command that installs detent
}

// plainName needs no escaping in a glob, an expression or a block of YAML.
var plainName = lazyregexp.MustCompile(`^[\pL\pN._][\pL\pN._/ +-]*$`)

// Render returns the pipeline's file.
func (p Pipeline) Render() ([]byte, error) {
	switch {
	case Files[p.System] == "":
		return nil, fmt.Errorf("want github, gitlab or kubernetes, not %q", p.System)
	case p.Shards < 1 || p.Shards > maxShards:
		return nil, fmt.Errorf("-shards: want 1 to %d", maxShards)
	case p.System == "kubernetes" && p.Image == "":
		return nil, errors.New("-image: name the image that has Go, detent and this project")
	case p.System == "github" && p.Image != "":
		return nil, errors.New("-image: the GitHub workflow runs on ubuntu-latest, not in an image")
	case !plainName.MatchString(p.Dir):
		return nil, fmt.Errorf("the project's directory, %q, has characters that CI systems would take for syntax", p.Dir)
	}
	p.Image = cmp.Or(p.Image, "golang:"+p.Go)
	t, err := template.New(p.System+".yml").Delims("<<", ">>").Funcs(template.FuncMap{
		"quote": strconv.Quote, // YAML has all of Go's escapes
		"shell": shellescape.Quote,
		"next":  func(i int) int { return i + 1 },
		"path":  func(name string) string { return path.Join(p.Dir, name) },
		// The kubelet reads $(NAME) as its own, and $$ as $.
		"inPod": strings.NewReplacer("$", "$$", "\r", "", "\n", "\n"+strings.Repeat(" ", 16)).Replace,
	}).ParseFS(templates, "templates/"+p.System+".yml")
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err = t.Execute(&file, p)
	return file.Bytes(), err
}

// Selection returns the arguments of detent test that say what to run.
func (p Pipeline) Selection() string {
	if p.System == "kubernetes" && p.Event == "" {
		return "./..."
	}
	return "-event " + shellescape.Quote(cmp.Or(p.Event, "auto"))
}

const command = "github.com/detent/detent/cmd/detent"

// InstallCommand returns the command that installs the detent that a project should use: the one
// that its go.mod has as a tool, or else this version.
func InstallCommand(goMod, version string) string {
	text, _ := os.ReadFile(goMod)
	if file, err := modfile.Parse(goMod, text, nil); err == nil &&
		slices.ContainsFunc(file.Tool, func(t *modfile.Tool) bool { return t.Path == command }) {
		return "go install " + command
	}
	if !semver.IsValid(version) || module.CanonicalVersion(version) != version { // built from changed sources
		version = "latest"
	}
	return "go install " + command + "@" + version
}

// Repository returns the top of the git repository that dir is in, or dir if it is in none, and
// the name of its main branch.
func Repository(ctx context.Context, dir string) (top, branch string) {
	git := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
		return strings.TrimSpace(string(out))
	}
	remote := strings.TrimPrefix(git("symbolic-ref", "--short", "refs/remotes/origin/HEAD"), "origin/")
	local, _, _ := strings.Cut(git("branch", "--list", "--format=%(refname:short)", "main", "master"), "\n")
	return filepath.Join(dir, git("rev-parse", "--show-cdup")), cmp.Or(remote, local, "main")
}
