// Package helpers is seen by the cases only through facts.
package helpers

import (
	"testing"
	"testing/synctest"
)

var Verbose bool

func Virtual(t *testing.T, body func()) {
	synctest.Test(t, func(*testing.T) { body() })
}

func MakeParallel(t *testing.T) { t.Parallel() }

func Names(m map[string]int) (names []string) {
	for name := range m {
		names = append(names, name)
	}
	return names
}
