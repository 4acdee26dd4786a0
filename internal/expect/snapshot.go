package expect

import (
	"cmp"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sort"
	"strings"
	"unsafe"
)

// Snapshot returns a deep copy of v, unexported fields included, with the same
// cycles and the same interior pointers. It shares what has an identity rather
// than a content: functions, channels, errors, map keys, and handles such as a
// file or a context. It also shares memory whose extent its type does not give,
// since a part of it would be a corrupt value. It lists the shared pointers whose
// targets could be changed in place.
func Snapshot[V any](v V) (_ V, changeable []any, _ error) {
	var c copier
	snapshot := v
	c.detach(reflect.ValueOf(&snapshot).Elem())
	// Only now is it known whether one reference points into the target of another.
	if outermost, nested := c.findOutermost(); nested {
		c = copier{outermost: outermost}
		snapshot = v
		c.detach(reflect.ValueOf(&snapshot).Elem())
	}
	return snapshot, c.changeable, c.err
}

// handle reports whether t points to something that is compared by identity.
func handle(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer {
		return false
	}
	switch pkg := t.Elem().PkgPath(); pkg {
	case "context", "database/sql", "log", "log/slog", "os", "reflect", "runtime", "testing", "time":
		return t.Elem().Name() != "Time" && t.Elem().Kind() == reflect.Struct &&
			!strings.HasPrefix(t.Elem().Name(), "Null") && !t.Implements(errorType)
	case "sync":
		return t.Elem().Name() == "Cond" // which panics if it is copied
	default:
		return strings.HasPrefix(pkg, "internal/") || strings.HasPrefix(pkg, "github.com/detent/detent/internal/") && !strings.HasSuffix(pkg, "_test") ||
			strings.HasPrefix(pkg, "google.golang.org/protobuf/internal/")
	}
}

var (
	errorType   = reflect.TypeFor[error]()
	builderType = reflect.TypeFor[strings.Builder]()
)

// sharedError reports whether a value of type held, in an interface of type
// holder, is an error to share rather than copy, so that errors.Is still knows it.
// In an any, that goes only for those that cannot change.
func sharedError(holder, held reflect.Type) bool {
	t := held
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return (holder.Implements(errorType) || sealed(t)) && !collects(t)
}

// sealed reports whether t is a type of error that no program can change.
func sealed(t reflect.Type) bool { return t.PkgPath() == "errors" || t.PkgPath() == "fmt" }

func isScalar(kind reflect.Kind) bool { return kind <= reflect.Complex128 || kind == reflect.String }

// collects reports whether t is or holds a collection, which may grow in place.
func collects(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	}
	for field := range t.Fields() {
		if kind := field.Type.Kind(); kind == reflect.Slice || kind == reflect.Map {
			return true
		}
	}
	return false
}

// A region is the memory that a pointer or a slice refers to, or a map.
type region struct {
	element reflect.Type // the map's own type for a map
	start   unsafe.Pointer
	length  int // in elements; 0 for a map
}

func (r region) end() uintptr { return uintptr(r.start) + uintptr(r.length)*r.element.Size() }

type copier struct {
	copies     map[region]reflect.Value // a slice or a map for each
	regions    []region                 // that pointers and slices refer to
	outermost  []region                 // by address; nil in the first pass
	changeable []any
	err        error
}

// findOutermost returns the regions that no other contains, by address, and
// whether there are any others.
func (c *copier) findOutermost() (outermost []region, nested bool) {
	slices.SortStableFunc(c.regions, func(a, b region) int {
		return cmp.Or(cmp.Compare(uintptr(a.start), uintptr(b.start)), cmp.Compare(b.end(), a.end()))
	})
	outermost = c.regions[:0]
	for _, r := range c.regions {
		if len(outermost) == 0 || r.end() > outermost[len(outermost)-1].end() {
			outermost = append(outermost, r)
		}
	}
	return outermost, len(outermost) < len(c.regions)
}

// findContainer returns the outermost region that is known to contain r, or else r.
func (c *copier) findContainer(r region) region {
	i := sort.Search(len(c.outermost), func(i int) bool { return uintptr(c.outermost[i].start) > uintptr(r.start) })
	if i == 0 || c.outermost[i-1].end() < r.end() {
		return r
	}
	return c.outermost[i-1]
}

