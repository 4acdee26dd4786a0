// Package artifacts writes the directory that explains one failure to someone who cannot run it
// again. Names and contents are redacted on their way there.
package artifacts

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
	"github.com/detent/detent/cmd/detent/internal/redact"
)

// A Dir is a directory that is being filled. It continues after an error, as some evidence is better than none.
type Dir struct {
	Path     string
	redactor *redact.Redactor
	errs     []error
}

// Create creates a directory under parent, with a level for each of names, which may
// be any text. If that path exists, it appends a number.
func Create(parent string, names []string, redactor *redact.Redactor) (*Dir, error) {
	d := &Dir{redactor: redactor}
	path := filepath.Join(parent, d.joinNames(names))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	d.Path = path
	for n := 2; ; n++ {
		if err := os.Mkdir(d.Path, 0o777); !errors.Is(err, fs.ErrExist) {
			return d, err
		}
		d.Path = path + "-" + strconv.Itoa(n)
	}
}

func (d *Dir) joinNames(names []string) (path string) {
	for _, name := range names {
		path = filepath.Join(path, SafeName(d.redactor.Redact(name)))
	}
	return path
}

// Err returns the errors that occurred in filling the directory.
func (d *Dir) Err() error { return errors.Join(d.errs...) }

// AddText adds a file that holds text.
func (d *Dir) AddText(name, text string) { d.Add(name, strings.NewReader(text)) }

// mediaExtensions are those of files that hold no secret as text, and that a chance match would corrupt.
var mediaExtensions = []string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".webm", ".mp4"}

// Add adds a file with the contents of r.
func (d *Dir) Add(name string, r io.Reader) {
	path := filepath.Join(d.Path, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o777)
	file, err := os.Create(path)
	if err != nil {
		d.errs = append(d.errs, err)
		return
	}
	if slices.Contains(mediaExtensions, strings.ToLower(filepath.Ext(name))) {
		_, err = io.Copy(file, r)
	} else {
		err = d.copyRedacted(file, r)
	}
	d.errs = append(d.errs, err, file.Close())
}

// copyRedacted redacts the contents of a gzip stream, and any other stream as it is.
func (d *Dir) copyRedacted(w io.Writer, r io.Reader) error {
	const gzipMagic = "\x1f\x8b\x08"
	buffered := bufio.NewReader(r)
	if magic, _ := buffered.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		contents, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		compressed := gzip.NewWriter(w)
		return errors.Join(d.copyRedacted(compressed, contents), compressed.Close())
	}
	redacted := d.redactor.NewWriter(w)
	_, err := io.Copy(redacted, buffered)
	return errors.Join(err, redacted.Flush())
}

// AddTree adds the regular files in source, under a level for each of names.
// A symbolic link could lead anywhere, and is left out.
func (d *Dir) AddTree(names []string, source string) {
	tree := os.DirFS(source)
	d.errs = append(d.errs, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := tree.Open(path)
		if err != nil {
			return err
		}
		d.Add(filepath.Join(d.joinNames(names), d.redactor.Redact(path)), file)
		return file.Close()
	}))
}

// AddDump adds the goroutine dump at the end of a process's output, if there is one.
func (d *Dir) AddDump(name string, output io.ReaderAt) {
	if offset, ok := failure.FindDump(io.NewSectionReader(output, 0, math.MaxInt64)); ok {
		d.Add(name, io.NewSectionReader(output, offset, math.MaxInt64-offset))
	}
}

// SafeName makes a test's name, or an import path, fit for every file system and for CI's uploads.
func SafeName(name string) string {
	name = unsafe.ReplaceAllString(name, "_")
	if strings.Trim(name, ".") == "" {
		return "_"
	}
	return strings.ToValidUTF8(name[:min(len(name), 100)], "")
}

var unsafe = lazyregexp.MustCompile(`[^\pL\pN._+=#-]`)
