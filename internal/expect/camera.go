package expect

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// A Camera takes one kit's snapshots.
type Camera struct {
	// Errorf is told of a snapshot that cannot be true.
	Errorf func(format string, args ...any)

	mu sync.Mutex
	// targets holds what each shared pointer last pointed to. Snapshots cannot show a change there.
	targets map[any]string
}

// Copy returns a [Snapshot] of v.
func Copy[V any](c *Camera, v V) V {
	fresh, shared, err := Snapshot(v)
	for i := 0; i < len(shared) && err == nil; i++ {
		err = c.watch(shared[i])
	}
	if err != nil {
		c.Errorf("cannot take a snapshot of a %T: %v", v, err)
	}
	return fresh
}

// Edited returns a copy of v after the edits, which shares nothing with what they assigned.
func Edited[V any](c *Camera, v V, edits []func(*V)) V {
	v = Copy(c, v)
	for _, edit := range edits {
		if edit != nil {
			edit(&v)
		}
	}
	return Copy(c, v)
}

// watch returns an error if the target of the pointer shared has changed since it was last seen.
func (c *Camera) watch(shared any) error {
	actual := formatScalars(reflect.ValueOf(shared).Elem())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.targets == nil {
		c.targets = map[any]string{}
	}
	before, seen := c.targets[shared]
	c.targets[shared] = actual
	if !seen || before == actual {
		return nil
	}
	noun := "value"
	if _, isError := shared.(error); isError {
		noun = "error"
	}
	return fmt.Errorf("its %T was changed in place, from {%s} to {%s}, which no expectation can check; assign a new %s instead", shared, before, actual, noun)
}

// formatScalars formats v if it is a scalar, or its scalar fields if it is a struct.
func formatScalars(v reflect.Value) string {
	if isScalar(v.Kind()) {
		return fmt.Sprintf("%#v", v)
	}
	var fields []string
	if v.Kind() == reflect.Struct {
		for field, value := range v.Fields() {
			if isScalar(value.Kind()) {
				fields = append(fields, fmt.Sprintf("%s:%#v", field.Name, value))
			}
		}
	}
	return strings.Join(fields, " ")
}
