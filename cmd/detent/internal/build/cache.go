package build

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Limits of the cache. An entry's modification time is that of its last use, to a cacheTick.
const (
	cacheMaxBytes = 4 << 30
	cacheMaxIdle  = 5 * 24 * time.Hour
	cacheTick     = time.Minute
	// cacheInUse is the age under which a live run may hold an entry. It is also
	// the minimum interval between two trims.
	cacheInUse = 10 * time.Minute
)

// CacheDir returns $DETENT_CACHE, or else detent's directory in the user's cache. A
// user with no home, as in many containers, gets one inside $GOCACHE.
func CacheDir() (string, error) {
	if dir := os.Getenv("DETENT_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "detent"); err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err == nil {
		return dir, nil
	}
	if goCache := os.Getenv("GOCACHE"); filepath.IsAbs(goCache) {
		return filepath.Join(goCache, "detent"), nil
	}
	return "", wrapCacheError(err)
}

func wrapCacheError(err error) error {
	return fmt.Errorf("cannot store test binaries: %w; set DETENT_CACHE to a writable directory", err)
}

// A cache is a directory of entries. Every file is written by a rename, so runs
// share it without a lock, and is verified when read, so damage is a cache miss.
type cache struct{ dir string }

const entryPrefix, tempPrefix = "detent-", "tmp-"

// entryPattern matches the names that detent creates. DETENT_CACHE may name a
// directory with other contents, so nothing else is ever removed.
var entryPattern = regexp.MustCompile(`^` + entryPrefix + `([0-9a-f]{32}|` + tempPrefix + `[A-Z2-7]{26,})$`)

func openCache() (cache, error) {
	dir, err := CacheDir()
	if err != nil {
		return cache{}, err
	}
	c := cache{dir}
	if err := os.MkdirAll(c.entriesDir(), 0o777); err != nil {
		return cache{}, wrapCacheError(err)
	}
	return c, nil
}

func (c cache) entriesDir() string { return filepath.Join(c.dir, "detent-builds") }

// path returns the path of the entry with this name, which is a [Digest].
func (c cache) path(name string) string { return filepath.Join(c.entriesDir(), entryPrefix+name) }

// createTempDir creates an entry that trim removes if this process does not.
func (c cache) createTempDir() (string, error) {
	dir := c.path(tempPrefix + rand.Text())
	hold(dir)
	return dir, os.Mkdir(dir, 0o700)
}

// use reports whether the named entry exists, and protects it from trimming for as
// long as this process lives.
func (c cache) use(name string) bool {
	hold(c.path(name))
	return touch(c.path(name))
}

var (
	held           sync.Map // the paths of the entries that this process may still need
	startTouchLoop sync.Once
)

func hold(path string) {
	held.Store(path, true)
	startTouchLoop.Do(func() {
		go func() {
			for range time.Tick(cacheTick) {
				touchHeld()
			}
		}()
	})
}

func touchHeld() {
	for path := range held.Range {
		touch(path.(string))
	}
}

func touch(path string) (exists bool) {
	info, err := os.Stat(path)
	if now := time.Now(); err == nil && now.Sub(info.ModTime()) > cacheTick {
		_ = os.Chtimes(path, now, now)
	}
	return err == nil
}

func (c cache) write(name string, data []byte) error {
	temp := c.path(tempPrefix + rand.Text())
	defer os.Remove(temp)
	if err := os.WriteFile(temp, data, 0o666); err != nil {
		return wrapCacheError(err)
	}
	return os.Rename(temp, c.path(name))
}

// put stores data under its digest. written is false if the entry was already intact.
func (c cache) put(data []byte) (path string, written bool, err error) {
	name := Digest(string(data))
	if c.useContent(name) {
		return c.path(name), false, nil
	}
	return c.path(name), true, c.write(name, data)
}

// useContent is like use for an entry that put stored, and also verifies it.
func (c cache) useContent(name string) bool {
	exists := c.use(name)
	data, _ := os.ReadFile(c.path(name))
	return exists && Digest(string(data)) == name
}

// CacheDir returns the [CacheDir] that the plan uses.
func (p *Plan) CacheDir() string { return p.cache.dir }

// castagnoli detects accidental damage at memory speed, unlike a cryptographic hash.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func computeChecksum(name string, data []byte) []byte {
	sum := crc32.Update(crc32.Checksum([]byte(name), castagnoli), castagnoli, data)
	return binary.BigEndian.AppendUint32(nil, sum)
}

// CachePut saves a value beside the binaries, to be trimmed with them. The name
// must be a [Digest] that covers the value's format. If it cannot be saved, a
// later run only does more work.
func (p *Plan) CachePut[T any](name string, value T) {
	var encoded bytes.Buffer
	if gob.NewEncoder(&encoded).Encode(value) == nil {
		encoded.Write(computeChecksum(name, encoded.Bytes()))
		_ = p.cache.write(name, encoded.Bytes())
	}
}

// CacheGet returns the value that [Plan.CachePut] saved under name, if it is present and intact.
func (p *Plan) CacheGet[T any](name string) (value T, ok bool) {
	data, _ := os.ReadFile(p.cache.path(name))
	encoded := data[:max(0, len(data)-crc32.Size)]
	if !bytes.Equal(data[len(encoded):], computeChecksum(name, encoded)) ||
		gob.NewDecoder(bytes.NewReader(encoded)).Decode(&value) != nil {
		return *new(T), false
	}
	touch(p.cache.path(name))
	return value, true
}

// trim runs trimTo, at most once in each cacheInUse.
func (c cache) trim() {
	marker := Digest("last trim")
	if info, err := os.Stat(c.path(marker)); err == nil && time.Since(info.ModTime()).Abs() < cacheInUse {
		return
	}
	if c.write(marker, nil) == nil {
		c.trimTo(cacheMaxBytes)
	}
}

// trimTo removes idle entries and the temporary ones of killed runs, then the least
// recently used ones until the rest fit in maxBytes.
func (c cache) trimTo(maxBytes int64) {
	listing, _ := os.ReadDir(c.entriesDir())
	var entries []fs.FileInfo
	for _, d := range listing {
		if info, err := d.Info(); err == nil && entryPattern.MatchString(d.Name()) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, entry := range entries {
		path := filepath.Join(c.entriesDir(), entry.Name())
		total += measureTree(path)
		isTemp := strings.HasPrefix(entry.Name(), entryPrefix+tempPrefix)
		if idle := time.Since(entry.ModTime()); idle > cacheMaxIdle || idle > cacheInUse && (isTemp || total > maxBytes) {
			_ = os.RemoveAll(path)
		}
	}
}

func measureTree(root string) (size int64) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}
