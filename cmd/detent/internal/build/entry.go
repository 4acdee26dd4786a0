package build

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// An entry describes a cached build. It is stored under its target's inputKey.
type entry struct {
	Output           string
	Summary, Profile string

	// The rest is empty for a package without test files.
	Binary        string // base name
	Checksum      checksum
	CoverMetaHash string // of the coverMetaFile beside the binary, or missing
}

// dirName names the cache directory that holds e's files. It depends on their
// contents, so concurrent runs that link different bytes do not overwrite each other.
func (e entry) dirName(t *Target) string {
	return Digest(t.inputKey, e.Checksum.String(), e.CoverMetaHash)
}

// lookup returns t's binary if it is cached. The executable's contents are not
// read until [Binary.NewExecutable], because a cached result does not need them.
func (p *Plan) lookup(t *Target) *Binary {
	e, ok := p.CacheGet[entry](t.inputKey)
	if !ok || p.Enabled("a") || e.Binary != "" && p.hasUntrackedLinkInputs(t) {
		return nil
	}
	b := p.newBinary(t, e)
	if e.Binary == "" {
		return b
	}
	p.cache.use(e.dirName(t))
	if info, err := os.Stat(b.Path); err != nil || info.Size() != e.Checksum.Size {
		return nil
	}
	for _, path := range b.CoverFiles {
		if hashFile(path) != e.CoverMetaHash || !p.cache.useCoverMeta(path) {
			return nil
		}
	}
	return b
}

func (p *Plan) newBinary(t *Target, e entry) *Binary {
	b := &Binary{Target: t, Output: e.Output, Summary: e.Summary, Profile: e.Profile}
	if e.Binary == "" {
		return b
	}
	dir := p.cache.path(e.dirName(t))
	b.Path = filepath.Join(dir, e.Binary)
	b.source = &executableSource{plan: p, path: b.Path, checksum: e.Checksum}
	b.Launcher = p.Toolchain.launcher()
	b.GoVersion, b.Orderable = p.Toolchain.GOVERSION, t.orderable

	// As under go test, a test that runs go gets the toolchain that built it.
	searchPath := filepath.Join(p.Toolchain.GOROOT, "bin") + string(filepath.ListSeparator) + p.getenv("PATH")
	b.Env = slices.Concat(p.opts.Env, []string{"PATH=" + searchPath})

	if e.CoverMetaHash != missing {
		b.CoverFiles = []string{filepath.Join(dir, coverMetaFile)}
	}
	return b
}

// store moves the files that captureBinary left in capturedDir into the cache, and
// records e for later runs. capturedDir is empty for a package without test files.
func (p *Plan) store(t *Target, capturedDir string, e entry) (*Binary, error) {
	if capturedDir != "" {
		if err := p.storeFiles(t, capturedDir, &e); err != nil {
			return nil, err
		}
	}
	b := p.newBinary(t, e)
	switch {
	case t.top().sources.containsFunc(map[*sources]bool{}, func(s *sources) bool { return anyStampChanged(s.stamps) }):
		t.Key = Digest(rand.Text()) // the binary may not match inputKey, so nothing of this run is reused
	case e.Binary != "" && p.hasUntrackedLinkInputs(t):
		t.Key = Digest(e.dirName(t), Digest(p.stampSharedLibraries(b)...))
	default:
		p.CachePut(t.inputKey, e)
	}
	return b, nil
}

// storeFiles also sets the fields of e that describe the files.
func (p *Plan) storeFiles(t *Target, capturedDir string, e *entry) error {
	files, err := os.ReadDir(capturedDir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Name() != coverMetaFile {
			e.Binary = file.Name()
		}
	}
	e.CoverMetaHash = hashFile(filepath.Join(capturedDir, coverMetaFile))
	if e.Checksum, err = copyWithChecksum(io.Discard, filepath.Join(capturedDir, e.Binary)); err != nil {
		return err
	}
	p.cache.use(e.dirName(t))
	dir := p.cache.path(e.dirName(t))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, file := range files {
		from, to := filepath.Join(capturedDir, file.Name()), filepath.Join(dir, file.Name())
		// Windows cannot replace a file that another run is reading.
		if err := os.Rename(from, to); err != nil && hashFile(from) != hashFile(to) {
			return err
		}
	}
	return nil
}
