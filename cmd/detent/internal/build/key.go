package build

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// keyFormat changes whenever the meaning of a cache entry does.
const keyFormat = "detent binary 2"

// sources is the state of one package's files when the plan was made.
type sources struct {
	pkg     *Package
	own     string // digest of its own files
	key     string // digest of own and of its imports' keys
	imports []*sources
	// portable names its contents as every checkout would; see Target.Code.
	portable []string
	// stamps holds the size and time of each editable file, to notice an edit
	// that lands between hashing and compiling.
	stamps map[string]string
	newest time.Time // of those files
}

// assignKeys gives each target a digest of its sources, its dependencies'
// sources, the toolchain and the flags.
func (p *Plan) assignKeys(pkgs []*Package) error {
	hashes := p.loadHashCache()
	defer hashes.save()
	var hashing errgroup.Group
	hashing.SetLimit(runtime.GOMAXPROCS(0))
	byPath := make(map[string]*Package, len(pkgs))
	for _, pkg := range pkgs {
		byPath[pkg.ImportPath] = pkg
		hashing.Go(func() error {
			pkg.sources = p.hashSources(pkg, hashes)
			return nil
		})
	}
	settings, err := p.hashSettings(hashes)
	_ = hashing.Wait()
	if err != nil {
		return err
	}

	var keyOf func(*Package) string
	keyOf = func(pkg *Package) string {
		s := pkg.sources
		if s.key != "" {
			return s.key
		}
		s.key = "import cycle"
		parts := []string{s.own}
		for _, path := range pkg.Imports {
			if dep := byPath[path]; dep != nil {
				parts = append(parts, keyOf(dep))
				s.imports = append(s.imports, dep.sources)
			}
		}
		s.key = Digest(parts...)
		return s.key
	}
	if _, ok := p.Flag("coverpkg"); ok {
		// Each binary then reports on packages that it does not import.
		for _, pkg := range pkgs {
			settings = Digest(settings, keyOf(pkg))
		}
	}
	for _, t := range p.Targets {
		t.inputKey = Digest(settings, keyOf(t.pkg), keyOf(t.top()), fmt.Sprint(t.shims))
		t.Key = t.inputKey
	}
	return nil
}

// top returns the package that imports all the others in t's binary.
func (t *Target) top() *Package {
	if t.main != nil {
		return t.main
	}
	return t.pkg
}

// hashSettings digests what applies to every package.
func (p *Plan) hashSettings(hashes *hashCache) (string, error) {
	parts := []string{keyFormat, fmt.Sprint(p.opts.Debug), p.Toolchain.digest()}
	// p.setup.Flags also has atomicFlags, which vary with the selection and go into each package's own digest.
	parts = slices.Concat(parts, p.setup.GoEnv, withoutFlags(p.opts.Flags, "overlay", "p", "x", "a", "work"))

	tools, _ := filepath.Glob(filepath.Join(p.Toolchain.GOTOOLDIR, "*"))
	toolexec, _ := p.Flag("toolexec")
	for _, command := range []string{p.Toolchain.Vars["CC"], p.Toolchain.Vars["CXX"], toolexec} {
		if words := SplitWords(command); len(words) > 0 {
			path, _ := exec.LookPath(words[0])
			tools = append(tools, path)
		}
	}
	parts = append(parts, hashes.hashFiles(tools))
	if profile, ok := p.Flag("pgo"); ok {
		parts = append(parts, hashFile(p.abs(profile)))
	}

	overlay, err := p.readOverlay(p.setup.Flags)
	if err != nil {
		return "", err
	}
	for _, path := range slices.Sorted(maps.Keys(overlay)) {
		if !IsShimFile(path) { // these come and go with the selection
			parts = append(parts, path, hashFile(overlay[path]))
		}
	}
	return Digest(parts...), nil
}

func (p *Plan) hashSources(pkg *Package, hashes *hashCache) *sources {
	s := &sources{pkg: pkg, stamps: make(map[string]string)}
	parts := []string{pkg.ImportPath, pkg.Dir, pkg.DefaultGODEBUG, p.atomicFlags[pkg.basePath()]}
	if m := pkg.Module; m != nil {
		parts = append(parts, m.Path, m.Version, m.GoVersion)
		s.portable = append(s.portable, m.Path+"@"+m.Version)
	}
	if pkg.Error != nil {
		parts = append(parts, pkg.Error.Err)
	}

	files := slices.Concat(pkg.GoFiles, pkg.CgoFiles, pkg.InvalidGoFiles, pkg.EmbedFiles, pkg.CFiles, pkg.CXXFiles,
		pkg.MFiles, pkg.HFiles, pkg.FFiles, pkg.SFiles, pkg.SwigFiles, pkg.SwigCXXFiles, pkg.SysoFiles)
	if !pkg.DepOnly {
		files = append(files, pkg.IgnoredGoFiles...) // vet reads their build constraints
	}
	if pkg.Name == "main" {
		files = append(files, "default.pgo")
	}
	var external []string
	for _, name := range files {
		path := filepath.Join(pkg.Dir, name)
		parts = append(parts, name)
		switch {
		case filepath.IsAbs(name): // generated, and named for its contents
		case p.Toolchain.isExternal(pkg):
			external = append(external, path)
		default:
			info, _ := os.Stat(path)
			if s.stamps[path] = stampOf(info); info != nil && info.ModTime().After(s.newest) {
				s.newest = info.ModTime()
			}
			hash := hashFile(path)
			if parts = append(parts, hash); info != nil { // not a file of an overlay of ours
				s.portable = append(s.portable, name+hash)
			}
		}
	}
	s.own = Digest(append(parts, hashes.hashFiles(external))...)
	return s
}

// containsFunc reports whether f holds for s or for something that it imports. Packages
// in seen are skipped.
func (s *sources) containsFunc(seen map[*sources]bool, f func(*sources) bool) bool {
	if seen[s] {
		return false
	}
	seen[s] = true
	return f(s) || slices.ContainsFunc(s.imports, func(dep *sources) bool { return dep.containsFunc(seen, f) })
}

// anyStampChanged reports whether a file no longer has its stamp.
func anyStampChanged(stamps map[string]string) bool {
	for path, was := range stamps {
		if stamp(path) != was {
			return true
		}
	}
	return false
}

// missing is the stamp and the hash of a file that is not there.
const missing = "missing"

func stamp(path string) string {
	info, _ := os.Stat(path)
	return stampOf(info)
}

func stampOf(info os.FileInfo) string {
	if info == nil {
		return missing
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

func hashFile(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return missing
	}
	defer f.Close()
	h := sha256.New()
	var buffer [8 << 10]byte // io.Copy would allocate a larger one for each file
	if _, err := io.CopyBuffer(h, struct{ io.Reader }{f}, buffer[:]); err != nil {
		return "unreadable"
	}
	return string(h.Sum(nil))
}

// Digest returns a name for a list of strings that no other list has.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
