package build

import (
	"context"
	"maps"
	"slices"
)

// go list takes most of the time of a run that has little to build. So its
// output is cached, and is valid while a snapshot of its input files is unchanged
// in the parts that go list reads. A listing with other inputs is not cached.

// A listing is the output of one go list call.
type listing struct {
	Packages []*Package // the selected ones, their tests and all that they import
	Patterns []string   // as go understands them
	Nested   []string   // see nestedModules
}

// A cachedListing is what the cache holds of a listing.
type cachedListing struct {
	Inputs listingInputs
	// Snapshot and Listing are set if the inputs were the same before and after go list
	// ran. That takes a second call, as the first does not know the inputs.
	Snapshot fileSnapshot
	Listing  *listing
}

func (p *Plan) listingName() string {
	return Digest("listing 3", listFields(), p.abs("."), p.Toolchain.digest(), p.Toolchain.GOMOD,
		Digest(p.opts.Patterns...), Digest(p.listFlags()...), Digest(p.opts.Env...))
}

// loadCachedListing returns the cached listing if it is still valid. If not, it returns
// a current snapshot of the inputs, for listAndCache.
func (p *Plan) loadCachedListing() (*listing, fileSnapshot) {
	cached, ok := p.CacheGet[cachedListing](p.listingName())
	if !ok {
		return nil, nil
	}
	now := cached.Inputs.takeSnapshot(cached.Snapshot)
	if cached.Listing != nil && maps.Equal(now.listingDigests(), cached.Snapshot.listingDigests()) {
		p.externalStamps = make(map[string]string, len(cached.Inputs.External))
		for _, path := range cached.Inputs.External {
			p.externalStamps[path] = now[path].ListingDigest
		}
		return cached.Listing, nil
	}
	return nil, now
}

// listAndCache runs go list, and caches what the next call needs to skip it.
func (p *Plan) listAndCache(ctx context.Context, before fileSnapshot) (*listing, error) {
	l, err := p.list(ctx)
	if err != nil {
		return nil, err
	}
	if p.downloaded || slices.ContainsFunc(l.Packages, func(pkg *Package) bool { return pkg.Error != nil }) {
		return l, nil // a warning or an error may have any cause
	}
	if inputs, ok := p.findListingInputs(l); ok {
		cached := cachedListing{Inputs: inputs}
		if before != nil && maps.Equal(before, inputs.takeSnapshot(before)) {
			cached.Snapshot, cached.Listing = before, l
		}
		p.CachePut(p.listingName(), cached)
	}
	return l, nil
}
