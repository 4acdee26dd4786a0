package redact

import "reflect"

// RedactFields redacts, in place, every exported string that can be reached from
// value through fields, pointers and slices. A new field of a stored type is thus
// covered by default. It skips named string types, which are enumerations, and
// fields tagged `redact:"-"`, which are identifiers such as import paths and digests.
func (r *Redactor) RedactFields[T any](value *T) {
	if r != nil && r.hasRules.Load() {
		r.redactValue(reflect.ValueOf(value))
	}
}

func (r *Redactor) redactValue(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		if value.Type() == reflect.TypeFor[string]() {
			value.SetString(r.Redact(value.String()))
		}
	case reflect.Pointer:
		r.redactValue(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			r.redactValue(value.Index(i))
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Field(i); field.CanSet() && !field.IsZero() && value.Type().Field(i).Tag.Get("redact") != "-" {
				r.redactValue(field)
			}
		}
	default:
	}
}
