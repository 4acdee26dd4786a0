package expect

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxFormatted is the length, in characters, at which Format cuts a value short.
const maxFormatted = 200

// Format returns a value on one short line.
func Format(v any) string {
	value := reflect.ValueOf(v)
	var p printer
	if v == nil || describesItself(value) {
		p.print(value)
	} else {
		p.printNamed(value)
	}
	text := p.String()
	if utf8.RuneCountInString(text) > maxFormatted {
		text = string([]rune(text)[:maxFormatted]) + "…"
	}
	return strings.ReplaceAll(text, "\n", `\n`)
}

func describesItself(v reflect.Value) bool {
	return v.CanInterface() && (v.Type().Implements(errorType) || v.Type().Implements(reflect.TypeFor[fmt.Stringer]()))
}

// A printer writes what %+v would, but for addresses, which tell the reader
// nothing and differ on each run. It follows pointers instead.
type printer struct{ strings.Builder }

// full is also what ends a cycle.
func (p *printer) full() bool { return p.Len() > utf8.UTFMax*maxFormatted }

// printNamed starts with the name of v's type, unless that is built in.
func (p *printer) printNamed(v reflect.Value) {
	if v.Kind() == reflect.Pointer && !v.IsNil() && !handle(v.Type()) {
		v = v.Elem()
	}
	named := v.Type().PkgPath() != ""
	if named {
		p.WriteString(v.Type().Name())
	}
	if named && v.Kind() != reflect.Struct {
		p.WriteString("(")
		defer p.WriteString(")")
	}
	if v.Kind() == reflect.String {
		fmt.Fprintf(p, "%q", v)
	} else {
		p.print(v)
	}
}

func (p *printer) print(v reflect.Value) {
	if p.full() {
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
		p.WriteString("<nil>")
	case describesItself(v):
		fmt.Fprintf(p, "%v", v)
	case kind == reflect.Interface, kind == reflect.Pointer && v.IsNil():
		p.print(v.Elem())
	case kind == reflect.Pointer && !handle(v.Type()):
		p.WriteString("&")
		p.print(v.Elem())
	case kind == reflect.Pointer, (kind == reflect.Func || kind == reflect.Chan) && !v.IsNil():
		fmt.Fprintf(p, "(%v)", v.Type())
	case kind == reflect.Struct:
		p.list("{", "}", v.NumField(), func(i int) {
			p.WriteString(v.Type().Field(i).Name + ":")
			p.print(v.Field(i))
		})
	case kind == reflect.Slice, kind == reflect.Array:
		p.list("[", "]", v.Len(), func(i int) { p.print(v.Index(i)) })
	case kind == reflect.Map:
		p.printMap(v)
	default:
		fmt.Fprintf(p, "%v", v)
	}
}

func (p *printer) printMap(v reflect.Value) {
	type entry struct {
		key   string
		value reflect.Value
	}
	var entries []entry
	for key, value := range v.Seq2() {
		entries = append(entries, entry{fmt.Sprintf("%+v", key), value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	p.list("map[", "]", len(entries), func(i int) {
		p.WriteString(entries[i].key + ":")
		p.print(entries[i].value)
	})
}

func (p *printer) list(open, end string, n int, element func(i int)) {
	p.WriteString(open)
	for i := 0; i < n && !p.full(); i++ {
		if i > 0 {
			p.WriteString(" ")
		}
		element(i)
	}
	p.WriteString(end)
}
