package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/detent/detent"
)

// This test is here because the library's own module must not depend on testify.
func TestTestifyTracesOnlyTheUsersCode(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		check := func() {
			var trace []string
			func() { // as deep as require.Equal calls it
				func() { func() { trace = assert.CallerInfo() }() }()
			}()
			assert.NotEmpty(t, trace)
			for _, place := range trace {
				assert.True(t, strings.HasPrefix(filepath.Base(place), "testify_test.go:"), "the trace has %s", place)
			}
		}
		check()
		t.Go(func(context.Context) { check() })
		t.Background(func(context.Context) { check() })
		t.Dispatcher().Go(check)
		t.BackgroundDispatcher().Go(check)
		t.Clock().AfterFunc(0, check)
		t.Cleanup(check)
		t.Drain()
	})
}
