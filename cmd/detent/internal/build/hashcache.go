package build

import (
	"maps"
	"sync"
)

// A hashCache maps the stamps of a group of files to a digest of their contents.
// The toolchain and downloaded modules are too large to hash on every run, and their
// stamps cannot be in keys: CI installs the same files with new modification times.
type hashCache struct {
	plan   *Plan
	stored map[string]string

	mu      sync.Mutex
	used    map[string]string
	changed bool
}

// maxStoredHashes bounds the time to load a hashCache.
const maxStoredHashes = 2000

func (p *Plan) loadHashCache() *hashCache {
	c := &hashCache{plan: p, used: map[string]string{}}
	c.stored, _ = p.CacheGet[map[string]string](c.name())
	return c
}

func (c *hashCache) name() string {
	return Digest("file hashes 1", c.plan.Toolchain.GOROOT, c.plan.Toolchain.GOVERSION)
}

// hashFiles returns a digest of the contents of paths. It may be called concurrently.
func (c *hashCache) hashFiles(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	var stamps, hashes []string
	for _, path := range paths {
		stamps = append(stamps, path, c.getStamp(path))
	}
	key := Digest(stamps...)
	digest, found := c.stored[key]
	if !found {
		for _, path := range paths {
			hashes = append(hashes, hashFile(path))
		}
		digest = Digest(hashes...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used[key] = digest
	c.changed = c.changed || !found
	return digest
}

// getStamp saves a second stat of the files that were checked to validate the cached listing.
func (c *hashCache) getStamp(path string) string {
	if stamp, ok := c.plan.externalStamps[path]; ok {
		return stamp
	}
	return stamp(path)
}

func (c *hashCache) save() {
	if !c.changed {
		return
	}
	if len(c.stored) < maxStoredHashes {
		maps.Copy(c.used, c.stored)
	}
	c.plan.CachePut(c.name(), c.used)
}
