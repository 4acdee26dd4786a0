package synctest

import (
	"testing"
	_ "unsafe" // for go:linkname
)

//go:linkname simBubbleFor testing.simBubbleFor
func simBubbleFor(t *testing.T) func(body func())
