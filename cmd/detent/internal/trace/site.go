package trace

import (
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
)

// IsInProject reports whether site, a file:line in the user's code, is outside its dependencies.
func IsInProject(site string) bool {
	return !strings.Contains(site, "@v") && !strings.Contains(site, "/vendor/")
}

// SplitSite returns the file and the line of a file:line.
func SplitSite(site string) (file string, line int) {
	file, number, _ := strings.CutLast(site, ":")
	line, _ = strconv.Atoi(number)
	return file, line
}

// AppendUnique appends the items that are neither empty nor already in list.
func AppendUnique(list []string, items ...string) []string {
	for _, item := range items {
		if item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// IsInShim reports whether site is in a file that detent added to the tests. The only
// draw there is the seed with which a framework shuffles its specs.
func IsInShim(site string) bool {
	file, _ := SplitSite(site)
	return build.IsShimFile(file)
}
