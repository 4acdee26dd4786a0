package expect

import (
	"go/token"
	"reflect"
	"slices"
	"strings"
)

// Through package unsafe, a *T can stand for a whole array, and Go cannot say
// whether one does. These functions recognize the declarations that allow it.

// isTagged reports whether t is a pointer type whose unexported name tells its
// package how to read the memory, as slog.Value's types do.
func isTagged(t reflect.Type) bool { return t.Name() != "" && !token.IsExported(t.Name()) }

// hidesLength reports whether the pointer field at index in the struct owner is
// an unexported *byte, or makes a slice header with a length over 1 beside it.
func hidesLength(owner reflect.Value, index int) bool {
	pointer := owner.Type().Field(index)
	element := pointer.Type.Elem()
	if element.Kind() == reflect.Uint8 && !pointer.IsExported() {
		return true
	}
	lengthNames := []string{"n", "len", "length", "cap"}
	if isScalar(element.Kind()) {
		lengthNames = append(lengthNames, "size", "count")
	}
	hasLength := false
	for field, value := range owner.Fields() {
		switch {
		case value.CanInt() || value.CanUint():
			exceedsOne := value.CanInt() && value.Int() > 1 || value.CanUint() && value.Uint() > 1
			hasLength = hasLength || exceedsOne && slices.Contains(lengthNames, strings.ToLower(field.Name))
		case field.Index[0] != index && field.Type.Size() > 0:
			return false
		}
	}
	return hasLength && !isReachable(element, element, map[reflect.Type]bool{})
}

// isReachable reports whether a value of type from can refer to a target, as the
// node of a list or a tree refers to others.
func isReachable(target, from reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[from] {
		return from == target
	}
	seen[from] = true
	switch from.Kind() {
	case reflect.Array, reflect.Map, reflect.Pointer, reflect.Slice:
		return isReachable(target, from.Elem(), seen)
	case reflect.Struct:
		for field := range from.Fields() {
			if isReachable(target, field.Type, seen) {
				return true
			}
		}
	default:
	}
	return false
}
