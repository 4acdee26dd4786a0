package measure

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Module writes a module under Work whose packages, p0 and so on, each have the
// given number of tests. It returns the directory.
func Module(name string, packages, tests int, body func(test int) string) string {
	dir := filepath.Join(Work, name)
	Write(filepath.Join(dir, "go.mod"), "module example.com/"+name+"\n\ngo 1.27\n")
	for p := range packages {
		var b strings.Builder
		b.WriteString("package p\n\nimport (\n\"os\"\n\"testing\"\n\"time\"\n)\n\nvar _, _ = os.Exit, time.Sleep\n")
		for t := range tests {
			fmt.Fprintf(&b, "func Test%d(t *testing.T) {%s}\n", t, body(p*tests+t))
		}
		Write(filepath.Join(dir, fmt.Sprint("p", p), "p_test.go"), b.String())
	}
	return dir
}

// Empty is the body of a test that does nothing.
func Empty(int) string { return "" }
