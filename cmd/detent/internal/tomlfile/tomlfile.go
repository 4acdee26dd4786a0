// Package tomlfile decodes the TOML that people write, and words its mistakes in
// the file's terms rather than Go's.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/detent/detent/cmd/detent/internal/spelling"
)

// A Hinted value says how it is written, in words that follow "want".
type Hinted interface{ Hint() string }

// Decode decodes text into doc, and refuses unknown keys and a document over the limits
// in scan.go. It makes each error by calling at, whose key may be empty. Within the
// limits, doc has what could be read even then.
func Decode[Doc any](text []byte, doc *Doc, at func(line int, key, message string) error) error {
	root := reflect.TypeFor[Doc]()
	s := scanner{text: text, newError: at, keys: map[string]bool{}}
	if s.scan(root); s.aborted {
		return errors.Join(s.errs...)
	}
	err := toml.Unmarshal(text, doc)
	if err == nil {
		return errors.Join(s.errs...)
	}
	lines := slices.Collect(bytes.Lines(text))
	var line, column int
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column = e.Position()
	} else { // a value that is not text was given to a type that reads text
		line = sort.Search(len(lines), func(n int) bool {
			return fmt.Sprint(toml.Unmarshal(bytes.Join(lines[:n], nil), new(Doc))) == err.Error()
		})
	}
	key := keyOn(line, lines)
	message := strings.TrimPrefix(err.Error(), "toml: ")
	switch t := typeAt(root, strings.Split(key, ".")); {
	case column > 0 && line <= len(lines) && lookalike.Match(lines[line-1][min(column-1, len(lines[line-1])):]):
		found, _ := utf8.DecodeRune(lines[line-1][column-1:])
		message = fmt.Sprintf("found %#U, as a word processor or a web page leaves; want a plain space or quote", found)
	case strings.HasPrefix(message, "invalid escape"):
		message += "; for a backslash, put the text in 'single quotes'"
	case strings.Contains(message, "carriage return"), strings.Contains(message, "U+000D"):
		message = "a line ends in a carriage return alone; save the file with LF or CRLF line ends"
	case t == nil:
	case strings.HasPrefix(message, "cannot "), t == reflect.TypeFor[toml.LocalDate]():
		message = "want " + describe(t, key)
	case strings.HasSuffix(message, "at start of value"):
		message = "want " + describe(t, key) + "; found an " + message
	}
	return at(line, key, message)
}

// lookalike matches a space or a quotation mark that is not ASCII's.
var lookalike = regexp.MustCompile(`^[^\PZ ]|^[\p{Pi}\p{Pf}\p{Cf}]`)

var keyOrTable = regexp.MustCompile(`^\s*(?:([\w.-]+)\s*=|\[+\s*([\w.-]+))`)

// keyOn returns the full key that a line sets, even if the line does not parse.
func keyOn(line int, lines [][]byte) (key string) {
	for _, text := range slices.Backward(lines[:min(line, len(lines))]) {
		switch m := keyOrTable.FindSubmatch(text); {
		case m == nil:
		case m[2] != nil:
			return strings.TrimSuffix(string(m[2])+"."+key, ".")
		case key == "":
			key = string(m[1])
		}
	}
	return key
}

func describeUnknownKey(root reflect.Type, key []string) string {
	name, table := key[len(key)-1], key[:len(key)-1]
	known, _ := keysOf(typeAt(root, table))
	if near := spelling.Nearest(name, known); near != "" {
		return fmt.Sprintf("unknown key; did you mean %s?", near)
	}
	if len(table) > 0 && typeAt(root, []string{name}) != nil {
		return "unknown key; as a setting of the whole project it belongs above the first [table]"
	}
	if len(known) == 0 {
		return "unknown key"
	}
	return "unknown key; the keys here are " + strings.Join(known, ", ")
}

// typeAt returns the Go type that a key is decoded into, or nil.
func typeAt(t reflect.Type, key []string) reflect.Type {
	for _, name := range key {
		if t != nil && t.Kind() == reflect.Map {
			t = t.Elem()
			continue
		}
		_, types := keysOf(t)
		t = types[strings.ToLower(name)]
	}
	return t
}

// keysOf returns the keys of a table, or of each of a list of tables.
func keysOf(t reflect.Type) (keys []string, types map[string]reflect.Type) {
	for t != nil && (t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer) {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct {
		return nil, nil
	}
	types = make(map[string]reflect.Type)
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("toml"), ","); key != "" && key != "-" {
			keys, types[key] = append(keys, key), field.Type
		}
	}
	return keys, types
}

func describe(t reflect.Type, key string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if hinted, ok := reflect.Zero(t).Interface().(Hinted); ok {
		return hinted.Hint()
	}
	keys, _ := keysOf(t)
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[toml.LocalDate]():
		return "a day, such as 2027-01-31"
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Int:
		return "a whole number, without quotes"
	case kind == reflect.Slice && keys != nil:
		return "one [[" + key + "]] table, in double brackets, for each entry"
	case kind == reflect.Slice:
		return `a list, such as ["a", "b"]`
	case kind == reflect.Map || keys != nil:
		return "a table, such as [" + key + "]"
	default:
		return "text in quotes"
	}
}
