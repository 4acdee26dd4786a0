package failure

import (
	"slices"
	"strings"
)

// recognizeExample recognizes the report of an example with the wrong output.
func recognizeExample(line string, following []string, _ Options) (Failure, bool) {
	ok := line == "got:" && slices.ContainsFunc(following, func(line string) bool { return strings.HasPrefix(line, "want") })
	return Failure{Message: "the example's output is not what its comment says"}, ok
}
