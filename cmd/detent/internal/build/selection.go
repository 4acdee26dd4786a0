package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A selection holds package patterns by the directory of the module in which go
// must run for them. Those that belong to no module of the project are under "".
type selection map[string][]string

func (s selection) listDirs() []string { return slices.Sorted(maps.Keys(s)) }

// selectModules divides opts.Patterns among the project's modules. It returns nil if
// one go command in opts.Dir serves them all. Without opts.Modules, only the exact
// import path of a package goes to another module.
func (p *project) selectModules(opts Options) (selection, error) {
	patterns, s := opts.Patterns, make(selection)
	if opts.Modules && len(patterns) == 0 {
		patterns = []string{"./..."}
	}
	for _, pattern := range patterns {
		matched, err := p.matchPattern(pattern, opts.Modules)
		if err != nil {
			return nil, err
		}
		if len(matched) == 0 {
			s[""] = append(s[""], pattern)
		}
		for dir, rewritten := range matched {
			s[dir] = append(s[dir], rewritten...)
		}
	}
	if !opts.Modules && len(s[""]) == len(patterns) {
		return nil, nil
	}
	return s, nil
}

func isDirPattern(pattern string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(pattern), "/")
	return first == "." || first == ".." || filepath.IsAbs(pattern)
}

// matchPattern returns the modules that may have packages that match pattern, each with
// the pattern for its directory.
func (p *project) matchPattern(pattern string, allModules bool) (selection, error) {
	prefix, _, hasWildcard := strings.Cut(pattern, "...")
	s := make(selection)
	switch isPath := isDirPattern(pattern) || strings.HasSuffix(pattern, ".go"); {
	case !isPath && !hasWildcard:
		if m, _ := p.findPackage(pattern); m != nil && (allModules || !p.isMain(m.Dir)) {
			s[m.Dir] = []string{pattern}
		}
	case !allModules:
	case isPath:
		return p.matchDirPattern(pattern)
	default:
		for _, m := range p.allModules() {
			// In a module's directory the import path pattern would also match its dependencies.
			if strings.HasPrefix(m.Path+"/", prefix) {
				s[m.Dir] = []string{"./" + pattern[len(prefix):]}
			} else if rest, ok := strings.CutPrefix(pattern, m.Path+"/"); ok {
				if dir, _ := filepath.Split(prefix[len(m.Path):]); isDir(m.Dir+dir) && findModuleDir(filepath.Join(m.Dir, dir)) == m.Dir {
					s[m.Dir] = []string{"./" + rest}
				}
			}
		}
	}
	return s, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (p *project) matchDirPattern(pattern string) (selection, error) {
	path := resolve(p.dir, pattern)
	prefix, _, hasWildcard := strings.Cut(path, "...")
	dir := path
	if hasWildcard || !isDir(path) && strings.HasSuffix(path, ".go") {
		dir = filepath.Dir(prefix)
	}
	owner := findModuleDir(dir)
	switch {
	case !isDir(dir):
		return nil, fmt.Errorf("pattern %s: there is no directory %s", pattern, p.formatDir(dir))
	case !isWithin(p.getRoot(), dir) && !p.isMain(owner):
		return nil, fmt.Errorf("pattern %s is outside %s; run detent in a directory above it, or add -C", pattern, p.getRoot())
	}
	s := make(selection)
	if owner != "" {
		s[owner] = []string{formatRelative(owner, path)}
	}
	if hasWildcard {
		for _, m := range findModules(dir) {
			if m.Dir != owner && strings.HasPrefix(m.Dir, prefix) {
				s[m.Dir] = []string{"./" + filepath.ToSlash(path[len(prefix):])}
			}
		}
	}
	return s, nil
}

// addModulesHint extends the error of a call without opts.Modules if that is its cause.
func (p *project) addModulesHint(err error, opts Options) error {
	for _, pattern := range opts.Patterns {
		s, _ := p.matchPattern(pattern, true)
		others := slices.DeleteFunc(s.listDirs(), p.isMain)
		if len(others) > 0 && (len(others) == len(s) || errors.Is(err, errNoPackages)) {
			return fmt.Errorf("%w\n%s is a separate module; add -modules to include it", err, p.formatDir(others[0]))
		}
	}
	return err
}

// newModuleOptions returns the options for the part of s in the module at dir.
func (p *project) newModuleOptions(ctx context.Context, opts Options, s selection, dir string) (_ Options, err error) {
	// Speculative builds of all the modules at once would overload the machine.
	opts.Patterns, opts.Eager = s[dir], false
	if dir == "" {
		return opts, nil
	}
	opts.Dir, opts.Flags = dir, slices.Clone(opts.Flags)
	for i, word := range opts.Flags {
		if name, value, _ := SplitFlag(word); value != "" && (name == "overlay" || name == "pgo" && value != "auto" && value != "off") {
			opts.Flags[i] = "-" + name + "=" + resolve(p.dir, value)
		}
	}
	if opts.Toolchain, err = FindToolchain(ctx, dir, opts.Env); err != nil {
		return opts, err
	}
	if work := opts.Toolchain.GOWORK; filepath.IsAbs(work) {
		if used := listWorkspaceDirs(work); !slices.Contains(used, dir) {
			opts.Env = append(slices.Clip(opts.Env), "GOWORK=off")
			opts.Toolchain, err = FindToolchain(ctx, dir, opts.Env)
		}
	}
	return opts, err
}
