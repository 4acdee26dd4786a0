// Package assert calls users' functions in a way that keeps detent's frames out
// of testify's "Error Trace". Testify ignores t.Helper there, but it stops at a
// function named Test, and leaves out the files of a directory named assert.
//
// It stops only for a batch of ten frames, so the fewer lie beyond, the better.
package assert

// A Call is a function of the user's, with any argument that it takes.
type Call interface{ Test() }

// A Func is a Call with no argument.
type Func func()

// Test calls f.
func (f Func) Test() { f() }

// With returns the call f(arg).
func With[A any](f func(A), arg A) Call { return &bound[A]{f, arg} }

type bound[A any] struct {
	f   func(A)
	arg A
}

func (b *bound[A]) Test() { b.f(b.arg) }
