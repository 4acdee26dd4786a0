//go:build !race

package race

// Enabled reports whether the program was built with -race.
const Enabled = false

// Disable does nothing without -race.
func Disable() {}

// Enable does nothing without -race.
func Enable() {}

// Release does nothing without -race.
func (*Point) Release() {}

// Acquire does nothing without -race.
func (*Point) Acquire() {}

// CallAfter calls f.
func CallAfter(_, _ *Point, f func()) { f() }
