package build

import (
	"encoding/json"
	"fmt"
	"os"
)

// OrderVariable names the file from which an orderable binary reads the tests
// to run, one a line, in order. Tests still come before fuzz targets, and those
// before examples.
const OrderVariable = "DETENT_ORDER_FILE"

// orderShim is overlaid on a package's tests, because package testing has no
// way to choose an order. It rearranges the tables of the generated main
// package, which are static data, before main reads them. It must compile
// under any go.mod, so it has no generics.
const orderShim = `package shim

import (
	_detent_os "os"
	_detent_reflect "reflect"
	_detent_strings "strings"
	_detent_testing "testing"
	_ "unsafe"
)

//go:linkname _detent_tests main.tests
var _detent_tests []_detent_testing.InternalTest

//go:linkname _detent_fuzz main.fuzzTargets
var _detent_fuzz []_detent_testing.InternalFuzzTarget

//go:linkname _detent_examples main.examples
var _detent_examples []_detent_testing.InternalExample

func init() {
	file := _detent_os.Getenv("` + OrderVariable + `")
	if file == "" {
		return
	}
	// A test that starts its own binary again expects all of it.
	_detent_os.Unsetenv("` + OrderVariable + `")
	list, err := _detent_os.ReadFile(file)
	if err != nil {
		panic(err)
	}
	names, found := _detent_strings.Fields(string(list)), map[string]bool{}
	for _, name := range names {
		found[name] = false
	}
	for _, pointer := range []interface{}{&_detent_tests, &_detent_fuzz, &_detent_examples} {
		table := _detent_reflect.ValueOf(pointer).Elem()
		// A package and its external tests may each have a test of one name.
		rows := map[string][]_detent_reflect.Value{}
		for i := 0; i < table.Len(); i++ {
			name := table.Index(i).Field(0).String()
			if _, isSelected := found[name]; isSelected {
				rows[name], found[name] = append(rows[name], table.Index(i)), true
			}
		}
		ordered := _detent_reflect.Zero(table.Type())
		for _, name := range names {
			ordered = _detent_reflect.Append(ordered, rows[name]...)
		}
		table.Set(ordered)
	}
	for _, name := range names {
		if !found[name] {
			panic("detent: this binary has no test named " + name)
		}
	}
}
`

type overlayFile struct{ Replace map[string]string }

// putOverlayFile stores a file for go to read, and returns its path.
func (p *Plan) putOverlayFile(data []byte) (string, error) {
	path, written, err := p.cache.put(data)
	p.inputsRewritten = p.inputsRewritten || written
	return path, err
}

// readOverlay returns the replacements of the -overlay in flags or GOFLAGS,
// with absolute paths.
func (p *Plan) readOverlay(flags []string) (map[string]string, error) {
	replace := make(map[string]string)
	path, _ := lastFlag(append(p.Toolchain.Flags(), flags...), "overlay")
	if path == "" {
		return replace, nil
	}
	data, err := os.ReadFile(p.abs(path))
	if err != nil {
		return nil, fmt.Errorf("-overlay: %w", err)
	}
	var overlay overlayFile
	if err := json.Unmarshal(data, &overlay); err != nil {
		return nil, fmt.Errorf("-overlay %s: %w", path, err)
	}
	for from, to := range overlay.Replace {
		if to != "" { // the empty path deletes a file
			to = p.abs(to)
		}
		replace[p.abs(from)] = to
	}
	return replace, nil
}
