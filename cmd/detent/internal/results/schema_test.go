package results

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A schema holds "name: type" for each field, by the name of its struct.
type schema map[string][]string

// describe adds the structs that t refers to, and returns t as the manual writes it.
func (s schema) describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case kind == reflect.Pointer:
		return s.describe(t.Elem())
	case kind == reflect.Slice:
		return "array of " + s.describe(t.Elem())
	case kind == reflect.Map:
		return "map of " + s.describe(t.Elem())
	case kind != reflect.Struct:
		return map[reflect.Kind]string{
			reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number",
			reflect.Int: "integer", reflect.Int64: "integer", reflect.Uint64: "integer",
		}[kind]
	}
	if _, seen := s[t.Name()]; seen {
		return t.Name()
	}
	s[t.Name()] = nil
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && !field.Anonymous && name != "-" {
			row := name + ": " + s.describe(field.Type)
			s[t.Name()] = append(s[t.Name()], row)
		}
	}
	return t.Name()
}

func TestManualMatchesSchema(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/results.md")
	if err != nil {
		t.Fatal(err)
	}
	documented, heading := schema{}, ""
	for _, match := range regexp.MustCompile("(?m)^### (\\w+)|^\\| `(\\w+)` \\| ([\\w ]+) \\|").FindAllStringSubmatch(string(page), -1) {
		if match[1] != "" {
			heading = match[1]
		} else {
			documented[heading] = append(documented[heading], match[2]+": "+match[3])
		}
	}
	declared := schema{}
	declared.describe(reflect.TypeFor[Run]())
	if diff := cmp.Diff(declared, documented); diff != "" {
		t.Errorf("docs/results.md differs from the types (-declared +documented):\n%s", diff)
	}
}
