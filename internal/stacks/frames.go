// Package stacks finds users' code in call stacks and goroutine dumps, for the
// library's failure messages.
package stacks

import (
	"flag"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// root is the module's directory as stacks spell it. Files tell the library's frames
// apart, because a closure that was inlined is named after the user's function.
var root = func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "internal/stacks/frames.go")
}()

// goroot is the standard library's directory as stacks spell it, which is empty under -trimpath.
var goroot = func() string {
	pc := reflect.ValueOf(runtime.CallersFrames).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return strings.TrimSuffix(file, "runtime/symtab.go")
}()

// A Frame is one call in a stack.
type Frame struct {
	Function string // with its package path
	Args     string // as a dump prints them; empty elsewhere
	File     string
	Line     int
}

// String returns the place in the form that package testing prints.
func (f Frame) String() string {
	if f.File == "" {
		return "???:1"
	}
	file := path.Base(f.File)
	if full := flag.Lookup("test.fullpath"); full != nil && full.Value.String() == "true" {
		file = f.File
	}
	return fmt.Sprintf("%s:%d", file, f.Line)
}

// Name returns the function's name with only the last element of its package path.
func (f Frame) Name() string {
	return strings.ReplaceAll(path.Base(f.Function), "[...]", "")
}

func (f Frame) pkg() string {
	dir, name := path.Split(f.Function)
	name, _, _ = strings.Cut(name, ".")
	return dir + name
}

// InLibrary reports whether the frame is in detent's own library.
func (f Frame) InLibrary() bool {
	rest, ok := strings.CutPrefix(f.File, root)
	return ok && !strings.HasSuffix(f.File, "_test.go") &&
		!strings.Contains(rest, "testdata/") && !strings.HasPrefix(rest, "examples/") && !strings.HasPrefix(rest, "bench/")
}

var mainModule = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Path
	}
	return ""
})

// Standard reports whether a frame of this process is in the standard library.
func (f Frame) Standard() bool {
	// A file that the engine overlays keeps the GOROOT under which it was first compiled.
	return goroot != "" && strings.HasPrefix(f.File, goroot) || f.StandardIn(mainModule())
}

// StandardIn is Standard for a program whose GOROOT is not known, given an import
// path of its main module.
func (f Frame) StandardIn(module string) bool {
	importPath := f.File // under -trimpath, a file starts with that
	if path.IsAbs(f.File) || filepath.IsAbs(f.File) {
		if strings.Contains(f.File, "/src/runtime/") { // whose functions may be named after other packages
			return true
		}
		if importPath = f.pkg(); !strings.Contains(f.File, "/src/"+importPath+"/") {
			return false
		}
	}
	// Only a module's path has a dot or a version. The main module may have neither.
	top, _, _ := strings.Cut(importPath, "/")
	own, _, _ := strings.Cut(module, "/")
	return !strings.Contains(top, ".") && !strings.Contains(importPath, "@") && top != own
}

// plumbing reports whether the frame would only be noise in a message.
func (f Frame) plumbing() bool {
	switch pkg := f.pkg(); pkg {
	case "panic", "runtime", "testing", "testing/synctest", "sync", "time", "context", "iter":
		return true
	default:
		return strings.HasPrefix(pkg, "internal/") || f.InLibrary()
	}
}

// User returns the frames that are neither the runtime's nor the library's.
func User(frames []Frame) []Frame {
	return slices.DeleteFunc(slices.Clone(frames), Frame.plumbing)
}

// A Site is where users' code called into the library. It is cheap to record,
// and resolved only when a message needs it.
type Site [6]uintptr

// Caller records the stack above its caller.
func Caller() (s Site) {
	runtime.Callers(3, s[:])
	return s
}

// Nearest is Caller cut to n frames. Each frame takes time, and walking the
// stack is much of the cost of a task or a timer.
func Nearest(n int) (s Site) {
	runtime.Callers(3, s[:n])
	return s
}

// Frame returns the innermost frame of users' code, or else the innermost one.
func (s Site) Frame() Frame {
	end := slices.Index(s[:], 0)
	if end < 0 {
		end = len(s)
	}
	frames := resolve(s[:end])
	if frames = append(User(frames), frames...); len(frames) == 0 {
		return Frame{}
	}
	return frames[0]
}

// String returns the place, or just the package if that is the library's.
func (s Site) String() string {
	f := s.Frame()
	if f.InLibrary() {
		return "a call from package " + path.Base(path.Dir(f.File))
	}
	return f.String()
}

// Current returns the calling goroutine's stack, innermost first.
func Current() []Frame {
	return resolve(callers(make([]uintptr, 64)))
}

// Outermost reports whether function, a full name, is among the calls that
// began the calling goroutine.
func Outermost(function string) bool {
	var buf [32]uintptr
	pcs := callers(buf[:])
	return slices.ContainsFunc(pcs[max(0, len(pcs)-3):], func(pc uintptr) bool {
		return runtime.FuncForPC(pc-1).Name() == function
	})
}

func callers(buf []uintptr) []uintptr {
	for {
		if n := runtime.Callers(3, buf); n < len(buf) {
			return buf[:n]
		}
		buf = make([]uintptr, 4*len(buf))
	}
}

func resolve(pcs []uintptr) []Frame {
	var frames []Frame
	for iter, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = iter.Next()
		frames = append(frames, Frame{Function: f.Function, File: f.File, Line: f.Line})
	}
	return frames
}
