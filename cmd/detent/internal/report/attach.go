package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/redact"
)

// How much of the artifacts goes into a page.
const (
	maxTextBytes       = 64 << 10 // of one file, from its end
	maxImageBytes      = 4 << 20
	maxTotalBytes      = 32 << 20
	maxFilesPerFailure = 50 // of one failure
)

// An attachment is a file of a failure's artifacts: as an image, as text, or only by name.
type attachment struct {
	Name, Note string
	Image      template.URL
	Text       string
}

// An artifactReader reads artifacts. Results may come from anywhere, so it reads only
// regular files inside a directory named artifacts that belongs with the results.
type artifactReader struct {
	artifactDirs   []string // directories named artifacts
	remainingBytes int64
	redactor       *redact.Redactor
}

func newArtifactReader(root string, downloads []string, redactor *redact.Redactor) *artifactReader {
	a := &artifactReader{redactor: redactor, remainingBytes: maxTotalBytes, artifactDirs: []string{filepath.Join(root, ".detent", "artifacts")}}
	for _, dir := range downloads {
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			a.artifactDirs = append(a.artifactDirs, filepath.Join(dir, "..", "..", "artifacts")) // beside its results directory
			continue
		}
		_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() && d.Name() == "artifacts" {
				a.artifactDirs = append(a.artifactDirs, filepath.Join(dir, name))
			}
			return nil
		})
	}
	return a
}

// readArtifacts returns the files in a results.Failure's Artifacts directory, if it is here.
func (a *artifactReader) readArtifacts(dir string) (files []attachment) {
	dir, ok := strings.CutPrefix(dir, ".detent/artifacts/")
	if !ok || !fs.ValidPath(dir) || dir == "." {
		return nil
	}
	for _, store := range a.artifactDirs {
		root, err := os.OpenRoot(store)
		if err != nil {
			continue
		}
		_ = fs.WalkDir(root.FS(), dir, func(name string, d fs.DirEntry, err error) error {
			shown := strings.TrimPrefix(name, dir+"/")
			switch {
			case err != nil || !d.Type().IsRegular():
			case shown == "report.txt" || shown == "output.txt": // the page has them already
			case len(files) == maxFilesPerFailure:
				files = append(files, attachment{Name: "more files", Note: "in " + path.Join("artifacts", dir)})
				return fs.SkipAll
			default:
				files = append(files, a.read(root, name, a.redactor.Redact(shown)))
			}
			return nil
		})
		_ = root.Close()
		if files != nil {
			break
		}
	}
	return files
}

// Only formats that cannot hold a script are shown as images.
var imageTypes = map[string]string{".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}

func (a *artifactReader) read(root *os.Root, name, shown string) attachment {
	f, err := root.Open(name)
	if err != nil {
		return attachment{Name: shown, Note: a.redactor.Redact(err.Error())}
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	part := func(from, length int64) []byte {
		data, _ := io.ReadAll(io.NewSectionReader(f, from, length))
		return data
	}
	file := attachment{Name: shown, Note: fmt.Sprintf("%d bytes", size)}
	switch kind := imageTypes[strings.ToLower(path.Ext(name))]; {
	case kind != "" && size <= min(maxImageBytes, a.remainingBytes):
		a.remainingBytes -= size
		file.Image = template.URL("data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(part(0, size)))
	case kind == "" && !bytes.Contains(part(0, 1024), []byte{0}) && min(size, maxTextBytes) <= a.remainingBytes:
		a.remainingBytes -= min(size, maxTextBytes)
		// Twice the length is redacted, so that the cut does not split a secret.
		text := a.redactor.Redact(string(part(max(0, size-2*maxTextBytes), 2*maxTextBytes)))
		file.Text = text[max(0, len(text)-maxTextBytes):]
		if size > maxTextBytes {
			file.Note += ", of which this is the end"
		}
	default:
		file.Note += ", not included"
	}
	return file
}
