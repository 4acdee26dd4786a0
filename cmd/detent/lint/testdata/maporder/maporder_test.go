package maporder

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/helpers"
	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/testify/assert"
)

func TestFlagged(t *testing.T) {
	m := map[string]int{"a": 1, "b": 2}
	var keys []string
	var text strings.Builder
	for k, v := range m {
		keys = append(keys, k)
		fmt.Fprint(&text, v)
	}
	want := []string{"a", "b"}
	_ = reflect.DeepEqual(keys, want)                    // want `this compares in the order of the map m, .* \(maporder\)`
	_ = text.String() != "12"                            // want "order of the map m"
	_ = strings.Join(keys, ",") == "a,b"                 // want "order of the map m"
	_ = slices.Equal(want, slices.Collect(maps.Keys(m))) // want "order of the map m"
	assert.Equal(t, want, helpers.Names(m))              // want "order of a map inside helpers.Names"
}

func TestLeft(t *testing.T) {
	m := map[string]int{"a": 1, "b": 2}
	want := []string{"a", "b"}
	var sorted, unsorted, odd []string
	var dashes string
	for k, v := range m {
		unsorted = append(unsorted, k)
		dashes += "-"
		if v%2 == 1 {
			odd = append(odd, k)
		}
	}
	for k := range m {
		sorted = append(sorted, k)
	}
	sort.Strings(sorted)
	assert.Equal(t, want, sorted)
	assert.Equal(t, want, slices.Sorted(maps.Keys(m)))
	assert.ElementsMatch(t, want, unsorted)
	assert.Equal(t, 2, len(unsorted))
	assert.Equal(t, "--", dashes)
	assert.Equal(t, "a", strings.Join(odd, ""))
	assert.Equal(t, []string{"a"}, helpers.Names(map[string]int{"a": 1}))
}

func namesOf(m map[string]int) (names []string) {
	for name := range m {
		names = append(names, name)
	}
	return
}

func TestNamedResultsAndElements(t *testing.T) {
	names := namesOf(map[string]int{"a": 1, "b": 2})
	assert.Equal(t, []string{"a", "b"}, names) // want "a map inside namesOf"
	assert.Equal(t, "a", names[0])             // want "a map inside namesOf"
	assert.Equal(t, "a", namesOf(map[string]int{"a": 1})[0])
}
