// Package callback lets a component wait for the users' code that it is running,
// without deadlocking when that code is the one that asks it to wait.
package callback

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
)

// A Scope is a set of calls that a goroutine can ask whether it is inside of.
// The zero value is ready.
//
// Go has no goroutine-local storage, and reading a goroutine's ID takes
// microseconds. So Run only leaves a stack frame whose argument is the scope,
// and ContainsCaller, which is called seldom, looks for that frame.
type Scope struct {
	_ byte // gives each Scope an address of its own
}

// Run calls f inside s.
//
//go:noinline
func (s *Scope) Run(f func()) {
	f()
	runtime.KeepAlive(s) // so that a stack dump prints it
}

var runName = runtime.FuncForPC(reflect.ValueOf((*Scope).Run).Pointer()).Name()

// ContainsCaller reports whether the calling goroutine is inside s.Run. A stack
// dump omits the middle of a stack of over 100 frames; any scope there counts as s.
func (s *Scope) ContainsCaller() bool {
	frameCount := countRunFrames()
	if frameCount == 0 {
		return false
	}
	dump := debug.Stack()
	return bytes.Contains(dump, fmt.Appendf(nil, "%s(%p", runName, s)) || bytes.Count(dump, []byte(runName+"(")) < frameCount
}

func countRunFrames() int {
	var pcs [64]uintptr
	count := 0
	for skip := 0; ; skip += len(pcs) {
		n := runtime.Callers(skip, pcs[:])
		for _, pc := range pcs[:n] {
			if runtime.FuncForPC(pc-1).Name() == runName {
				count++
			}
		}
		if n < len(pcs) {
			return count
		}
	}
}

type scopeKey struct{}

// AddTo returns a context that carries s for [RunInScopeOf].
func (s *Scope) AddTo(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}

// RunInScopeOf calls f inside the scope that ctx carries, if any. It is for a
// goroutine that runs f while the owner of ctx waits.
func RunInScopeOf(ctx context.Context, f func()) {
	if s, ok := ctx.Value(scopeKey{}).(*Scope); ok {
		s.Run(f)
		return
	}
	f()
}
