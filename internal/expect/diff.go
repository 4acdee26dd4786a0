package expect

import (
	"reflect"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"
)

// defaults let any state be compared: unexported fields count, and functions
// and handles are equal if they are the same.
var defaults = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmp.FilterPath(func(p cmp.Path) bool {
		t := p.Last().Type()
		return t != nil && (t.Kind() == reflect.Func || handle(t))
	}, cmp.Comparer(func(a, b any) bool {
		return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
	})),
	// A Builder's pointer to itself is no part of its value.
	cmp.FilterPath(func(p cmp.Path) bool {
		return p.Index(-2).Type() == builderType && p.Last().Type().Kind() == reflect.Pointer
	}, cmp.Ignore()),
}

var plainTypes sync.Map // reflect.Type → bool

// plain reports whether reflect.DeepEqual, which is many times faster, judges
// every value of type t as go-cmp does with the defaults.
func plain(t reflect.Type) bool {
	is, known := plainTypes.Load(t)
	if !known {
		is = plainWithin(t, map[reflect.Type]bool{})
		plainTypes.Store(t, is)
	}
	return is.(bool)
}

func plainWithin(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return true
	}
	seen[t] = true
	if _, ownEqual := reflect.PointerTo(t).MethodByName("Equal"); ownEqual || handle(t) || t == builderType {
		return false
	}
	switch t.Kind() {
	case reflect.Interface, reflect.Func:
		return false
	case reflect.Array, reflect.Map, reflect.Pointer, reflect.Slice:
		return plainWithin(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if !plainWithin(field.Type, seen) {
				return false
			}
		}
	default:
	}
	return true
}

// Equal reports whether two values are the same to a test.
func Equal[V any](want, got V, opts []cmp.Option) bool {
	if len(opts) == 0 && plain(reflect.TypeFor[V]()) {
		return reflect.DeepEqual(want, got)
	}
	return cmp.Equal(want, got, defaults, cmp.Options(opts))
}

// Diff returns "" for equal values, and else their difference under a legend.
func Diff[V any](want, got V, opts []cmp.Option) string {
	if Equal(want, got, opts) {
		return ""
	}
	diff := cmp.Diff(want, got, defaults, cmp.Options(opts))
	// go-cmp varies its spaces on purpose, but one failure should read the same each time.
	return "(-want +got):\n" + strings.TrimSuffix(strings.ReplaceAll(diff, "\u00a0", " "), "\n")
}
