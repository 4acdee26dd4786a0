// Package assert has the shape of testify's.
package assert

import "time"

type TestingT interface{ Errorf(string, ...any) }

func Equal(t TestingT, want, got any, why ...any)                 {}
func ElementsMatch(t TestingT, want, got any)                     {}
func Less(t TestingT, a, b any)                                   {}
func Greaterf(t TestingT, a, b any, why string)                   {}
func True(t TestingT, ok bool)                                    {}
func InDelta(t TestingT, want, got any, delta float64)            {}
func WithinDuration(t TestingT, a, b time.Time, by time.Duration) {}

type Assertions struct{}

func (*Assertions) Less(a, b any) {}