// relocate returns the address of the copy of r, which it makes on first sight.
func (c *copier) relocate(r region) unsafe.Pointer {
	container := c.findContainer(r)
	copied, ok := c.copies[container]
	if !ok {
		original := reflect.SliceAt(container.element, container.start, container.length)
		copied = reflect.MakeSlice(original.Type(), container.length, container.length)
		c.remember(container, copied)
		c.regions = append(c.regions, container)
		reflect.Copy(copied, original)
		c.detachElements(copied)
	}
	return unsafe.Add(copied.UnsafePointer(), uintptr(r.start)-uintptr(container.start))
}

func (c *copier) remember(r region, copied reflect.Value) {
	if c.copies == nil {
		c.copies = map[region]reflect.Value{}
	}
	c.copies[r] = copied
}

// detach makes v, which is settable, share nothing with the value that it was copied from.
func (c *copier) detach(v reflect.Value) {
	t := v.Type()
	switch v.Kind() {
	case reflect.Struct:
		c.detachFields(v)
	case reflect.Array:
		c.detachElements(v)
	case reflect.Interface:
		if !v.IsNil() {
			c.detachHeld(v)
		}
	case reflect.Pointer:
		c.detachPointer(v, isTagged(t))
	case reflect.Slice:
		c.detachSlice(v)
	case reflect.Map:
		c.detachMap(v)
	default:
	}
}

// detachHeld is detach for an interface that is not nil.
func (c *copier) detachHeld(v reflect.Value) {
	held := v.Elem()
	if !sharedError(v.Type(), held.Type()) {
		v.Set(c.copyOf(held))
	} else if err, ok := held.Interface().(error); ok && held.Kind() == reflect.Pointer && held.Elem().Kind() == reflect.Struct && !sealed(held.Type().Elem()) {
		c.changeable = append(c.changeable, err)
	}
}

func (c *copier) copyOf(v reflect.Value) reflect.Value {
	fresh := reflect.New(v.Type()).Elem()
	fresh.Set(v)
	c.detach(fresh)
	return fresh
}

// detachPointer leaves v shared if it may point to more than one element.
func (c *copier) detachPointer(v reflect.Value, mayBeArray bool) {
	t := v.Type()
	if v.IsNil() || handle(t) || t.Elem().Size() == 0 {
		return
	}
	if mayBeArray {
		c.changeable = append(c.changeable, v.Interface())
		return
	}
	*(*unsafe.Pointer)(v.Addr().UnsafePointer()) = c.relocate(region{t.Elem(), v.UnsafePointer(), 1})
}

func (c *copier) detachSlice(v reflect.Value) {
	element := v.Type().Elem()
	switch {
	case v.IsNil():
	case v.Len() == 0 || element.Size() == 0:
		v.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
	default:
		v.Set(reflect.SliceAt(element, c.relocate(region{element, v.UnsafePointer(), v.Len()}), v.Len()))
	}
}

func (c *copier) detachMap(v reflect.Value) {
	if v.IsNil() {
		return
	}
	r := region{element: v.Type(), start: v.UnsafePointer()}
	copied, ok := c.copies[r]
	if !ok {
		copied = reflect.MakeMapWithSize(v.Type(), v.Len())
		c.remember(r, copied)
		for key, value := range v.Seq2() {
			copied.SetMapIndex(key, c.copyOf(value))
		}
	}
	v.Set(copied)
}

func (c *copier) detachElements(v reflect.Value) {
	if isScalar(v.Type().Elem().Kind()) {
		return
	}
	for i := range v.Len() {
		c.detach(v.Index(i))
	}
}

func (c *copier) detachFields(v reflect.Value) {
	switch t := v.Type(); {
	case t.PkgPath() == "unique", t == reflect.TypeFor[slog.Value]():
		return // immutable, and compared by its pointer
	case t.PkgPath() == "sync" && t.Name() == "Map", t.PkgPath() == "sync/atomic" && strings.HasPrefix(t.Name(), "Pointer["):
		if !v.IsZero() {
			c.err = fmt.Errorf("it holds a %v, whose content is hidden, so a change would go unseen; use a plain map or pointer", t)
		}
		return
	}
	for i := range v.NumField() {
		field := v.Field(i)
		if isScalar(field.Kind()) {
			continue
		}
		field = reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
		switch {
		case field.Kind() != reflect.Pointer:
			c.detach(field)
		case v.Type() == builderType:
			field.SetZero() // it points to the Builder, to detect copies; one without it is valid anywhere
		default:
			c.detachPointer(field, isTagged(field.Type()) || hidesLength(v, i))
		}
	}
}
