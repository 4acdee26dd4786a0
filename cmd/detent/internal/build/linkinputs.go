package build

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// go test links on every run, so it notices a change in any file that the C linker
// reads. Search paths, linker scripts, thin archives and wrappers make that set
// unknowable. So a binary is reused only if its link is known to read nothing but
// hashed sources and the C compiler's own libraries.

var (
	// trackedCFlag matches a C linker flag that adds no input, or only the C runtime.
	trackedCFlag = lazyregexp.MustCompile(`^(-O\w*|-g\w*|-pthread|-l(c|m|dl|rt|util|pthread|resolv|stdc\+\+|c\+\+))$`)
	// trackedGoFlags matches a value of -ldflags, with any package pattern, that has only -s, -w and -X.
	trackedGoFlags = lazyregexp.MustCompile(`^([^-=\s][^=\s]*=)?(\s*(-s|-w|-X(=|\s+)('[^']*'|"[^"]*"|\S+))(\s+|$))*$`)
	// plainCompiler matches the base name of a C compiler that is not a project's own wrapper.
	plainCompiler = lazyregexp.MustCompile(`^([\w.]+-)*(cc|gcc|clang|c\+\+|g\+\+|clang\+\+)(-[\d.]+)?(\.exe)?$`)
)

// hasUntrackedLinkInputs reports whether linking t may read files that its key does not cover.
func (p *Plan) hasUntrackedLinkInputs(t *Target) bool {
	for _, word := range slices.Concat(p.Toolchain.Flags(), p.opts.Flags) {
		name, value, _ := SplitFlag(word)
		if name == "ldflags" && !trackedGoFlags.MatchString(value) || value != "" && (name == "toolexec" || name == "gccgoflags") {
			return true
		}
	}
	usesCgo := false
	hasLibraries := t.top().sources.containsFunc(map[*sources]bool{}, func(s *sources) bool {
		pkg := s.pkg
		if pkg.Standard {
			return false
		}
		usesCgo = usesCgo || len(pkg.CgoFiles)+len(pkg.SwigFiles)+len(pkg.SwigCXXFiles)+len(pkg.SysoFiles) > 0
		return len(pkg.CgoPkgConfig)+len(pkg.FFiles) > 0 || !p.areTrackedCFlags(pkg.CgoLDFLAGS)
	})
	return hasLibraries || usesCgo && !p.hasPlainCToolchain()
}

func (p *Plan) areTrackedCFlags(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		// A downloaded module never changes, and its version is in the key.
		return !trackedCFlag.MatchString(word) && !isWithin(p.Toolchain.GOMODCACHE, filepath.Clean(word))
	})
}

// hasPlainCToolchain reports whether the environment leaves the C linker its default inputs.
func (p *Plan) hasPlainCToolchain() bool {
	vars := p.Toolchain.Vars
	for _, compiler := range []string{vars["CC"], vars["CXX"]} {
		words := SplitWords(compiler)
		if len(words) != 1 || !plainCompiler.MatchString(filepath.Base(words[0])) || isScript(words[0]) {
			return false
		}
	}
	return p.getenv("LIBRARY_PATH")+p.getenv("LD_RUN_PATH") == "" && p.areTrackedCFlags(SplitWords(vars["CGO_LDFLAGS"]))
}

func isScript(program string) bool {
	path, _ := exec.LookPath(program)
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [2]byte
	_, _ = file.Read(magic[:])
	return string(magic[:]) == "#!"
}

// stampSharedLibraries returns the stamps of the libraries that an ELF binary loads
// from its run path or LD_LIBRARY_PATH, which can change while its bytes do not.
func (p *Plan) stampSharedLibraries(b *Binary) (stamps []string) {
	file, err := elf.Open(b.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.ImportedLibraries()
	runPath, _ := file.DynString(elf.DT_RUNPATH)
	rPath, _ := file.DynString(elf.DT_RPATH)
	searchPath := strings.Join(slices.Concat(runPath, rPath, []string{p.getenv("LD_LIBRARY_PATH")}), ":")
	for dir := range strings.SplitSeq(searchPath, ":") {
		for _, name := range names {
			stamps = append(stamps, stamp(resolve(resolve(b.Dir, dir), name)))
		}
	}
	return stamps
}
