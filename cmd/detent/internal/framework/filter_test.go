package framework

import (
	"slices"
	"testing"
)

func TestFilter(t *testing.T) {
	all := []string{"TestA", "TestAB", "Test_B"}
	for _, tc := range []struct {
		run, skip string
		selected  []string
		narrowed  string
	}{
		{"", "", all, "^(TestA|TestAB|Test_B)$"},
		{"A$|Test B", "", []string{"TestA", "Test_B"}, "^(TestA|Test_B)$"},
		{"A/x/y|_B", "AB", []string{"TestA", "Test_B"}, "^TestA$/x/y|^Test_B$"},
		{`(A/x|_)[/|B]`, "", []string{"Test_B"}, "^Test_B$"},
		{"TestC/x", "", nil, "^()$"},
		{"/x", "A/y|_", []string{"TestA", "TestAB"}, "^(TestA|TestAB)$/x"},
	} {
		f, err := NewFilter(tc.run, tc.skip)
		if err != nil {
			t.Fatal(err)
		}
		selected := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !f.Selects(name) })
		if narrowed := f.NarrowTo(selected); !slices.Equal(selected, tc.selected) || narrowed != tc.narrowed {
			t.Errorf("-run %q -skip %q selects %q, as %q", tc.run, tc.skip, selected, narrowed)
		}
	}
}
