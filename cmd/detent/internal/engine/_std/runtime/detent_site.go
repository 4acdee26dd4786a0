// Which line of whose code asked for an operation.

package runtime

import (
	"internal/abi"
	"internal/detent/choose"
	"internal/goarch"
	"internal/runtime/atomic"
	"internal/strconv"
	"internal/stringslite"
	"unsafe"
)

// A simSite is a line of code, as the source has it: inlined calls count as calls.
type simSite struct {
	function, file string
	line           int
	user           bool
	hash           uint64 // the same in any checkout
}

func (s *simSite) String() string {
	if s == nil {
		return "an unknown line"
	}
	return s.file[simLastSlash(s.file)+1:] + ":" + strconv.Itoa(s.line)
}

// isInModule reports whether s is in the user's own code rather than in a dependency.
func (s *simSite) isInModule() bool {
	return s.user && stringslite.IndexByte(s.file, '@') < 0 && stringslite.Index(s.file, "/vendor/") < 0
}

func simLastSlash(path string) int {
	i := len(path) - 1
	for i >= 0 && path[i] != '/' {
		i--
	}
	return i
}

// A simReturn is what is known of one return address. It is never freed.
type simReturn struct {
	// What every hook reads comes first, to share a cache line.
	pc        uintptr
	next      *simReturn
	n         int
	user      [3]bool // of calls
	anyUser   bool
	inRuntime bool // the runtime itself made the call

	calls   [3]simSite // the n innermost calls at this address that are not see-through
	nearest simSite    // the innermost that is the user's, if anyUser
}

var simReturns [1 << 12]atomic.Uintptr // lists of simReturn

func simBucket(pc uintptr) *atomic.Uintptr { return &simReturns[uint64(pc)*0x9e3779b97f4a7c15>>52] }

func simReturnAt(pc uintptr) *simReturn {
	bucket := simBucket(pc)
	for r := (*simReturn)(unsafe.Pointer(bucket.Load())); r != nil; r = r.next {
		if r.pc == pc {
			return r
		}
	}
	return simLearnReturn(pc, bucket)
}

func simLearnReturn(pc uintptr, bucket *atomic.Uintptr) *simReturn {
	head := bucket.Load()
	r := (*simReturn)(persistentalloc(unsafe.Sizeof(simReturn{}), 64, &memstats.other_sys))
	r.pc, r.next = pc, (*simReturn)(unsafe.Pointer(head))
	r.resolve()
	bucket.CompareAndSwap(head, uintptr(unsafe.Pointer(r))) // if it loses, it is made again next time
	return r
}

func (r *simReturn) resolve() {
	f := findfunc(r.pc)
	if !f.valid() {
		return
	}
	for u, frame := newInlineUnwinder(f, r.pc-1); frame.valid(); frame = u.next(frame) {
		site, ok := simResolveFrame(&u, frame)
		if frame.pc == r.pc-1 {
			path, std := simStandardPath(site.file)
			r.inRuntime = std && stringslite.HasPrefix(path, "runtime/")
		}
		if !ok {
			continue
		}
		if r.n < len(r.calls) {
			r.calls[r.n], r.user[r.n] = site, site.user
			r.n++
		}
		if site.user && !r.anyUser {
			r.nearest, r.anyUser = site, true
		}
	}
}

// simResolveFrame returns the line of frame, and false if the call is see-through.
func simResolveFrame(u *inlineUnwinder, frame inlineFrame) (site simSite, ok bool) {
	source := u.srcFunc(frame)
	site.function = source.name()
	site.file, site.line = u.fileLine(frame)
	path, std := simStandardPath(site.file)
	if source.funcID == abi.FuncIDWrapper || std && simSeeThrough(path) {
		return site, false
	}
	site.user = !std && !simInHarness(&site)
	site.hash = choose.MixText(uint64(site.line), site.function)
	return site, true
}

