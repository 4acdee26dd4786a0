// Package textfile reads the files that people edit by hand.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file as UTF-8, without its byte-order mark. It refuses one of
// more than maxMiB mebibytes.
func Read(path string, maxMiB int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB", path, maxMiB)
	if info, err := f.Stat(); err == nil && info.Size() > maxMiB<<20 {
		return nil, tooLarge
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxMiB<<20+1))
	if int64(len(text)) > maxMiB<<20 {
		return nil, tooLarge
	}
	return text, err
}