// simStandardPath returns file's path within the standard library, whose tests
// count as the user's code.
func simStandardPath(file string) (path string, ok bool) {
	// An overlaid file keeps the GOROOT under which it was first compiled. All
	// others, such as symtab.go, get the one that linked them.
	for _, overlaid := range simOverlaid {
		if stringslite.HasSuffix(file, overlaid) {
			return overlaid[len("/src/"):], true
		}
	}
	here := findfunc(abi.FuncPCABIInternal(CallersFrames))
	own, _ := funcline1(here, here.entry(), false)
	root := stringslite.TrimSuffix(own, "runtime/symtab.go")
	path, ok = stringslite.CutPrefix(file, root)
	if !ok || stringslite.HasSuffix(file, "_test.go") {
		return "", false
	}
	if root == "" { // under -trimpath a file's name starts with its import path
		top, _, _ := stringslite.Cut(path, "/")
		ok = false
		for _, dir := range simStandardDirs {
			ok = ok || dir == top
		}
	}
	return path, ok
}

// simSeeThrough reports whether a file of the standard library only carries out
// what its caller asked for.
func simSeeThrough(path string) bool {
	for _, dir := range [...]string{
		"runtime/", "internal/runtime/", "internal/sync/mutex.go",
		"reflect/", "maps/", "slices/", "iter/", "math/rand/", "hash/maphash/",
	} {
		if stringslite.HasPrefix(path, dir) {
			return true
		}
	}
	return stringslite.HasPrefix(path[simLastSlash(path)+1:], "detent_")
}

// simInHarness reports whether site is in a test binary's main function or in
// detent.Run's machinery, which are no more under test than package testing is.
// The timers of t.Clock() stay points, as those of package time are.
func simInHarness(site *simSite) bool {
	name, ours := stringslite.CutPrefix(site.function, simLibraryPath)
	if !ours || stringslite.HasSuffix(site.file, "_test.go") || stringslite.HasSuffix(site.file, "/bubble/timer.go") {
		return stringslite.HasSuffix(site.file, "_testmain.go")
	}
	return stringslite.HasPrefix(name, ".") || stringslite.HasPrefix(name, "/internal/bubble.") || stringslite.HasPrefix(name, "/internal/assert.")
}

// simFrame returns fp if it is a frame of the caller's own stack, which it is not
// beyond a callback from C.
func simFrame(fp unsafe.Pointer) unsafe.Pointer {
	if stack := getg().stack; uintptr(fp) < stack.lo || uintptr(fp) >= stack.hi {
		return nil
	}
	return fp
}

// simCaller returns the call that is skip calls up the stack, and the first call.
// See-through calls do not count.
func simCaller(skip int) (first, caller *simSite) {
	first, caller, _ = simCallerFrom(unsafe.Pointer(getfp()), skip)
	return first, caller
}

func simCallerFrom(fp unsafe.Pointer, skip int) (first, caller *simSite, user bool) {
	for ; fp != nil; fp = simFrame(*(*unsafe.Pointer)(fp)) {
		pc := *(*uintptr)(add(fp, goarch.PtrSize))
		r := (*simReturn)(unsafe.Pointer(simBucket(pc).Load()))
		if r == nil || r.pc != pc { // the call would be much of a switch point's cost
			r = simReturnAt(pc)
		}
		if first == nil && r.n > 0 {
			first = &r.calls[0]
		}
		if skip < r.n {
			return first, &r.calls[skip], r.user[skip]
		}
		skip -= r.n
	}
	return first, nil, false
}

// simUserCall is simCaller for hooks on hot paths, and starts from the hook's own
// frame. It reports whether the user's code made that call, with switch points on.
func simUserCall(hook unsafe.Pointer, skip int) (first, caller *simSite, user bool) {
	if t := getg().task; t != nil && !t.pointsDisabled {
		first, caller, user = simCallerFrom(hook, skip)
	}
	return
}

// simUserSite returns the innermost line of the user's code on the stack, or nil.
func simUserSite() *simSite {
	for fp := unsafe.Pointer(getfp()); fp != nil; fp = simFrame(*(*unsafe.Pointer)(fp)) {
		if r := simReturnAt(*(*uintptr)(add(fp, goarch.PtrSize))); r.anyUser {
			return &r.nearest
		}
	}
	return nil
}
